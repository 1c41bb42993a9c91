# The best few architectures and the plain Transformer are trained briefly, and the stand-in domain decides.
name: shortlist
