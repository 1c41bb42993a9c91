"""Text to subword ids and back: optional Moses, then SentencePiece BPE with byte fallback, so no text is lost."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Protocol

import sentencepiece

from oodnas.corpora.languages import standard_code
from oodnas.corpora.parallel import chunked, parallel_map
from oodnas.corpora.text import Languages, Pair, tidy
from oodnas.errors import DamagedError, SettingsError
from oodnas.model.tokens import BOS, EOS, FIRST_BYTE, PAD, UNK

FILE_NAME = "tokenizer.model"
VOCABULARY_SAMPLE = 500_000  # pairs

# SentencePiece writes a space as U+2581, so a real U+2581 is escaped as a noncharacter and restored on decoding.
_SPACE_MARK, _ESCAPED_MARK = "\u2581", "\ufdd0"


class Subwords(Protocol):
    """What translating needs of a tokeniser, whether it is ours or a pretrained model's."""

    def pieces(self) -> list[str]:
        """Return the vocabulary, roughly from the most frequent piece to the least."""

    def encode(self, sentences: Iterable[str], side: int = 0) -> list[list[int]]: ...

    def decode(self, ids: Sequence[int]) -> str: ...


class Tokenizer:
    """If `moses` gives the source and target languages, text is Moses-tokenised before it is split into subwords."""

    def __init__(self, model: bytes, moses: Languages | None = None) -> None:
        self.model = model
        self.moses = moses
        self._pieces = sentencepiece.SentencePieceProcessor()
        self._pieces.load_from_serialized_proto(model)

    @classmethod
    def train(cls, pairs: Iterable[Pair], vocab_size: int, moses: Languages | None = None) -> Tokenizer:
        """Learn at most `vocab_size` pieces; too little text gives fewer."""
        model = io.BytesIO()
        if moses:
            pairs = chain.from_iterable(parallel_map(partial(tokenize_pairs, languages=moses), chunked(pairs)))
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=chain.from_iterable(pairs),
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
        return cls(model.getvalue(), moses)

    @classmethod
    def load(cls, folder: Path, moses: Languages | None = None) -> Tokenizer:
        path = folder / FILE_NAME
        try:
            return cls(path.read_bytes(), moses)
        except (OSError, RuntimeError) as error:
            raise DamagedError(f"{path} is missing or damaged. Restore it from a copy.") from error

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(self.model)

    def __len__(self) -> int:
        return len(self._pieces)

    def pieces(self) -> list[str]:
        return list(self._pieces.id_to_piece(list(range(len(self)))))

    def encode(self, sentences: Iterable[str], side: int = 0) -> list[list[int]]:
        """Return each sentence's ids, ending in EOS. `side` is 0 for source text and 1 for target text."""
        texts = [tidy(sentence).replace(_SPACE_MARK, _ESCAPED_MARK) for sentence in sentences]
        if self.moses:
            texts = [tokenize(text, self.moses[side]) for text in texts]
        return [self._pieces.encode(text, add_eos=True) for text in texts]  # for a list, it would start a thread

    def encode_word(self, word: str, after_a_space: bool) -> list[int]:
        """Return the ids that a word has inside a sentence."""
        word = word.replace(_SPACE_MARK, _ESCAPED_MARK)
        ids: list[int] = self._pieces.encode(word if after_a_space else f"\x01{word}")
        return ids if after_a_space else ids[2:]  # without the first space, and the byte that took it

    def spell(self, ids: Sequence[int]) -> tuple[str, list[int]]:
        """Return the text of the ids with its first space, and how many characters have begun after each id."""
        spellings, sizes = self._spellings
        text = b"".join([spellings[token] for token in ids]).decode(errors="replace")
        return text, list(accumulate([sizes[token] for token in ids]))

    @cached_property
    def _spellings(self) -> tuple[list[bytes], list[int]]:
        text = (piece.replace(_SPACE_MARK, " ").encode() for piece in self.pieces()[FIRST_BYTE + 256 :])
        spellings = [*[b""] * FIRST_BYTE, *(bytes([byte]) for byte in range(256)), *text]
        return spellings, [sum(byte & 0xC0 != 0x80 for byte in spelling) for spelling in spellings]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the target text. It is always one line, even if the ids spell a line break in bytes."""
        return self.decode_all([list(ids)])[0]

    def decode_all(self, sentences: list[list[int]]) -> list[str]:
        texts = [tidy(self._pieces.decode(ids).replace(_ESCAPED_MARK, _SPACE_MARK)) if ids else "" for ids in sentences]
        return [detokenize(text, self.moses[1]) for text in texts] if self.moses else texts


def tokenize(text: str, language: str) -> str:
    normalizer, tokenizer, _ = _tools(language)
    return " ".join(tokenizer.tokenize(normalizer.normalize(text), aggressive_dash_splits=True, escape=False))


def tokenize_pairs(pairs: list[Pair], languages: Languages) -> list[Pair]:
    return [(tokenize(source, languages[0]), tokenize(target, languages[1])) for source, target in pairs]


def detokenize(text: str, language: str) -> str:
    return str(_tools(language)[2].detokenize(text.split(), unescape=False))


@cache
def _tools(language: str) -> tuple[Any, Any, Any]:
    from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer  # slow to import

    code = standard_code(language)
    return MosesPunctNormalizer(code), MosesTokenizer(code), MosesDetokenizer(code)
