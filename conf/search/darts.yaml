# DARTS: one stage, without pruning.
name: darts
stages: 1
layers: 2  # depth of the supernet, whatever the final model has; space.per_layer overrides it
prune: 0
