"""The `data` section: which corpora a run uses, and how they are prepared."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, model_validator

from oodnas.settings.base import Count, FileName, Language, Natural, Positive, Section
from oodnas.settings.source import Encoding, Source, Sources, Weight

IN_DOMAIN = "in_domain"  # the name under which `data.test` is scored


class CleanSettings(Section):
    max_ratio: Annotated[Positive, Field(gt=1)] | None
    duplicates: bool
    copies: bool
    overlap: bool
    near_copies: bool = True


class BackTranslationSettings(Section):
    text: str | None = None
    model: str | None = None
    weight: Weight = 1.0


class DataSettings(Section):
    name: FileName
    src: Language
    tgt: Language
    train: Sources
    valid: Source | None
    test: Source | None
    tests: dict[FileName, Source]
    ood_valid: Source | None
    held_out: Count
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

    @model_validator(mode="before")
    @classmethod
    def _ood_valid_may_name_a_test(cls, tree: Any) -> Any:
        """A test that is set to null is left out, and so is an `ood_valid` that names it."""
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
