# Each node takes its heaviest operation, as in the paper.
name: top
