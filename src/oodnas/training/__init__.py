"""Optimising a model's weights: schedules, the step loop, validation and retraining."""
