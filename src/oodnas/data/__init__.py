"""From clean pairs to what a model reads: the vocabulary, the lexicon and batches."""
