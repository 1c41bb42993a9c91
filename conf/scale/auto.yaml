# @package _global_
# Settled when the run starts: paper on a CUDA GPU; quick elsewhere, and for the demo and toy data.
scale: auto
