"""The resumable step loops of a run: the search and retraining."""
