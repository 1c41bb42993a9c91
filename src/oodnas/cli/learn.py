"""`oodnas learn`: make a model that knows some corrections, without training."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from oodnas.cli.api import read_corpus, read_corrections
from oodnas.corpora.text import listing
from oodnas.pipeline.learn import learn
from oodnas.storage.interrupts import stopping_on_signals


def main(flags: Namespace) -> None:
    keys = {key: getattr(flags, key) for key in ("encoding", "src_column", "tgt_column")}
    corpus, valid = partial(read_corrections, flags.corpus, **keys), flags.valid and partial(read_corpus, flags.valid)
    with stopping_on_signals():
        done = learn(flags.model, corpus, Path(flags.out).expanduser(), valid, flags.device, flags.src, flags.tgt)
    print(f"Corrected sentences learned: {done.sentences:,}")
    for title, entries in (("New in the lexicon", done.new_entries), ("Translated differently", done.changed_entries)):
        examples = listing([f"{source} = {own}" for source, own in entries.items()])
        print(f"{title}: {len(entries):,}" + f" ({examples})" * bool(entries))
    if done.valid_pairs:
        text = f"{done.valid_pairs:,} pairs of {flags.valid or done.valid_name}"
        print(f"chrF++ on {text}: {done.chrf_before:.1f} before, {done.chrf_after:.1f} after")
        if done.chrf_change:
            print("With 95% confidence, the change on such text is from {:+.1f} to {:+.1f}.".format(*done.chrf_change))
        else:
            print("On so few pairs, a change is mostly chance. To score more, add --valid CORPUS.")
    else:
        print("Nothing was scored, since a model folder holds no validation text. Name its run, or add --valid CORPUS.")
    print(f"The new model is in {done.folder}. It holds the text of the corrections.")
