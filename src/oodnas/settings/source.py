"""Where a corpus is, and how it is read."""

from __future__ import annotations

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from oodnas.settings.base import Count, Section

Hash = Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")]


def check_encoding(name: str) -> str:
    try:
        "".encode(name).decode(name)
    except (LookupError, ValueError):
        raise ValueError(f"encoding: there is no '{name}'. Use a name such as cp1252, latin-1 or utf-16.") from None
    return name


Encoding = Annotated[str, AfterValidator(check_encoding)]


class Wheel(Section):
    requirement: str
    sha256: str
    members: str  # a glob for the catalogues inside


class Source(Section):
    """Where a corpus comes from. A bare string stands for `path`."""

    path: str | None = None
    url: str | None = None
    hash: Hash | dict[str, Hash] | None = None  # of the download, or of each language's
    member: str | None = None  # of an archive. Here and in `path` and `url`, {lang} means a file for each side
    codes: dict[str, str] = Field(default_factory=dict)  # what {lang} is for a language, where that is not its code
    scores: str | None = None  # the member with a quality score for each pair
    columns: tuple[str, ...] = ()  # the header of a table that has none
    encoding: Encoding | None = None
    original_only: bool = False  # leave out pairs that were translated the other way
    distinct: bool = False  # as a test, take each pair once
    manual: str | None = None  # the page to get it from by hand; `path` is then a pattern under the cache's manual/
    note: str | None = None  # said by every run that uses it
    toy: Literal["home", "nearby", "abroad"] | None = None
    wheels: tuple[Wheel, ...] = ()
    pairs: Count | None = None  # how many to generate, or to keep of the catalogues
    max_words: Count | None = None
    unseen_in: Source | None = None  # catalogue entries whose source text occurs there are left out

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
        if self.scores and not self.member:
            raise ValueError("data: scores names a member of an archive, so the corpus needs a member too.")
        return self


Sources = Annotated[
    tuple[Source, ...],
    BeforeValidator(lambda value: value if value is None or isinstance(value, list | tuple) else [value]),
]
