"""A run from end to end: data, search, retraining, evaluation."""
