"""`Section`, the base class of all settings, with its field types and its error messages."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from oodnas.errors import SettingsError, suggest

Count = Annotated[int, Field(gt=0, le=10**15, strict=True)]
Natural = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Rate = Annotated[float, Field(ge=0, lt=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Language = Annotated[str, Field(pattern=r"^[\w@-]+$")]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

_INTERNAL = ("command", "own_presets", "automatic")  # fields that no user sets
AnySection = TypeVar("AnySection", bound="Section")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls: type[AnySection], tree: Any) -> AnySection:
        """Build the section from plain data, naming every key that is wrong."""
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            raise SettingsError("\n".join(dict.fromkeys(_explain(cls, fault) for fault in error.errors()))) from None


def _explain(section: Any, fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "value_error":  # one of our own checks, which name their keys
        return str(fault["ctx"]["error"])
    if fault["type"] == "extra_forbidden":
        for name in fault["loc"][:-1]:
            section = getattr(section, "model_fields", {}).get(name)
            section = section and section.annotation
        known = [name for name in getattr(section, "model_fields", ()) if name not in _INTERNAL]
        return f"{key}: there is no such setting. {suggest(str(fault['loc'][-1]), known) if known else ''}".strip()
    if isinstance(fault["input"], bool) and fault["type"] in ("string_type", "literal_error"):
        word = "yes" if fault["input"] else "no"
        return f"{key}: YAML reads a bare yes, no, on or off as true or false. Put it in quotes, as in '{word}'."
    if fault["type"] == "missing" or fault["input"] is None:
        return f"{key}: a value is needed. Add {key}=... to the command."
    return f"{key}: {fault['msg'].replace('Input should', 'should')}, not {fault['input']!r}."
