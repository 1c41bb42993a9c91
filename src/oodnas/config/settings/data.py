"""The `data`, `back_translation` and `distillation` sections: which text a run uses, and how it is prepared."""

from __future__ import annotations

import codecs
import re
from pathlib import PurePath
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from oodnas.config.settings.base import Count, FileName, Language, Natural, Positive, Section
from oodnas.errors import SettingsError

Hash = Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")]
Weight = Annotated[float, Field(ge=0.01, le=100)]

# Python lists these beside the encodings, but no file of text is saved in them.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "charmap", "undefined")

IN_DOMAIN = "in_domain"  # the name under which `data.test` is scored


def check_encoding(name: str) -> str:
    cure = "Use a name such as cp1252, latin-1 or utf-16."
    try:
        "".encode(name).decode(name)
    except (LookupError, ValueError):
        raise ValueError(f"encoding: there is no '{name[:40]}'. {cure}") from None
    if codecs.lookup(name).name in _NOT_FOR_FILES:
        raise ValueError(f"encoding: '{name[:40]}' is not an encoding of text files. {cure}")
    return name


Encoding = Annotated[str, AfterValidator(check_encoding)]


class Wheel(Section):
    requirement: Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.+!]+$")]  # pip would build a URL, and run its code
    sha256: str
    members: str  # a glob for the catalogues inside


class Source(Section):
    """Where a corpus comes from. A bare string stands for `path`."""

    path: str | None = None
    url: str | tuple[str, ...] | None = None  # several are tried in turn
    hash: Hash | dict[str, Hash] | None = None  # the download's hash, or one for each language
    member: str | None = None  # a file in an archive. Here and in `path` and `url`, {lang} means one file per side
    codes: dict[str, str] = Field(default_factory=dict)  # what {lang} is for a language, where that is not its code
    scores: str | None = None  # the member with a quality score for each pair
    columns: tuple[str, ...] = ()  # the header of a table that has none
    src_column: str | None = None  # the label or the number, from 1, of the column that holds the source language
    tgt_column: str | None = None
    encoding: Encoding | dict[str, Encoding] | None = None  # of the corpus, or of each language's file
    original_only: bool = False  # leave out pairs that were translated the other way
    distinct: bool = False  # as a test, take each pair once
    manual: str | None = None  # the page to get it from by hand; `path` is then a pattern under the cache's manual/
    weight: Weight = 1.0  # how often training samples each pair, relative to those of the other corpora
    note: str | None = None  # logged by every run that uses the corpus
    toy: Literal["home", "nearby", "abroad"] | None = None
    wheels: tuple[Wheel, ...] = ()
    pairs: Annotated[Count, Field(le=10**7)] | None = None  # how many to generate, or to keep of the catalogues
    max_words: Count | None = None
    unseen_in: Source | None = None  # catalogue entries whose source text occurs there are left out

    @property
    def locations(self) -> tuple[str, ...]:
        """The corpus's URLs, or else its path."""
        return self.url if self.url and isinstance(self.url, tuple) else (str(self.url or self.path),)

    @classmethod
    def from_argument(cls, text: str, **defaults: Any) -> Source:
        """Parse a command's argument: a path, or keys as a run takes them, such as `{path:old.tsv,encoding:cp1252}`."""
        if not re.match(r"\{\s*\w+:", text):
            return cls.parse({"path": text, **defaults})
        spaced = re.sub(r"""("[^"]*"|'[^']*')|([{,]\s*[\w@-]+):""", lambda key: key[1] or f"{key[2]}: ", text)
        try:
            return cls.parse({**defaults, **yaml.load(spaced, yaml.BaseLoader)})
        except (yaml.YAMLError, TypeError):
            raise SettingsError(f"{text} should be a path, or like {{path:old.tsv,encoding:cp1252}}.") from None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _has_one_origin(self) -> Source:
        if sum(map(bool, (self.path, self.url, self.toy, self.wheels))) != 1:
            raise ValueError("data: every corpus needs exactly one of path, url, toy and wheels.")
        if self.manual and (not self.path or PurePath(self.path).is_absolute()):
            raise ValueError("data: a manual corpus needs a relative path, which is looked for in the cache.")
        if bool(self.src_column) != bool(self.tgt_column):
            raise ValueError("Name both columns: src_column and tgt_column, or --src-column and --tgt-column.")
        if self.scores and not self.member:
            raise ValueError("data: scores names a member of an archive, so the corpus needs a member too.")
        return self


Sources = Annotated[
    tuple[Source, ...],
    BeforeValidator(lambda value: value if value is None or isinstance(value, list | tuple) else [value]),
]


class CleanSettings(Section):
    max_ratio: Annotated[Positive, Field(gt=1)] | None
    duplicates: bool
    copies: bool
    overlap: bool
    near_copies: bool = True
    references: bool = False
    mined: bool = False


class BackTranslationSettings(Section):
    text: str | None = None
    model: str | None = None
    weight: Weight = 1.0


class DistillationSettings(Section):
    teacher: str | None = None
    text: str | None = None
    weight: Weight = 1.0

    @model_validator(mode="after")
    def _has_both(self) -> DistillationSettings:
        if bool(self.teacher) != bool(self.text):
            raise ValueError("distillation: it needs both distillation.teacher=MODEL and distillation.text=FILE.")
        return self


class DataSettings(Section):
    name: FileName
    src: Language
    tgt: Language
    train: Sources
    valid: Source | None
    test: Source | None
    tests: dict[FileName, Source]
    ood_valid: Source | None
    held_out: Natural
    held_out_from: Literal["first", "all"] = "first"
    pseudo_ood: bool
    max_pairs: Count | None
    subset_seed: Natural
    encoding: Encoding | None
    check_hashes: bool
    check_languages: bool = True
    clean: CleanSettings
    vocab_size: Annotated[Count, Field(ge=300, le=1_000_000)]
    max_tokens: Annotated[Count, Field(ge=8, le=10**9)]
    moses: bool
    vocabulary: str | None = None
    dictionary: Source | None = None
    domain_text: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _ood_valid_may_name_a_test(cls, tree: Any) -> Any:
        """Resolve an `ood_valid` that names a test. A null test is dropped, and so is an `ood_valid` that names it."""
        if not isinstance(tree, dict) or not isinstance(tests := tree.get("tests"), dict):
            return tree
        named = tree.get("ood_valid")
        corpus = tests.get(named, named) if isinstance(named, str) else named
        return tree | {"ood_valid": corpus, "tests": {name: test for name, test in tests.items() if test is not None}}

    def with_pseudo_ood(self) -> DataSettings:
        return self.model_copy(update={"pseudo_ood": True})

    @model_validator(mode="after")
    def _is_consistent(self) -> DataSettings:
        if not self.train:
            raise ValueError("data.train: name at least one corpus.")
        if self.src == self.tgt:
            raise ValueError(f"data.src and data.tgt are both '{self.src}'. Give each side its own code.")
        sources = (*self.train, self.valid, self.test, self.ood_valid, *self.tests.values())
        if any(source.wheels for source in sources if source) and (self.src, self.tgt) != ("en", "de"):
            raise ValueError("data.src, data.tgt: the demo is English to German. For your own text, add data=files.")
        if any(source.weight != 1 for source in sources[len(self.train) :] if source):
            raise ValueError("data: only the corpora of data.train have a weight. Remove it from the others.")
        if IN_DOMAIN in self.tests:
            raise ValueError(f"data.tests.{IN_DOMAIN}: that name is taken. Give this corpus as data.test.")
        return self
