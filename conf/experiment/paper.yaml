# @package _global_
# The paper's space, search and training. scale=paper, row= and the paper's tables bring it with them.
defaults:
  - override /program: paper
  - override /space: paper
  - override /select: top
  - override /recipe: plain
