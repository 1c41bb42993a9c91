"""Text and tokens: the file formats that text comes in, the vocabulary, and batches."""
