# The best few architectures and the plain Transformer are trained briefly, and the pseudo out-of-domain split decides.
name: shortlist
