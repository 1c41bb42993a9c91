name: darts
stages: 1
layers: 2  # depth of the supernet, whatever the final model has
prune: 0
