"""A run, as a chain of stages: data, the choice of an architecture, training and scoring."""
