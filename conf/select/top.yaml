# Take the first proposal: each node's highest-weighted operation, as in the paper.
# This is the default with architecture=, and with a method that has a fixed architecture.
name: top
