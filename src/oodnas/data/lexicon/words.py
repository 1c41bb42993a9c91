"""The lexicon's words, in any script."""

import io
from collections.abc import Callable, Iterable, Sequence

import regex
import sentencepiece

from oodnas.corpora.text import UNSPACED

MOST_WORDS = 3  # in a phrase. A hyphen counts as one

_LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]"
UNSPACED_RUN = regex.compile(rf"[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]+", regex.VERSION1)
# A word, a number, a run of a script without spaces, or one other character.
TOKEN = regex.compile(rf"{_LETTER}+(?:['’]{_LETTER}+)*|\d+|{UNSPACED_RUN.pattern}|\S", regex.VERSION1)
_TOKEN_OR_CHARACTER = regex.compile(rf"(?={UNSPACED_RUN.pattern[:-1]})\X|{TOKEN.pattern}", regex.VERSION1)
_JOINT = regex.compile(rf" (?=-)|(?<=-) |(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
_RUNS_PER_WORD, _MOST_UNSPACED_WORDS = 4, 16_000


def key_of(text: str) -> str:
    """Return the spelling under which the lexicon looks a word up."""
    return text.lower().replace("’", "'")


def is_word(token: str) -> bool:
    return token[:1].isalpha()


def is_punctuation(token: str) -> bool:
    """Symbols count as punctuation. A slot, which is a control character, does not."""
    return not token[0].isalnum() and token[0].isprintable()


def joined(words: Iterable[str]) -> str:
    text = " ".join(words)
    return text if text.isascii() and "-" not in text else _JOINT.sub("", text)


def in_case_of(word: str, translation: str, is_first: bool) -> str:
    """Return the translation with the capital of a sentence's first word. A copied name keeps its spelling."""
    if key_of(word) == key_of(translation):
        return translation if len(word) > 1 and word.islower() and translation.istitle() else word
    return translation[0].upper() + translation[1:] if is_first and word[0].isupper() else translation


def split_into_characters(text: str) -> list[tuple[int, str]]:
    """Return the tokens and where they start. In a script without spaces, each character with its marks is one."""
    return [(found.start(), found[0]) for found in _TOKEN_OR_CHARACTER.finditer(text)]


def split_into_words(sentences: Sequence[str]) -> list[list[str]]:
    """Return each sentence's tokens. Words of a script without spaces are found by a unigram model of this text."""
    tokens: list[list[str]] = [TOKEN.findall(sentence) or ["."] for sentence in sentences]
    if not (runs := [run for sentence in sentences for run in UNSPACED_RUN.findall(sentence)]):
        return tokens
    split = _learn_words(runs)
    return [
        [word for token in one for word in (split(token) if UNSPACED_RUN.match(token) else [token])] for one in tokens
    ]


def _learn_words(runs: list[str]) -> Callable[[str], list[str]]:
    model, characters = io.BytesIO(), len(set("".join(runs)))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(runs),
        model_writer=model,
        vocab_size=characters + 300 + min(len(runs) // _RUNS_PER_WORD, _MOST_UNSPACED_WORDS),
        hard_vocab_limit=False,
        character_coverage=1.0,
        add_dummy_prefix=False,
        normalization_rule_name="identity",
        max_sentence_length=2**16,
        num_threads=1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return lambda run: list(pieces.encode(run, out_type=str))
