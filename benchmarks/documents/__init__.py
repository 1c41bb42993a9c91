"""Translating documents: real files, the quality of sentences inside each format, and growth with size."""
