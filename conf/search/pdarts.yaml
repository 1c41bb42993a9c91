# P-DARTS: each node loses its weakest candidates between stages. The supernet also deepens, unless space.per_layer is
# set, as it is by default.
# W, delta and A restart in each stage, unless search.keep_weights is set.
name: pdarts
stages: 3
layers: null  # depth of the last stage; null is model.layers. Earlier stages have a third and two thirds of it
prune: 5      # candidates that each node loses between stages
