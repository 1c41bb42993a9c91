# The plain Transformer, with no search.
name: transformer
architecture: transformer
