"""Text to subword ids and back: SentencePiece BPE with byte fallback, so that no text is lost."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import sentencepiece

from oodnas.data.text import tidy
from oodnas.errors import SettingsError, StorageError
from oodnas.tokens import BOS, EOS, PAD, UNK

FILE_NAME = "tokenizer.model"

# SentencePiece writes a space as U+2581. A real U+2581 travels as a noncharacter, to come back as itself.
_SPACE_MARK, _STAND_IN = "\u2581", "\ufdd0"


class Tokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = sentencepiece.SentencePieceProcessor()
        self._pieces.load_from_serialized_proto(model)

    @classmethod
    def train(cls, sentences: Iterable[str], vocab_size: int) -> Tokenizer:
        """Learn at most `vocab_size` pieces; too little text gives fewer."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=model,
                model_type="bpe",
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                pad_id=PAD,
                unk_id=UNK,
                bos_id=BOS,
                eos_id=EOS,
                minloglevel=2,
            )
        except RuntimeError as error:
            needed = re.search(r"required_chars\. \d+ vs (\d+)", str(error))
            cause = f"this text's characters alone need {needed[1]}. Raise it" if needed else str(error)
            raise SettingsError(f"data.vocab_size: cannot learn {vocab_size} pieces: {cause}.") from error
        return cls(model.getvalue())

    @classmethod
    def load(cls, folder: Path) -> Tokenizer:
        path = folder / FILE_NAME
        try:
            return cls(path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise StorageError(f"{path} is missing or damaged. Restore it from a copy.") from error

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(self.model)

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        """Each sentence's ids, ending in EOS."""
        texts = [tidy(sentence).replace(_SPACE_MARK, _STAND_IN) for sentence in sentences]
        return list(self._pieces.encode(texts, add_eos=True, num_threads=1))

    def decode(self, ids: Sequence[int]) -> str:
        """Always one line, even where the ids spell a line break byte by byte."""
        return tidy(self._pieces.decode(list(ids)).replace(_STAND_IN, _SPACE_MARK))
