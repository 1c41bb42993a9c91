"""Parallel text: finding, fetching, reading, checking and cleaning it."""
