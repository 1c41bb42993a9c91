"""The paper's three-level program, and the only part that knows Betty. Start reading at `three_levels.py`."""
