"""Moses tokenising, as the paper's authors ran it. It is lossy, most of all for Igbo, Hausa, Irish and French."""

from functools import cache
from typing import Any

from oodnas.data.languages import standard_code
from oodnas.data.text import Languages, Pair


@cache
def _tools(language: str) -> tuple[Any, Any, Any]:
    from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer  # slow to import

    code = standard_code(language)
    return MosesPunctNormalizer(code), MosesTokenizer(code), MosesDetokenizer(code)


def tokenize(text: str, language: str) -> str:
    normalizer, tokenizer, _ = _tools(language)
    return " ".join(tokenizer.tokenize(normalizer.normalize(text), aggressive_dash_splits=True, escape=False))


def tokenize_pairs(pairs: list[Pair], languages: Languages) -> list[Pair]:
    return [(tokenize(source, languages[0]), tokenize(target, languages[1])) for source, target in pairs]


def detokenize(text: str, language: str) -> str:
    return str(_tools(language)[2].detokenize(text.split(), unescape=False))
