"""Reading a request's fields from its query, JSON, form or upload, and checking them."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.requests import Request

from oodnas.documents.server.limits import MAX_ALTERNATIVES, MAX_CHARACTERS, MAX_TEXTS, Refusal

Fields = dict[str, Any]
Parsed = TypeVar("Parsed", bound=BaseModel)
Text = Annotated[str, Field(max_length=MAX_CHARACTERS)]


class Pair(BaseModel):
    source: Annotated[str, Field(max_length=60)]
    target: Annotated[str, Field(max_length=60)]


class Texts(BaseModel):
    q: Annotated[list[Text], Field(max_length=MAX_TEXTS), BeforeValidator(lambda q: q if isinstance(q, list) else [q])]


class Translating(Pair, Texts):
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Field(ge=0, le=MAX_ALTERNATIVES)] = 0


class Suggesting(Pair):
    q: Text
    s: Text


def parse(kind: type[Parsed], fields: Fields) -> Parsed:
    try:
        asked = kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"{fault['loc'][0]}: {fault['msg']}.") from None
    if isinstance(asked, Texts) and sum(map(len, asked.q)) > MAX_CHARACTERS:
        raise Refusal(f"q: the texts have over {MAX_CHARACTERS:,} characters together. Send them in parts.")
    return asked


async def read_fields(request: Request, api_key: str | None) -> Fields:
    """Return the fields, and the server's `base_url`, if the key among them is right. Only `q` counts when empty."""
    fields = _form(request.scope["query_string"]) | await _body(request)
    given = str(fields.get("api_key") or "").encode(errors="replace")
    if api_key and not secrets.compare_digest(given, api_key.encode()):
        raise Refusal("The API key is wrong." if given else "This server needs an API key. Send it as api_key.", 403)
    stated = {key: value for key, value in fields.items() if value is not None and (value != "" or key == "q")}
    return stated | {"base_url": request.base_url}


async def _body(request: Request) -> Fields:
    """An uploaded file comes as its name and its content."""
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/"):
        async with request.form(max_files=1, max_fields=MAX_TEXTS + 20) as form:
            items = [
                (key, (_safe_name(value.filename), await value.read()) if isinstance(value, UploadFile) else value)
                for key, value in form.multi_items()
            ]
        return _gathered(items)
    body = await request.body()
    if "json" not in kind and not body.lstrip().startswith(b"{"):  # curl -d calls JSON a form
        return _form(body)
    try:
        fields = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The body is not valid JSON: {str(error)[:200]}") from error
    if not isinstance(fields, dict):
        raise Refusal('The body must be a JSON object, such as {"q": "Hello", "source": "en", "target": "de"}.')
    return fields


def _form(encoded: bytes) -> Fields:
    try:
        return _gathered(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict"))
    except ValueError as error:
        raise Refusal("The form or the query is not in UTF-8. Encode it so.") from error


def _gathered(items: Sequence[tuple[str, Any]]) -> Fields:
    """A repeated `q` is a list."""
    texts = [value for key, value in items if key == "q"]
    return dict(items) | ({"q": texts} if len(texts) > 1 else {})


def _safe_name(name: str | None) -> str:
    return re.sub(r"[\0-\x1f\x7f\ud800-\udfff]", "", re.split(r"[/\\]", name or "")[-1])[-100:] or "document.txt"
