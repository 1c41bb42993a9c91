"""Turning a command's overrides into a run's typed settings, and finding the run's folder."""
