"""Hydra's configuration tree, one folder per group."""
