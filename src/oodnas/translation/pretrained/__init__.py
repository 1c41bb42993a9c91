"""Pretrained translators from transformers: Marian (OPUS-MT), M2M-100, NLLB and T5."""
