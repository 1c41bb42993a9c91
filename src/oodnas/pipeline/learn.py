"""Learning corrections without training, and measuring what a changed model has forgotten."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from sacrebleu.metrics.chrf import CHRF

from oodnas.config.settings import IN_DOMAIN
from oodnas.corpora.text import Languages, Pair
from oodnas.data.lexicon.learning import Background, LearnedLexicons, is_term
from oodnas.data.lexicon.table import Lexicon, lexicon_path, write_lexicon
from oodnas.data.token_store import TokenPairs
from oodnas.errors import StorageError
from oodnas.storage.files import replacing, write_text
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.corrections import write_corrections
from oodnas.translation.loading import load_translator, locate
from oodnas.translation.model_card import CARD_FILE, read_card
from oodnas.translation.translator import BaseTranslator, BeamTranslator

_OWN_PAIRS = 50  # of a run's held-out text. More would take longer than the learning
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
    valid_pairs: int  # 0 if there was no text to score
    chrf_before: float | None
    chrf_after: float | None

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
    pairs = [pair for pair in dict(read_corrections(old.languages)).items() if old.corrections.get(pair[0]) != pair[1]]
    valid = read_valid(old.languages) if read_valid else own_text(origin, _OWN_PAIRS)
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
    scores = [chrf_of(one, valid) for one in (old, load_translator(out, device, src, tgt))] if valid else [None, None]
    return Learned(out, len(pairs), new, changed, len(valid), *scores)


def own_text(model: Path, count: int) -> list[Pair]:
    """Return an even sample of the held-out text of the model's run. A model folder alone holds no text."""
    run = RunFolder(model.resolve().parent)
    if run.model != model.resolve() or not run.test_files(IN_DOMAIN)[0].is_file():
        return []
    pairs = list(filter(all, run.read_references(IN_DOMAIN)))
    return [pairs[n * len(pairs) // count] for n in range(count)] if pairs[count:] else pairs


def chrf_of(model: BaseTranslator, pairs: Sequence[Pair]) -> float:
    sources, references = zip(*pairs, strict=True)
    translations = model.translate(sources, split=True, protect=True, progress="Scoring")
    return float(CHRF(word_order=2).corpus_score(translations, [references]).score)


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
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise StorageError(f"{out} already exists, and learning replaces nothing. Name a new folder.")
