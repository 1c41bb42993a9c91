"""Limits that both the command line and the settings check. It imports nothing, so that help comes at once."""

MAX_BEAM = 256
MAX_BATCH_SIZE = 65_536
