"""The paper's three-level program (equation 6): the only part that knows Betty."""
