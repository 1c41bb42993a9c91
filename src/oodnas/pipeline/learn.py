"""Learning corrections without training, and measuring what a changed model has forgotten."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from sacrebleu.metrics.chrf import CHRF

from oodnas.config.settings import IN_DOMAIN
from oodnas.corpora.checks import is_turned_round, likeness, trigrams
from oodnas.corpora.text import Languages, Pair, listing
from oodnas.data.lexicon.learning import Background, LearnedLexicons, is_term
from oodnas.data.lexicon.table import Lexicon, lexicon_path, write_lexicon
from oodnas.data.token_store import TokenPairs
from oodnas.errors import DataError, StorageError
from oodnas.progress import log
from oodnas.report.comparison import Resampler, paired_bootstrap
from oodnas.report.tables import FEWEST_PAIRS
from oodnas.storage.files import replacing, write_text
from oodnas.storage.run_folder import RunFolder, read_pairs
from oodnas.translation.corrections import write_corrections
from oodnas.translation.loading import load_translator, locate
from oodnas.translation.model_card import CARD_FILE, read_card
from oodnas.translation.translator import BaseTranslator, BeamTranslator

OWN_PAIRS = 300  # of its validation text, which a run stores so that a changed model can be scored
_SCORED_PAIRS = 50  # of those, after learning. More would take longer than the learning
_ENOUGH_LETTERS, _LEAST_LIKENESS = 1500, 0.45  # for telling that a side is in another language
_CARD_NOTE = (
    "\n## Corrections\n\nIt has since learned corrections, and holds their text. The scores above are from before.\n"
)


@dataclass(frozen=True)
class Learned:
    """What `learn` changed. It stands for the new model's folder wherever one is asked for."""

    folder: Path
    sentences: int  # that are new, or are corrected in another way than before
    new_entries: dict[str, str]  # of the lexicon, with their likeliest translations
    changed_entries: dict[str, str]
    valid_name: str  # what was scored
    valid_pairs: int  # 0 if there was no text to score
    chrf_before: float | None = None
    chrf_after: float | None = None
    chrf_change: tuple[float, float] | None = None  # its 95% interval, if there are enough pairs for one

    def __fspath__(self) -> str:
        return str(self.folder)


def learn(
    model: str | PathLike[str],
    read_corrections: Callable[[Languages], list[Pair]],
    out: Path,
    read_valid: Callable[[Languages], list[Pair]] | None,
    device: str,
    src: str | None,
    tgt: str | None,
) -> Learned:
    """Write a copy of the model that knows the corrections. Of several for one sentence, the last counts."""
    _require_free(out)
    old, origin = load_translator(model, device, src, tgt), locate(model)
    if origin.resolve() in out.resolve().parents:
        raise StorageError(f"{out} is inside the model, which must stay as it is. Name a folder elsewhere.")
    given, (name, own) = read_corrections(old.languages), own_text(origin)
    _check_languages(given[:OWN_PAIRS], own, old.languages)
    latest = dict(given)
    if disputed := {source: None for source, target in given if latest[source] != target}:
        log.warning("These are corrected in several ways, and the last one counts: %s", listing(disputed, 3))
    pairs = [(source, target) for source, target in latest.items() if old.corrections.get(source) != target]
    if read_valid:
        name, valid = "the given text", read_valid(old.languages)
    else:  # a corrected sentence would flatter the new model
        name, valid = f"its run's {name}", evenly([pair for pair in own if pair[0] not in latest], _SCORED_PAIRS)
    lexicon = _with_new_words(old, pairs) if isinstance(old, BeamTranslator) else None

    with replacing(out) as draft:
        draft.mkdir()
        for path in origin.iterdir():
            if path.is_file() and not path.name.startswith(".") and not (lexicon and path == lexicon_path(origin)):
                shutil.copyfile(path, draft / path.name)
        if lexicon:
            write_lexicon(draft, lexicon)
        write_corrections(draft, old.languages, {**old.corrections, **dict(pairs)})
        if card := read_card(origin):
            write_text(draft / CARD_FILE, card.replace(_CARD_NOTE, "") + _CARD_NOTE)
        _require_free(out)  # someone may have made it meanwhile

    before, after = (_likeliest(own or Lexicon({})) for own in (old.lexicon, lexicon or old.lexicon))
    new = {key: own for key, own in after.items() if key not in before}
    changed = {key: own for key, own in after.items() if before.get(key, own) != own}
    scores = _compare(old, load_translator(out, device, src, tgt), valid) if valid else ()
    return Learned(out, len(pairs), new, changed, name, len(valid), *scores)


def own_text(model: Path) -> tuple[str, list[Pair]]:
    """Return a sample of the held-out text of the model's run, after its name. A model folder alone holds no text."""
    run = RunFolder(model.resolve().parent)
    for name, path in (("validation text", run.validation), (f"test {IN_DOMAIN}", run.test_files(IN_DOMAIN)[0])):
        if run.model == model.resolve() and path.is_file():
            return name, evenly(list(filter(all, read_pairs(path))), OWN_PAIRS)
    return "", []


def evenly(pairs: list[Pair], most: int) -> list[Pair]:
    return [pairs[n * len(pairs) // most] for n in range(most)] if pairs[most:] else pairs


def chrf_of(model: BaseTranslator, pairs: Sequence[Pair]) -> float:
    return _scored(model, pairs)[0]


def _scored(model: BaseTranslator, pairs: Sequence[Pair]) -> tuple[float, list[str]]:
    sources, references = zip(*pairs, strict=True)
    translations = model.translate(sources, split=True, protect=True, progress="Scoring")
    return float(CHRF(word_order=2).corpus_score(translations, [references]).score), translations


def _compare(
    old: BaseTranslator, new: BaseTranslator, pairs: list[Pair]
) -> tuple[float, float, tuple[float, float] | None]:
    (before, earlier), (after, later) = _scored(old, pairs), _scored(new, pairs)
    if len(pairs) < FEWEST_PAIRS:
        return before, after, None
    resampler = Resampler([reference for _, reference in pairs], "chrf", old.languages[1])
    change = paired_bootstrap(resampler.scores([later]), resampler.scores([earlier]), after - before)
    return before, after, (change.low, change.high)


def _check_languages(pairs: list[Pair], own: list[Pair], languages: Languages) -> None:
    """Compare the corrections with the model's own text, if there is enough of both."""
    if is_turned_round(pairs, own):
        raise DataError(
            f"The corrections' sides are swapped: their {languages[0]} side reads as {languages[1]}. Exchange the "
            "files' names, the columns or the language codes."
        )
    for side, language in enumerate(languages):
        ours, theirs = (trigrams(pair[side] for pair in text) for text in (pairs, own))
        if min(ours.total(), theirs.total()) >= _ENOUGH_LETTERS and likeness(ours, theirs) < _LEAST_LIKENESS:
            log.warning(
                "The corrections' %s side looks like another language. Check it, before you use the model.", language
            )


def _with_new_words(model: BeamTranslator, pairs: list[Pair]) -> Lexicon | None:
    """Return the new lexicon, if it changes. A term becomes a fixed entry where offering it would not be enough."""
    known, terms = model.lexicon or Lexicon({}), dict(filter(is_term, pairs))
    if model.uses_offers:
        fixed = {term for term in terms if " " in term and term.islower() and known.common.isdisjoint(term.split())}
    else:
        fixed = {term for term, one in zip(terms, model.translate_with_doubts(terms), strict=True) if one.doubts}
    rows = {**known.fixed} | {term: own for term, own in terms.items() if term in fixed or term in known.fixed}
    if (
        model.uses_offers
        and pairs
        and len(tokens := TokenPairs.encode(pairs, model.tokenizer, model.config.max_tokens))
    ):
        return LearnedLexicons(tokens, model.tokenizer, Background(known.learned, rows)).whole
    return Lexicon(known.learned, rows) if rows else None


def _likeliest(lexicon: Lexicon) -> dict[str, str]:
    return {key: entry.translations[0][0] for key, entry in lexicon.learned.items()} | dict(lexicon.fixed)


def _require_free(out: Path) -> None:
    if out.exists() and not (out.name and out.is_dir() and not any(out.iterdir())):
        raise StorageError(f"{out} already exists, and learning replaces nothing. Name a new folder.")
