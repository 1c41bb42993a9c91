# @package _global_
# The run picks quick, small or paper from the device and the corpus. docs/configuration.md gives the rule.
scale: auto
