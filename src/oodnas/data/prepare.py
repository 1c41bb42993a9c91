"""Preparing data: cleaning corpora, holding out sets, learning a vocabulary and tokenising. The result is cached."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from oodnas.config.settings import IN_DOMAIN, DataSettings, Source
from oodnas.corpora.checks import announce, is_turned_round
from oodnas.corpora.cleaning import Mask, Survey, first_occurrences, hashes_of, lowest, ranks_within, text_hash
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.mined import clean, sift, warn_if_unrelated
from oodnas.corpora.parallel import chunked, parallel_map
from oodnas.corpora.sources import is_available, open_source
from oodnas.corpora.text import Languages, Pair, tidy
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import TokenPairs, write_token_pairs
from oodnas.data.tokenizer import FILE_NAME, VOCABULARY_SAMPLE, Tokenizer
from oodnas.errors import DataError
from oodnas.progress import log, progress_bar
from oodnas.storage.files import (
    cache_folder,
    find_damage,
    fingerprint,
    read_versioned_json,
    replacing,
    write_checksums,
    write_json,
)

FORMAT = 6  # part of the cache key: raise it whenever the same input would be prepared differently
TRAIN, VALID, OOD_VALID, PSEUDO_OOD = ":train", ":valid", ":ood_valid", ":pseudo_ood"  # no test can have these names

_KEYS = {TRAIN: "train", VALID: "valid", OOD_VALID: "ood_valid", IN_DOMAIN: "test"}
# The cache's key has the content of the corpora and the vocabulary in place of their settings.
_NOT_IN_THE_KEY = {*_KEYS.values(), "name", "tests", "check_hashes", "vocabulary", "dictionary", "domain_text"}
_LANGUAGE_SAMPLE = 300  # pairs
_SOURCES = "sources.npy"
_PSEUDO_OOD_SAMPLE = 50_000  # the most pairs that are clustered, and that are kept of the split
_TRAINED_ON_SAMPLE = 100  # pairs
_HELD_OUT_SHARE = 0.05  # the most that one held-out split takes


def prepare(settings: DataSettings, quiet: bool = False) -> PreparedData:
    """Prepare the data, or open it from the cache. `quiet` skips the previews of corpora already announced."""
    vocabulary, (training, evaluation) = _given_vocabulary(settings), _announced(settings, quiet)
    contents = [corpus.identity() for corpus in training], {name: one.identity() for name, one in evaluation.items()}
    key = [FORMAT, settings.model_dump(exclude=_NOT_IN_THE_KEY), vocabulary and vocabulary.pieces(), *contents]
    folder = cache_folder() / "prepared" / fingerprint(key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if damaged := folder.is_dir() and find_damage(folder):
            log.warning("%s is damaged, so the data is prepared again.", damaged)
        if damaged or not folder.is_dir():
            with replacing(folder) as draft:
                draft.mkdir()
                _build(draft, settings, training, evaluation)
    for corpus in training if settings.clean.mined and not quiet else ():
        warn_if_unrelated(corpus, settings.clean, settings.max_tokens)
    data = _open(folder, settings, [source.weight for source in settings.train if is_available(source, quiet=True)])
    if not len(data.encode(data.valid)):
        raise DataError(
            f"data.valid: no pair is within data.max_tokens ({settings.max_tokens}). Raise that, or use shorter text."
        )
    return data


def with_added_tests(data: PreparedData, corpora: dict[str, Corpus]) -> PreparedData:
    tests, lines, empty, repeats = _read_sets(corpora)
    added = {"empty": empty, "repeats": repeats}
    return replace(
        data,
        tests=data.tests | tests,
        test_lines=data.test_lines | lines,
        summary=data.summary | {key: data.summary[key] | values for key, values in added.items()},
        fingerprints=data.fingerprints | {f"tests.{name}": fingerprint(pairs) for name, pairs in tests.items()},
    )


def measure_corpora(settings: DataSettings, most_pairs: int) -> tuple[int, int]:
    """Count the training pairs that cleaning leaves, up to `most_pairs`, and their bytes."""
    corpora = _announced(settings)[0]
    if settings.clean.mined:
        sifted = [sift(corpus, settings.clean, settings.max_tokens) for corpus in corpora]
        pairs, size = sum(map(len, sifted)), sum(one.size for one in sifted)
        return (most_pairs, size * most_pairs // pairs) if pairs > most_pairs else (pairs, size)
    pairs = size = 0
    for source, target in islice(chain.from_iterable(corpus.raw_pairs() for corpus in corpora), most_pairs):
        pairs, size = pairs + 1, size + len((source + target).encode(errors="replace"))
    return pairs, size


def _announced(settings: DataSettings, quiet: bool = True) -> tuple[list[Corpus], dict[str, Corpus]]:
    """Fetch and check the training corpora and the other sets. A dead link to a test fails before gigabytes arrive."""
    opened = partial(open_corpus, settings)
    training = [opened(source, TRAIN) for source in settings.train if is_available(source, quiet)]
    if not training:
        raise DataError("data.train: there is nothing to train on until that manual download has been made.")
    named = {VALID: settings.valid, OOD_VALID: settings.ood_valid, IN_DOMAIN: settings.test, **settings.tests}
    others = {name: opened(source, name) for name, source in named.items() if source and is_available(source, quiet)}
    for name, corpus in [*others.items(), *((TRAIN, corpus) for corpus in training)]:
        announce(corpus, (settings.src, settings.tgt), key_of(name), settings.check_languages, quiet)
    for source in () if quiet else (*settings.train, *named.values()):
        if source and source.note:
            log.info("Note: %s", source.note)
    return training, others


def key_of(name: str) -> str:
    """Return the setting that gives the set called `name`."""
    return f"data.{_KEYS.get(name, f'tests.{name}')}"


def open_corpus(settings: DataSettings, source: Source, name: str) -> Corpus:
    try:
        return open_source(source, settings.src, settings.tgt, settings.encoding, settings.check_hashes)
    except DataError as error:
        raise DataError(f"{key_of(name)}: {error}") from error


class EvaluationSets(NamedTuple):
    """The validation and test sets. Each field is keyed by the set's name."""

    pairs: dict[str, list[Pair]]  # the pairs with text on both sides
    lines: dict[str, list[Pair]]  # every line, but only for sets that have pairs with an empty side
    empty: dict[str, int]  # how many pairs have an empty side
    repeats: dict[str, int]  # how many duplicates were removed from a `distinct` set


def _read_sets(corpora: dict[str, Corpus]) -> EvaluationSets:
    sets = EvaluationSets({}, {}, {}, {})
    for name, corpus in corpora.items():
        sets.pairs[name] = pairs = list(corpus.pairs(partial(sets.empty.__setitem__, name)))
        if corpus.distinct:
            sets.pairs[name] = list(dict.fromkeys(pairs))
            sets.repeats[name] = len(pairs) - len(sets.pairs[name])
        elif name in sets.empty:
            sets.lines[name] = [(tidy(source), tidy(target)) for source, target in corpus.raw_pairs()]
    return sets


def _build(folder: Path, settings: DataSettings, training: list[Corpus], evaluation: dict[str, Corpus]) -> None:
    sets, lines, empty, repeats = _read_sets(evaluation)
    folded = settings.clean.near_copies
    if folded and settings.clean.overlap and VALID in sets:
        sets[VALID] = _apart_from_the_tests(sets)
    with TemporaryFile(dir=folder) as spool:
        survey = Survey(training, settings.max_tokens, spool)
        sound = clean(survey, settings.clean, _corpora_to_split(settings))
        if settings.check_languages:
            _require_one_direction(sets, survey)
        hashes = {name: [hashes_of(pair[side] for pair in pairs) for side in (0, 1)] for name, pairs in sets.items()}
        overlap = {name: {"found": survey.count_shared(*own)} for name, own in hashes.items()}
        if settings.clean.overlap:
            sources, references = ([pair[side] for pair in chain(*sets.values())] for side in (0, 1))
            survey.drop("overlap", survey.sources_among(hashes_of(sources, folded), folded))
            if settings.clean.references:
                survey.drop("references", survey.targets_among(hashes_of(references)))
        sets = _hold_out(survey, sound, [name for name in (VALID, IN_DOMAIN) if name not in sets], settings) | sets
        if settings.max_pairs and len(survey) > settings.max_pairs:
            survey.drop("max_pairs", ~survey.subset(settings.max_pairs, settings.subset_seed))
        _require_pairs(len(survey), survey)
        if not (sets[VALID] and sets[IN_DOMAIN]):
            raise DataError(
                f"data.train: {training[0].label} has too few usable pairs to split validation and test sets from. "
                "Name a larger corpus first, or give data.valid and data.test."
            )
        if settings.pseudo_ood:
            sets[PSEUDO_OOD] = _hold_out_pseudo_ood(survey, settings)
        for name, own in hashes.items():
            overlap[name]["left"] = survey.count_shared(*own)
        np.save(folder / _SOURCES, np.union1d(survey.sources()[survey.kept], ~survey.facts["target"][survey.kept]))
        examples = survey.examples()

        tokenizer = _given_vocabulary(settings) or _learn_vocabulary(survey, settings)
        tokenizer.save(folder)
        kept = sum(sizes := _write_tokens(folder, survey, tokenizer, settings.max_tokens))
    survey.dropped["length"] += len(survey) - kept
    _require_pairs(kept, survey)
    counts = {"read": len(survey.kept), "kept": kept, "dropped": dict(survey.dropped)}
    summary = counts | {"overlap": overlap, "empty": empty, "repeats": repeats}
    train = hashlib.sha256(survey.facts["pair"][survey.kept].tobytes()).hexdigest()[:16]
    index = {"format": FORMAT, "train": train, "sizes": sizes, "summary": summary, "sets": sets, "lines": lines}
    write_json(folder / "index.json", index | {"examples": examples})
    write_checksums(folder)


def _require_one_direction(sets: dict[str, list[Pair]], survey: Survey) -> None:
    training = list(survey.pairs(lowest(survey.sources(), survey.kept, _LANGUAGE_SAMPLE)))
    for name, pairs in sets.items():
        if is_turned_round(pairs[:_LANGUAGE_SAMPLE], training):
            raise DataError(
                f"{key_of(name)} and data.train go in opposite directions, so the sides are swapped in one of them. "
                "Exchange its files' names or its columns. If both are right, add data.check_languages=false."
            )


def _apart_from_the_tests(sets: dict[str, list[Pair]]) -> list[Pair]:
    """Return the validation pairs that are in no test. Choosing the model on test sentences would inflate its score."""
    own, kept = hashes_of(source for source, _ in sets[VALID]), np.ones(len(sets[VALID]), bool)
    for name in [name for name in sets if not name.startswith(":")]:
        kept &= ~np.isin(own, hashes_of(source for source, _ in sets[name]))
        if 2 * kept.sum() < len(kept):
            raise DataError(
                f"data.valid: most of its sentences are also in {key_of(name)}, and a model that is chosen on them "
                "would score too well there. Give other text, or leave data.valid out to have it split from training."
            )
    return list(compress(sets[VALID], kept))


def _corpora_to_split(settings: DataSettings) -> int | None:
    return 1 if settings.held_out_from == "first" else None


def _hold_out(survey: Survey, sound: Mask, names: list[str], settings: DataSettings) -> dict[str, list[Pair]]:
    """Hold out sets from the training pairs. They are chosen by hash, so every seed and method gets the same ones."""
    if not settings.held_out:  # both sets are then a sample of the training pairs
        sample = lowest(survey.facts["pair"], survey.kept, _TRAINED_ON_SAMPLE)
        return {name: list(survey.pairs(sample)) for name in names}
    among, targets = survey.leading(_corpora_to_split(settings)), survey.facts["target"]
    if settings.clean.references:  # a repeated target counts once, since all its pairs leave the training text with it
        among &= ~survey.repeated_sides()[1] | (ranks_within(targets, ~among) == 0)
    size = max(1, min(settings.held_out, int(_HELD_OUT_SHARE * among.sum())))
    sets, folded = {}, settings.clean.near_copies
    for name in names:
        sources = survey.sources(folded)
        candidates = np.flatnonzero(lowest(survey.sources(folded=False), among & sound & survey.kept, size))
        chosen = np.zeros_like(survey.kept)
        chosen[candidates[first_occurrences(sources[candidates])]] = True
        sets[name] = list(survey.pairs(chosen))
        survey.drop("held_out", chosen)
        survey.drop("overlap", survey.sources_among(sources[chosen], folded))
        if settings.clean.references:
            survey.drop("references", survey.targets_among(targets[chosen]))
    return sets


def _hold_out_pseudo_ood(survey: Survey, settings: DataSettings) -> list[Pair]:
    """Hold out the pseudo out-of-domain split. The vocabulary is learned later, so the split's words are unseen."""
    from oodnas.corpora.pseudo_ood import find_pseudo_ood  # scikit-learn is slow to import

    log.info("Clustering the corpus for a pseudo out-of-domain split; what remains gets a vocabulary of its own")
    hashes, among = survey.facts["pair"], survey.leading(_corpora_to_split(settings))
    sample = [source for source, _ in survey.pairs(lowest(hashes, among, _PSEUDO_OOD_SAMPLE))]
    distant = np.zeros_like(survey.kept)
    distant[among] = find_pseudo_ood(sample, (source for source, _ in survey.pairs(among)))
    survey.drop("stand_in", distant)
    if settings.clean.near_copies:
        survey.drop("overlap", survey.sources_among(survey.sources()[distant]))
    if settings.clean.references:
        survey.drop("references", survey.targets_among(survey.facts["target"][distant]))
    return sorted(survey.pairs(lowest(hashes, distant, _PSEUDO_OOD_SAMPLE)), key=lambda pair: text_hash(pair[0]))


def _write_tokens(folder: Path, survey: Survey, tokenizer: Tokenizer, max_tokens: int) -> list[int]:
    """Tokenise and write the kept pairs. Return how many pairs of each corpus were written."""
    encode, sizes = partial(TokenPairs.encode, tokenizer=tokenizer, max_tokens=max_tokens), [0] * len(survey.sizes)
    pairs, kept = survey.pairs(survey.kept), np.split(survey.kept, np.cumsum(survey.sizes)[:-1])

    def chunks() -> Iterator[TokenPairs]:
        with progress_bar("Tokenising", " pairs", len(survey)) as bar:
            for index, mask in enumerate(kept):
                for chunk in parallel_map(encode, chunked(islice(pairs, int(mask.sum())))):
                    sizes[index] += len(chunk)
                    bar.update(len(chunk))
                    yield chunk

    write_token_pairs(folder, chunks())
    return sizes


def _given_vocabulary(settings: DataSettings) -> Tokenizer | None:
    if not settings.vocabulary:
        return None
    path = Path(settings.vocabulary).expanduser()
    for folder in (path / "model", path):
        if (folder / FILE_NAME).is_file():
            return Tokenizer.load(folder, _moses(settings))
    raise DataError(f"data.vocabulary: {path} holds no {FILE_NAME}. Give the folder of a model or a finished run.")


def _learn_vocabulary(survey: Survey, settings: DataSettings) -> Tokenizer:
    log.info("Learning a vocabulary of %s pieces", f"{settings.vocab_size:,}")
    sample = lowest(survey.facts["pair"], survey.kept, VOCABULARY_SAMPLE)
    return Tokenizer.train(survey.pairs(sample), settings.vocab_size, _moses(settings))


def _require_pairs(count: int, survey: Survey) -> None:
    if not count:
        reasons = ", ".join(f"{rule} {number}" for rule, number in survey.dropped.items() if number)
        raise DataError(
            f"No training pair is left of the {len(survey.kept)} in {survey} (dropped: {reasons or 'none'}). "
            "Bring more text, or relax data.clean or data.max_tokens."
        )


def _open(folder: Path, settings: DataSettings, weights: list[float]) -> PreparedData:
    index = read_versioned_json(folder / "index.json", FORMAT)
    sets, lines = ({name: list(map(tuple, pairs)) for name, pairs in index[key].items()} for key in ("sets", "lines"))
    valid, ood_valid, pseudo_ood = sets.pop(VALID), sets.pop(OOD_VALID, []), sets.pop(PSEUDO_OOD, [])
    fingerprints = {"train": index["train"], "valid": fingerprint(valid), "ood_valid": fingerprint(ood_valid)}
    fingerprints |= {f"tests.{name}": fingerprint(pairs) for name, pairs in sets.items()}
    fingerprints |= {"stand_in": fingerprint(pseudo_ood)} if pseudo_ood else {}
    tokenizer, train = Tokenizer.load(folder, _moses(settings)), TokenPairs.open(folder)
    fingerprints["vocabulary"] = fingerprint(tokenizer.pieces())
    corpora = tuple(zip(index["sizes"], weights, strict=True))
    fingerprints |= {"weights": fingerprint(corpora)} if set(weights) != {1} else {}
    texts, sources = (valid, ood_valid, pseudo_ood, sets, lines), np.load(folder / _SOURCES, mmap_mode="r")
    return PreparedData(
        settings, tokenizer, train, sources, *texts, index["summary"], fingerprints, corpora, (), index["examples"]
    )


def _moses(settings: DataSettings) -> Languages | None:
    return (settings.src, settings.tgt) if settings.moses else None
