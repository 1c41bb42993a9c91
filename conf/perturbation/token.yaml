# One vector for each entry of the vocabulary.
name: token
