"""Searching for architectures, proposing them, and choosing among them by halving."""
