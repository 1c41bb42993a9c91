# The implicit gradient, by a truncated Neumann series.
name: neumann
