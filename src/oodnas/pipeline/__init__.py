"""A run from start to end: data, search, choice, training and scores. Start reading at `run.py`."""
