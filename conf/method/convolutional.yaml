# The Transformer with a separable convolution ahead of each FFN, with no search.
name: convolutional
strategy: convolutional
