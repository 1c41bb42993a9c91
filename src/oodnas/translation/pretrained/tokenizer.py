"""A transformers tokeniser, behind the interface of ours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from oodnas.corpora.text import tidy
from oodnas.translation.pretrained.languages import Direction


@dataclass(frozen=True)
class PretrainedTokenizer:
    original: Any
    direction: Direction

    def pieces(self) -> list[str]:
        vocabulary = self.original.get_vocab()
        return sorted(vocabulary, key=vocabulary.__getitem__)

    def encode(self, sentences: Iterable[str], side: int = 0) -> list[list[int]]:
        """Return each sentence's ids, with the end token and without the languages. `side` 1 is target text."""
        if not (texts := list(map(tidy, sentences))):
            return []
        plain = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}  # a user's </s> is text
        encoded = self.original(**{"text_target" if side else "text": texts}, **plain)["input_ids"]
        return [[*ids, self.original.eos_token_id] for ids in encoded]

    def decode(self, ids: Sequence[int]) -> str:
        return tidy(self.original.decode(list(ids), skip_special_tokens=True))

    def with_languages(self, ids: Sequence[int], side: int = 0) -> list[int]:
        """Return the result of `encode` as the model reads or writes it."""
        own = self.direction
        return [*own.before_target, *ids] if side else [*own.before_source, *ids, *own.after_source]
