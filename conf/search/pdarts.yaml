name: pdarts
stages: 3
layers: null  # depth of the last stage; null is model.layers. Earlier stages have a third and two thirds of it
prune: 5      # candidates that each node loses between stages
