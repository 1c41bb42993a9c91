"""Real text: sentences, casing, and the spans that must come through a translation unchanged. It needs no torch."""
