# P-DARTS: each node loses its weakest candidates between stages.
# By default the supernet keeps its depth, W, delta and A. Under experiment=paper it deepens, and they restart.
name: pdarts
stages: 3
layers: null  # without space.per_layer, the last stage's depth, reached in thirds; null is model.layers
prune: 5      # candidates that each node loses between stages
