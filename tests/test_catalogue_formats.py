"""A translated catalogue keeps every other line, and passes msgfmt whatever the model writes."""

import random
import re
from itertools import pairwise

import polib
import pytest

from oodnas.corpora.formats.gettext import PluralForms
from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import read_document, translate_document
from oodnas.translation.text.spans import find_spans
from tests.test_translating_files import assert_compiles

HEADER = 'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
MESSAGES = {
    "c": ["Read %Zu of %lu items", "Pad %2$*1$d now", "Got %'d and %<PRIu64> bytes", "Done 50%% of %s", "%m: use %%s"],
    "python": ["Hi %(name)s and %(n)05.1f", "Has %d of %r"],
    "python-brace": ["Has {n:>{width}} of {{all}} {name}"],
    "boost": ["A man holds %1% balls and %2% hats", "Col %|1$+5| here"],
    "gcc-internal": ["cannot use %qD with %<-fpic%> at %s"],
    "object-pascal": ["A man holds %0:s balls and %1:d hats"],
    "scheme": ["The ~a sits with ~d dog~:p~%"],
    "lisp": ["The ~A is ~:[in~;out~] with ~D dog~:P"],
    "java": ["It''s {0} with {1,number,integer} and {2,choice,0#no|1#one}"],
    "java-printf": ["Has %,d of %1$s"],
    "csharp": ["Has {0,5:N2} of {{x}} {1}"],
    "qt": ["Has %1 of %L2 now"],
    "sh": ["The $USER is in ${HOME} now"],
    "perl-brace": ["The {user} is here"],
    "ruby": ["The %{name} has %<count>d dogs"],
    "smalltalk": ["Has %1 of %2"],
}


def filled(tmp_path, content, translate, language="de"):
    (tmp_path / "in.po").write_text(content)
    catalogue = read_document(InputFile(tmp_path / "in.po"), "po", ("en", language))
    text = translate_document(catalogue, lambda texts: list(map(translate, texts)), may_be_empty=True).decode()
    (tmp_path / "out.po").write_text(text)
    return text


def every_format():
    """Each message alone, and as the plural of a singular that has no directive, or only its first."""
    entries = []
    for name, messages in MESSAGES.items():
        for message in messages:
            entries.append(f'#, {name}-format\nmsgctxt "{name}"\nmsgid "{message}"\nmsgstr ""\n')
            plural = f'msgid "One thing"\nmsgid_plural "{message}"\nmsgstr[0] ""\nmsgstr[1] ""\n'
            entries.append(f'#, {name}-format\nmsgctxt "{len(entries)}"\n{plural}')
    return "\n".join([HEADER, *entries])


def keeping_spans(text):
    """As a model does: it rewrites every word, and keeps what the text handling protects."""
    ends = [0, *(edge for span in find_spans(text) for edge in (span.start, span.end)), len(text)]
    parts = (text[start:end] for start, end in pairwise(ends))
    return "".join(part if place % 2 else re.sub(r"[A-Za-z]+", "wort", part) for place, part in enumerate(parts))


def test_every_format_is_translated_and_compiles(tmp_path):
    catalogue = polib.pofile(filled(tmp_path, every_format(), keeping_spans))
    assert [entry.msgid for entry in catalogue if not entry.fuzzy] == []
    assert_compiles(tmp_path / "out.po")


@pytest.mark.parametrize("seed", range(20))
def test_it_compiles_whatever_is_lost_moved_or_added(tmp_path, seed):
    rng, junk = random.Random(seed), ["%", "%d", "%s", "~", "{", "}", "{0}", "'", "$", "$X", "%1", "7", "%%", "\n", "s"]

    def garbled(text):
        words = text.split(" ")
        place = rng.randrange(len(words))
        words[place] = rng.choice(["", words[place] + rng.choice(junk), rng.choice(junk) + words[place], words[place]])
        return " ".join(words if rng.random() < 0.7 else rng.sample(words, len(words)))

    assert 5 < filled(tmp_path, every_format(), garbled).count("fuzzy") < 46
    assert_compiles(tmp_path / "out.po")


def test_only_the_new_translations_and_their_flags_change(tmp_path):
    before = """# Title
#, fuzzy
msgid ""
msgstr ""
"Language: de\\n"
"X-Note: one\\n"
"X-Note: two\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"
"Content-Type: text/plain; charset=UTF-8\\n"

# ---- A loose comment ----

#. An extracted comment, which is on one line and is a good deal longer than eighty characters.
#: my file.c:1
FLAG#| msgid "Opens"
msgid "Open"
msgstr "NEW"

#. Of the obsolete entry
#: old.c:1
#, fuzzy
#~| msgid "Older"
#~ msgid "Gone"
#~ msgstr "Weg"

FLAGmsgid "Close"
msgstr "NEW"

# A last note
"""
    after = filled(tmp_path, before.replace("FLAG", "").replace("NEW", ""), lambda _: "NEW")
    assert after == before.replace("FLAG", "#, fuzzy\n")


@pytest.mark.parametrize(("language", "rule"), [("fr", "n > 1"), ("es", "n != 1"), ("ru", "n != 1")])
def test_a_human_plural_stays_the_plural_where_the_catalogue_states_no_forms(tmp_path, language, rule):
    entry = 'msgid "A dog"\nmsgid_plural "Dogs"\nmsgstr[0] "one"\nmsgstr[1] "several"\n'
    catalogue = polib.pofile(
        filled(tmp_path, f"{HEADER.replace(': de', f': {language}')}\n{entry}", str.upper, language)
    )
    assert (catalogue[0].msgstr_plural, catalogue[0].fuzzy) == ({0: "one", 1: "several"}, False)
    assert catalogue.metadata["Plural-Forms"] == f"nplurals=2; plural=({rule});"


@pytest.mark.parametrize(
    ("language", "forms"), [("ru", ["one", "few", ""]), ("ar", ["one", ""]), ("de", ["one", "b", ""])]
)
def test_a_half_translated_plural_keeps_its_singular_and_compiles(tmp_path, language, forms):
    entry = 'msgid "A dog"\nmsgid_plural "Dogs"\n' + "".join(f'msgstr[{n}] "{text}"\n' for n, text in enumerate(forms))
    catalogue = polib.pofile(
        filled(tmp_path, f"{HEADER.replace(': de', f': {language}')}\n{entry}", str.upper, language)
    )
    assert catalogue[0].msgstr_plural[PluralForms.parse(catalogue.metadata["Plural-Forms"]).singular] == "one"
    assert_compiles(tmp_path / "out.po")


def test_the_fuzzy_flag_goes_where_msgfmt_reads_it(tmp_path):
    entry = '#, no-wrap\n#, c-format\nmsgid "Open"\nmsgstr ""\n'
    assert "#, no-wrap\n#, fuzzy, c-format\n" in filled(tmp_path, f"{HEADER}\n{entry}", str.upper)
