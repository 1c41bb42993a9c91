"""What is kept on disk: the run folder, checkpoints, and migrations from earlier formats."""
