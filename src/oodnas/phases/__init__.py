"""The resumable step loops of a run: the search, halving and training."""
