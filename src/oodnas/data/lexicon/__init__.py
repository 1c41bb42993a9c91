"""Word and phrase translations: learning them from the training pairs, and offering them to a network."""
