"""Measurements of speed and memory. `make bench` runs them; none is a test."""
