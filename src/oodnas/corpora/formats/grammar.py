"""The notes that dictionaries put beside a word: its article, gender, word class, endings and pronunciation."""

import re
import unicodedata

from oodnas.corpora.languages import standard_code

_GENDERS = "m|f|n|nt|c|mf|nm|nf|pl|sg|masc|fem|neut"
_CLASSES = (
    "v|vb|vi|vt|adj|adv|prep|pron|conj|num|interj|det|art|abbr|(?:proper |phrasal )?(?:noun|verb)|adjective|adverb|"
    "preposition|pronoun|conjunction|numeral|interjection|determiner|masculine|feminine|neuter|plural|singular"
)
_LABEL = rf"(?:(?:{_GENDERS}|{_CLASSES})\b[.,/ ]*)+"
_PRONUNCIATION = r"\S*[ˈˌː].*|/[^/]+/|\[[^\]]+\]"
_ENDING = r"[¨\u0308\"]*[-–~][¨\u0308]?[^\W\dA-Z]{0,4}|[^\W\dA-Z]{1,3}-"
_ANNOTATION = re.compile(f"{_LABEL}|{_PRONUNCIATION}")
_NOTE = re.compile(f"{_LABEL}|{_PRONUNCIATION}|{_ENDING}")
# With no comma: `Hund m`, `Igel -e` or a pronunciation after a word, and `v. laufen` before it.
_AFTER_A_WORD = re.compile(rf"(?:{_GENDERS}|v|adj|adv)\.?|-[a-z]{{1,3}}|[^ˈˌː]*[ˈˌː].*")
_BEFORE_A_WORD = ("m.", "f.", "n.", "v.", "adj.", "adv.")
_ARTICLES = {
    "ca": "el la",
    "da": "en et",
    "de": "der die das r e s",
    "el": "ο η το",
    "en": "the",
    "es": "el la los las un una",
    "fr": "le la les l' l’ un une",
    "it": "il lo la i gli le l' l’ un uno una",
    "nb": "en ei et",
    "nl": "de het",
    "no": "en ei et",
    "pt": "o a os as um uma",
    "sv": "en ett",
}
_BARE_ENDINGS = {"de": "e en er es in n nen s se", "nl": "en s"}  # written without a hyphen


def is_annotation(text: str) -> bool:
    """Whether the text is a word class, a gender or a pronunciation, in any language."""
    return bool(_ANNOTATION.fullmatch(text.lower()))


class Grammar:
    """The notes of one language."""

    def __init__(self, language: str) -> None:
        code = standard_code(language)
        articles = _ARTICLES.get(code, "").split()
        self._endings = _BARE_ENDINGS.get(code, "").split()
        self._words = {*articles, *self._endings}
        self._spaced = {article for article in articles if article.isalpha()}
        self._elided = tuple(article for article in articles if not article.isalpha())

    def is_note(self, text: str, word: str = "") -> bool:
        """Whether the text after `word` and a comma is grammar, such as its gender or its plural in `Haus, Häuser`."""
        stem, form = (unicodedata.normalize("NFD", one).replace("\u0308", "") for one in (word.split(" ")[-1], text))
        is_plural = len(stem) > 2 and any(form == stem + ending for ending in self._endings)
        return is_plural or text.lower() in self._words or bool(_NOTE.fullmatch(text))

    def without_article(self, text: str) -> str:
        """Return the word of `der Igel` or `l'eau`. A longer phrase stays whole."""
        article, _, word = text.partition(" ")
        if not word:
            return text[2:] if text.startswith(self._elided) else text
        return word if article in self._spaced and " " not in word else text


def without_attached_notes(words: list[str]) -> str:
    while len(words) > 1 and _AFTER_A_WORD.fullmatch(words[-1]):
        words = words[:-1]
    return " ".join(words[1:] if words[0] in _BEFORE_A_WORD and words[1:] else words)
