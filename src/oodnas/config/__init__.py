"""Turning a command's overrides into a run's typed settings, and finding the run's folder."""

# The command line checks these too. They are here so that `--help` need not import the settings.
MAX_BEAM = 256
MAX_BATCH_SIZE = 65_536
