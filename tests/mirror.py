"""A folder that stands in for the internet, with archives laid out as the real ones are.

The layouts are written out here, not read from the presets, so that a slip in a preset shows.
"""

import csv
import gzip
import io
import json
import tarfile
import zipfile

GITHUB = "raw.githubusercontent.com"
WMT = {
    "www.statmt.org/wmt13/training-parallel-europarl-v7.tgz": ("training/europarl-v7.{x}-en.{side}", "de fr cs"),
    "www.statmt.org/wmt13/training-parallel-commoncrawl.tgz": ("commoncrawl.{x}-en.{side}", "de fr cs"),
    "data.statmt.org/wmt18/translation-task/training-parallel-nc-v13.tgz": (
        "training-parallel-nc-v13/news-commentary-v13.{x}-en.{side}",
        "de cs",
    ),
    "www.statmt.org/wmt14/training-parallel-nc-v9.tgz": ("training/news-commentary-v9.{x}-en.{side}", "fr"),
    "www.statmt.org/wmt13/training-parallel-un.tgz": ("un/undoc.2000.{x}-en.{side}", "fr"),
    "www.statmt.org/wmt10/training-giga-fren.tar": ("giga-fren.release2.fixed.{side}.gz", "fr"),
}
THREE_LETTERS = {"en": "eng", "de": "deu", "fr": "fra", "cs": "ces", "ga": "gle", "ha": "hau", "ig": "ibo"}
LINES = 40


def sentences(corpus, language):
    return [f"{language} says {corpus} {n}" for n in range(LINES)]


def as_file(lines, end="\n"):
    return "".join(line + end for line in lines).encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            content = gzip.compress(content) if name.endswith(".gz") else content
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def place(root, address, content):
    path = root / address
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def place_opus(root, corpus, language, sources, targets):
    version, stem = "v14.10" if corpus == "Ubuntu" else "v1", f"{corpus}.en-{language}"
    members = {"README": b"", "LICENSE": b"", f"{stem}.en": as_file(sources), f"{stem}.{language}": as_file(targets)}
    if corpus == "CCMatrix":
        members[f"{stem}.scores"] = as_file(f"{1.06 + n / 1e5:.5f}" for n in range(len(sources)))
    place(root, f"object.pouta.csc.fi/OPUS-{corpus}/{version}/moses/en-{language}.txt.zip", zipped(members))


def sgml(lines):
    segments = [f'<seg id="{n}">{line}</seg>' for n, line in enumerate(lines, 1)]
    return as_file(['<srcset setid="x">', '<doc sysid="ref" docid="a">', "<p>", *segments, "</p>", "</doc>"])


def chat(language):
    columns = ["source_language", "target_language", "source_segment", "target_segment", "pe_segment"]
    rows = [
        [a, b, source, "machine output", reference]
        for a, b, corpus in (("en", language, "chat"), (language, "en", "reply"))
        for source, reference in zip(sentences(corpus, a), sentences(corpus, b), strict=True)
    ]
    text = io.StringIO()
    csv.writer(text).writerows(row[:: 1 if language == "de" else -1] for row in [columns, *rows])
    return text.getvalue().encode()


def build(root):
    def text(corpus, language, end="\n"):
        return as_file(sentences(corpus, language), end)

    for language in ("ig", "ha", "ga"):
        for corpus, times in (("CCMatrix", 1), ("GNOME", 3), ("Ubuntu", 1)):
            place_opus(root, corpus, language, *(times * sentences(corpus, side) for side in ("en", language)))
    flores = {f"./flores200_dataset/devtest/{v}_Latn.devtest": text("flores", k) for k, v in THREE_LETTERS.items()}
    place(root, "dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz", tarred(flores))

    for number, (address, (name, languages)) in enumerate(WMT.items()):
        members = {name.format(x=x, side=s): text(f"wmt{number}", s) for x in languages.split() for s in ("en", x)}
        place(root, address, tarred(members, "w" if address.endswith(".tar") else "w:gz"))
    european = ("en", "de", "fr", "cs")
    dev = {f"dev/newstest2013.{side}": text("dev", side) for side in european}
    place(root, "data.statmt.org/wmt19/translation-task/dev.tgz", tarred(dev))
    news = {
        f"test-full/newstest2014-{x}en-{role}.{side}.sgm": sgml(sentences("news", side))
        for x in european[1:]
        for role, side in (("src", "en"), ("ref", x))
    }
    place(root, "statmt.org/wmt14/test-full.tgz", tarred(news))
    czech = {f"test/newstest2018-encs-{n}.sgm": sgml(sentences("news18", n[-2:])) for n in ("src.en", "ref.cs")}
    place(root, "data.statmt.org/wmt18/translation-task/test.tgz", tarred(czech))
    medical = {f"khresmoi-summary-test-set-2.0/khresmoi-summary-test.{s}": text("biomedical", s) for s in european}
    lindat = "lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-2122"
    place(root, f"{lindat}/khresmoi-summary-test-set-2.0.zip", zipped(medical))
    chats = f"{GITHUB}/WMT-Chat-task/data-and-baselines/18ed5ca0d04393f278bc6ee45ae0e5cd608e0c33/data/testsets"
    for language in ("de", "fr"):
        place(root, f"{chats}/test-bilingual-en-{language}.with-ref.csv", chat(language))

    captions = f"{GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
    ntrex = f"{GITHUB}/MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf/NTREX-128"
    for side in european:
        for split in ("train", "val", "test_2016_flickr"):
            place(root, f"{captions}/{split}.{side}.gz", gzip.compress(text(split, side)))
        role = "src" if side == "en" else "ref"
        place(root, f"{ntrex}/newstest2019-{role}.{THREE_LETTERS[side]}.txt", text("ntrex", side, "\r\n"))
    mafand = f"{GITHUB}/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files"
    for language in ("ha", "ig"):
        for split in ("train", "dev", "test"):
            code, pairs = THREE_LETTERS[language], zip(sentences(split, "en"), sentences(split, language), strict=True)
            records = (json.dumps({"translation": {"en": source, code: target}}) for source, target in pairs)
            place(root, f"{mafand}/en-{code}/{split}.json", as_file(records))
    return root
