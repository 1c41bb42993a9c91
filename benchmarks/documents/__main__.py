"""`python -m benchmarks.documents MODEL files FILE...`, or `quality`, `markup` or `growth` with a CORPUS."""

import argparse
import re
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from sacrebleu.metrics import CHRF

import oodnas
from benchmarks.documents.independent import READERS, WRITERS, written
from oodnas.config.settings import Source
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.sources import open_source
from oodnas.data.lexicon.learning import LearnedLexicons
from oodnas.data.lexicon.linking import linked_words
from oodnas.data.token_store import TokenPairs
from oodnas.documents import format_of_file, read_document, translate_document
from oodnas.report.tables import text_table

TOGETHER = 3  # sentences in one quotation


def files(model, paths):
    """Every passage is written anew, with an identity translator and with the model."""
    rows = []
    for path in map(Path, paths):
        file = InputFile(path)
        read = READERS[kind := format_of_file(file)]
        document, again = (read_document(file, kind, model.languages) for _ in range(2))
        original, same = read(path.read_bytes()), read(translate_document(document, list))
        translated = read(result := translate_document(again, model.translate))
        changed = sum(ours != theirs for ours, theirs in zip(original.texts, translated.texts, strict=False))
        checks = same == original, translated.structure == original.structure
        rows.append([path.name, len(again.segments), changed, len(result.untranslated), *checks])
    return text_table(rows, ["File", "Passages", "Texts changed", "Left", "Identity equal", "Structure kept"])


def quality(model, pairs):
    sources, references = map(list, zip(*pairs, strict=True))

    def chrf(texts, wanted=references):
        return CHRF(word_order=2).corpus_score(texts, [wanted]).score

    def grouped(texts):
        return [" ".join(texts[start : start + TOGETHER]) for start in range(0, len(texts), TOGETHER)]

    alone = model.translate(sources)
    rows = []
    with TemporaryDirectory() as folder:
        for name in WRITERS:
            (path := Path(folder, name)).write_bytes(written(name, sources))
            rows.append(
                [
                    name,
                    chrf(alone),
                    chrf(READERS[format_of_file(InputFile(path))](oodnas.translate_file(model, path)).texts),
                ]
            )
    for before, after in (("- ", ""), ("a) ", ""), ("## ", ""), ('"', '"'), ("(", ")"), ("“", "”")):
        group = grouped if after else list
        found = model.translate(f"{before}{text}{after}" for text in group(sources))
        inside = [text.removeprefix(before).removesuffix(after) for text in found]
        rows.append([f"{before}...{after}", *(chrf(texts, group(references)) for texts in (group(alone), inside))])
    return text_table([[name, *(f"{x:.1f}" for x in scores)] for name, *scores in rows], ["Inside", "Alone", "chrF++"])


def markup(model, pairs, corpus):
    """Mark a word, or two in a row, whose translations the corpus shows, and see whether the tags go around those."""
    lexicon = LearnedLexicons(TokenPairs.encode(corpus, model.tokenizer), model.tokenizer).whole
    counts = {1: [0, 0, 0], 2: [0, 0, 0]}
    sources = [source for source, _ in pairs]
    cases = []
    for number, (source, plain) in enumerate(zip(sources, model.translate(sources), strict=True)):
        links, words = dict(linked_words(lexicon, (source, plain))), re.findall(r"\w+", source)
        for size in counts:
            runs = [words[at : at + size] for at in range(len(words) - size + 1)]
            if runs := [
                run
                for run in runs
                if all(word in links and words.count(word) == 1 for word in run) and " ".join(run) in source
            ]:
                phrase = " ".join(run := runs[number % len(runs)])
                cases.append(
                    (size, re.sub(rf"\b{phrase}\b", r"<b>\g<0></b>", source, count=1), {links[word] for word in run})
                )
    for (size, _, wanted), found in zip(cases, model.translate(case[1] for case in cases), strict=True):
        inside = set(re.findall(r"\w+", found.partition("<b>")[2].partition("</b>")[0]))
        counts[size] = [
            total + hit for total, hit in zip(counts[size], (1, wanted <= inside, wanted == inside), strict=True)
        ]
    rows = [
        [size, total, f"{held / total:.0%}", f"{exact / total:.0%}"] for size, (total, held, exact) in counts.items()
    ]
    return text_table(rows, ["Words marked", "Cases", "Their translation inside", "And nothing else"])


def growth(model, pairs):
    """No sentence repeats, since a repeated passage is translated once."""
    sources, rows = [source for source, _ in pairs], []
    model.translate(sources[:100])
    with TemporaryDirectory() as folder:
        for name in WRITERS:
            seconds = []
            for sentences in (sources[::10], sources):
                (path := Path(folder, name)).write_bytes(written(name, sentences))
                started = time.perf_counter()
                oodnas.translate_file(model, path)
                seconds.append(time.perf_counter() - started)
            rows.append([name, *(f"{one:.2f}" for one in seconds), f"{seconds[1] / seconds[0]:.1f}"])
    return text_table(rows, ["File", f"Seconds, {len(sources[::10])} sentences", str(len(sources)), "Ratio"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("part", choices=["files", "quality", "markup", "growth"])
    parser.add_argument("inputs", nargs="+", help="files, or a corpus; markup takes a second one to align words from")
    parser.add_argument("--lines", type=int, default=1000)
    options = parser.parse_args()
    model = oodnas.load(options.model)
    if options.part == "files":
        return print(files(model, options.inputs))
    first, *others = (open_source(Source.from_argument(name), *model.languages).pairs() for name in options.inputs)
    return print(globals()[options.part](model, list(islice(first, options.lines)), *map(list, others)))


if __name__ == "__main__":
    main()
