"""Training a model's weights: the trainer, its schedules, the recipe, validation and checkpoint averaging."""
