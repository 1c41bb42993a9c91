# A fixed design, not from the paper: the Transformer with a separable convolution before each FFN. No search.
name: convolutional
strategy: convolutional
