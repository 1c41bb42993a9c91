"""What every section of the settings is built from."""

from __future__ import annotations

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from oodnas.errors import SettingsError

Count = Annotated[int, Field(gt=0, strict=True)]
Natural = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Rate = Annotated[float, Field(ge=0, lt=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Language = Annotated[str, Field(pattern=r"^[\w@-]+$")]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

AnySection = TypeVar("AnySection", bound="Section")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls: type[AnySection], tree: Any) -> AnySection:
        """Build the section from plain data, naming every key that is wrong."""
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            raise SettingsError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def _explain(fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "value_error":  # one of our own checks, which name their keys
        return str(fault["ctx"]["error"])
    if fault["type"] == "extra_forbidden":
        return f"{key}: there is no such setting."
    if fault["type"] == "missing" or fault["input"] is None:
        return f"{key}: a value is needed. Add {key}=... to the command."
    return f"{key}: {fault['msg'].replace('Input should', 'should')}, not {fault['input']!r}."
