# @package _global_
# The paper's search uses the values in config.yaml and the scale. Use experiment=paper to get its space and recipe too.
