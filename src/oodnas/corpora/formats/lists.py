"""From the rows of a glossary or a word list to its entries. The rows are read as those of a corpus are."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise, product, repeat

import regex

from oodnas.corpora.languages import standard_code
from oodnas.corpora.text import Languages, Pair, excerpt, tidy
from oodnas.errors import DataError
from oodnas.progress import log

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_FOR_A_TAB = re.compile(r"[-=]?>|=|::|[|→⇒↔]| [-–—] |\s\s")
_MAYBE_FOR_A_TAB = (",", ";", ":", "/")  # these may be part of a term, unless most lines have them
_NOTE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|(?<!\S)/[^/\s][^/]*/(?!\S)")
_BETWEEN_SENSES = re.compile(r"[,;|،、，；]|\s/\s|(?<=\w\w)/(?=[-\w]\w)|(?<!\S)\d{1,2}[.)](?!\S)")
_PLAIN = regex.compile(r"(?=.*\p{L})[\p{L}\p{M}\d '’\u200c\u200d-]+")  # not a pattern such as "blind sb./sth."
_LAST_PART = re.compile(r"(.+?) ?(?:, ?([^,]+)|[({\[<]([^)}\]>]+)[)}\]>])")
_SAMPLE = 2000  # rows
_WITH_ARTICLES = 0.1  # share of a column. If fewer cells begin with an article, it is part of the phrase

_GENDERS = "m|f|n|nt|c|mf|nm|nf|pl|sg|masc|fem|neut"
_CLASSES = (
    "v|vb|vi|vt|adj|adv|prep|pron|conj|num|interj|det|art|abbr|(?:proper |phrasal )?(?:noun|verb)|adjective|adverb|"
    "preposition|pronoun|conjunction|numeral|interjection|determiner|masculine|feminine|neuter|plural|singular"
)
_LABEL = rf"(?:(?:{_GENDERS}|{_CLASSES})\b[.,/ ]*)+"
_PRONUNCIATION = r"\S*[ˈˌː].*|/[^/]+/|\[[^\]]+\]"
_ENDING = r"[¨\u0308\"]*[-–~][¨\u0308]?[^\W\dA-Z]{0,4}|[^\W\dA-Z]{1,3}-"
_ANNOTATION = re.compile(f"{_LABEL}|{_PRONUNCIATION}")
_GRAMMAR = re.compile(f"{_LABEL}|{_PRONUNCIATION}|{_ENDING}")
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


class _Grammar:
    """The notes that one language's dictionaries put beside a word: its article, gender, class and endings."""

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
        return is_plural or text.lower() in self._words or bool(_GRAMMAR.fullmatch(text))

    def without_article(self, text: str) -> str:
        """Return the word of `der Igel` or `l'eau`. A longer phrase stays whole."""
        article, _, word = text.partition(" ")
        if not word:
            return text[2:] if text.startswith(self._elided) else text
        return word if article in self._spaced and " " not in word else text


def _without_attached_notes(words: list[str]) -> str:
    while len(words) > 1 and _AFTER_A_WORD.fullmatch(words[-1]):
        words = words[:-1]
    return " ".join(words[1:] if words[0] in _BEFORE_A_WORD and words[1:] else words)


def glossary_terms(pairs: Iterable[Pair], languages: Languages, origin: object) -> dict[str, str]:
    """Return each term's translation, which is empty for a term to keep."""
    grammar, terms = _Grammar(languages[1]), dict[str, str]()
    for row in _rows(pairs, origin, is_glossary=True):
        term, translation = (" ".join(cell.split()) for cell in row)
        if any(mark in translation and mark.strip() not in term for mark in (";", " / ")):
            raise DataError(
                f"{origin}: '{excerpt(term)}' has several translations, '{excerpt(translation)}'. Keep one."
            )
        if not _LAST_PART.fullmatch(term):  # `length (m)` keeps its unit
            translation = _without_grammar(translation, grammar)
        if terms.setdefault(term, translation) != translation:
            raise DataError(f"{origin}: '{excerpt(term)}' has another translation above. Keep one.")
    return terms


def word_senses(pairs: Iterable[Pair], languages: Languages, origin: object) -> list[Pair]:
    """Return each word or phrase with each of its senses, without the notes."""
    rows = _rows(pairs, origin, is_glossary=False)
    words, senses = (_column([row[side] for row in rows], _Grammar(languages[side])) for side in (0, 1))
    entries, unused = list[Pair](), []
    for row, own, theirs in zip(rows, words, senses, strict=True):
        entries += product(own, theirs)
        if not (own and theirs):
            unused.append(row[0])
    if unused:
        message = "%s: rows left out because a side is empty or has no plain word: %d, such as '%s'"
        log.warning(message, origin, len(unused), excerpt(unused[0]))
    return entries


def _rows(pairs: Iterable[Pair], origin: object, is_glossary: bool) -> list[Pair]:
    """Return the tidied rows. Refuse lines that have another mark in place of the tab."""
    rows = [(term, cell_text(translation)) for cell, translation in pairs if (term := cell_text(cell))]
    alone = [term for term, translation in rows if not translation and not term.startswith("#")]
    if is_glossary or 2 * len(alone) > len(rows):  # a word list may have headings and remarks
        marked = [(term, found[0]) for term in alone if (found := _FOR_A_TAB.search(term, 1, len(term) - 1))]
        for mark in _MAYBE_FOR_A_TAB:
            if 2 * len(having := [(term, mark) for term in alone if mark in term]) > len(rows):
                marked += having
        for term, mark in marked[:1]:
            raise DataError(
                f"{origin}: '{excerpt(term)}' has '{mark}' and no tab. Put a tab between a term and its translation. "
                "To keep a term that has this mark, write it in both columns."
            )
    return rows


def cell_text(text: str) -> str:
    """A spreadsheet quotes a cell that holds a comma or a quote. Other quotes belong to the term."""
    text = tidy(text)
    return quoted[1].replace('""', '"').strip() if text[:1] == '"' and (quoted := _QUOTED.fullmatch(text)) else text


def _without_grammar(translation: str, grammar: _Grammar) -> str:
    """Return the word of `der Igel, -e` or `Hund (m)`. A translation with no such note stays as it is."""
    word = translation
    while (found := _LAST_PART.fullmatch(word)) and grammar.is_note(found[2] or found[3], found[1]):
        word = found[1]
    return word if word == translation else grammar.without_article(word)


def _column(cells: list[str], grammar: _Grammar) -> Iterator[list[str]]:
    """Yield each cell's senses."""
    sample = [sense for cell in cells[:: len(cells) // _SAMPLE + 1] for sense in _senses(cell, grammar)[:1]]
    column = map(_senses, cells, repeat(grammar))
    if sum(grammar.without_article(sense) != sense for sense in sample) < _WITH_ARTICLES * len(sample):
        return column
    return (list(map(grammar.without_article, senses)) for senses in column)


def _senses(cell: str, grammar: _Grammar) -> list[str]:
    if cell.isalpha():
        return [cell]
    if all(map(str.isalpha, words := cell.split())):
        return [_without_attached_notes(words)] if words else []
    count = 1
    while count:
        cell, count = _NOTE.subn("", cell)
    parts = (part.split() for part in _BETWEEN_SENSES.split(cell))
    senses = [_without_attached_notes(words) if words[1:] else words[0] for words in parts if words]
    # If the first sense looks like a note too, all are translations, as in `der, die, das` or Swahili's `-enda, -toka`.
    if senses[1:] and not grammar.is_note(senses[0]):
        senses = [sense for before, sense in pairwise(["", *senses]) if not grammar.is_note(sense, before)]
    return [sense for sense in senses if sense.replace(" ", "").isalpha() or _PLAIN.fullmatch(sense)]
