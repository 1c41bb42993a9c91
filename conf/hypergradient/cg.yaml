# The implicit gradient, by conjugate gradients.
name: cg
