# @package _global_
# Settled when the run starts: by the corpus's size on a CUDA GPU; quick elsewhere, and for the demo and toy data.
scale: auto
