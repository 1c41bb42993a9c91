"""Which of sacreBLEU's tokenisers suits a language. Its default would take a Chinese or Thai sentence for one word."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from sacrebleu.metrics.bleu import BLEU

from oodnas.data.languages import standard_code, usual_script
from oodnas.data.text import WORD

DEFAULT = "13a"
_SAMPLE = 200  # references
_OF_SACREBLEU = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # as its command chooses by -l
_NOT_SPACED = {"Hani", "Hans", "Hant", "Jpan", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Yiii"}
_KOREAN = {"Kore", "Hang"}


def bleu_tokenizer(language: str, references: Sequence[str]) -> str:
    """The references decide where the code does not, as under `jp` or `tgt`."""
    if (name := _of_language(language)) != DEFAULT:
        return name
    letters = [letter for letter in "".join(references[:_SAMPLE]) if letter.isalpha()]
    return "char" if 2 * sum(not WORD.match(letter) for letter in letters) > len(letters) else DEFAULT


@cache
def _of_language(language: str) -> str:
    """Return sacreBLEU's own choice if it has one and its extra is installed, and else characters where need be."""
    if usual_script(language) not in _NOT_SPACED | _KOREAN:
        return DEFAULT
    if name := _OF_SACREBLEU.get(standard_code(language)):
        with suppress(RuntimeError):  # MeCab is missing
            BLEU(tokenize=name)
            return name
    return "char"


def bleu_for(language: str, references: Sequence[str]) -> BLEU:
    return BLEU(tokenize=bleu_tokenizer(language, references), force=True, references=[references])


def bleu_signature(language: str, references: Sequence[str]) -> str:
    """Return the signature that a score would have now."""
    return str(BLEU(tokenize=bleu_tokenizer(language, references), references=[["."]]).get_signature())


def is_tokenised_as_now(signature: str, language: str, references: Sequence[str]) -> bool:
    def tokenizer(signature: str) -> str:
        return signature.partition("tok:")[2].partition("|")[0]

    return tokenizer(signature) == tokenizer(bleu_signature(language, references))
