"""The paper's three-level program, and the only package that uses Betty. Start reading at `three_levels.py`."""
