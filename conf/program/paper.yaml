# @package _global_
# The search's settings stay as config.yaml and the scale have them. experiment=paper also takes the paper's groups.
