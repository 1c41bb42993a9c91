# @package _global_
# The paper's space, search and training. scale=paper, row= and the table and figure presets imply it.
defaults:
  - override /program: paper
  - override /space: paper
  - override /select: top
  - override /recipe: plain
