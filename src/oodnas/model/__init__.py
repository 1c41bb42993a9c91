"""The supernet and the derived model, built from one set of parts."""
