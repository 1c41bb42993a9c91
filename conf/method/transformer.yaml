# The plain Transformer, with no search.
name: transformer
strategy: transformer
