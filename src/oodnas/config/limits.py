"""Limits that the command line and the settings both check. This module imports nothing, so `--help` is fast."""

MAX_BEAM = 256
MAX_BATCH_SIZE = 65_536
