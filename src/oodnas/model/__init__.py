"""The supernet and the final model, built from one set of parts."""
