"""The routes. All but the page and `/models` are LibreTranslate's, so that its clients work unchanged."""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl, quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from oodnas.documents import FORMATS
from oodnas.documents.server import limits
from oodnas.documents.server.batching import Batcher
from oodnas.documents.server.files import Downloads, safe_name, translate_file, untranslated
from oodnas.documents.server.guard import Guard
from oodnas.documents.server.limits import Refusal
from oodnas.documents.server.models import Models
from oodnas.errors import OodnasError, explain
from oodnas.translation.translator import Options

Parsed = TypeVar("Parsed", bound=BaseModel)
Text = Annotated[str, Field(max_length=limits.MAX_CHARACTERS)]
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}


class _Pair(BaseModel):
    source: Annotated[str, Field(max_length=60)]
    target: Annotated[str, Field(max_length=60)]


class _Translating(_Pair):
    q: Annotated[list[Text], Field(max_length=limits.MAX_TEXTS)]
    format: Literal["text", "html"] = "text"
    alternatives: Annotated[int, Field(ge=0, le=limits.MAX_ALTERNATIVES)] = 0


class _Detecting(BaseModel):
    q: Text


class Service:
    def __init__(self, models: Models, api_key: str | None, options: Options) -> None:
        self.models, self.api_key = models, api_key
        self.batcher, self.downloads = Batcher(options), Downloads()
        self._under_way: Counter[str] = Counter()  # documents, by kind

    async def translate(self, request: Request) -> Response:
        fields = await self._fields(request)
        is_list = isinstance(fields.get("q"), list)
        asked = _parse(_Translating, fields if is_list or "q" not in fields else fields | {"q": [fields["q"]]})
        if sum(map(len, asked.q)) > limits.MAX_CHARACTERS:
            raise Refusal(f"q: the texts have over {limits.MAX_CHARACTERS:,} characters together. Send them in parts.")
        model = self.models.find(asked.source, asked.target, " ".join(asked.q))
        pages = []
        if asked.format == "html":
            async with self._taking_a_turn("html", limits.MAX_PAGES_AT_ONCE):
                translate = partial(translate_file, self.batcher, model.translator, "q", may_be_empty=True)
                pages = [await translate(_as_page(text), "html") for text in asked.q]
            ranked = [[page.decode("utf-8-sig")] for page in pages]
        else:
            found = await self.batcher.translate(model.translator, asked.q, asked.alternatives + 1)
            ranked = [[one.text for one in best] for best in found]
        answer: dict[str, list[Any]] = {"translatedText": [texts[0] for texts in ranked]}
        if any(page.untranslated for page in pages):
            answer["untranslated"] = list(map(untranslated, pages))
        if asked.alternatives:
            answer["alternatives"] = [texts[1:] for texts in ranked]
        if asked.source == "auto":
            answer["detectedLanguage"] = [self.models.detect(text, [model])[0] for text in asked.q]
        return JSONResponse(answer if is_list else {key: values[0] for key, values in answer.items()})

    async def translate_file(self, request: Request) -> Response:
        async with self._taking_a_turn("file", limits.MAX_FILES_AT_ONCE):
            fields = await self._fields(request)
            if not isinstance(fields.get("file"), tuple):
                raise Refusal("file: send the document as multipart/form-data, in a field named file.")
            asked, (name, content) = _parse(_Pair, fields), fields["file"]
            if len(content) > limits.MAX_FILE:
                raise Refusal(f"{name} is over {limits.MAX_FILE:,} bytes. Split it, or use oodnas translate.")
            model = self.models.find(asked.source, asked.target, content[:8192].decode(errors="ignore"))
            format_name = str(fields.get("format") or "") or None
            translated = await translate_file(self.batcher, model.translator, name, content, format_name)
        token = self.downloads.add(name, model.about["target"]["code"], translated)
        asyncio.get_running_loop().call_later(limits.KEPT_SECONDS + 1, self.downloads.forget_old)
        url = f"{request.base_url}download_file/{token}"
        return JSONResponse(
            {"translatedFileUrl": url, "untranslated": untranslated(translated), "warning": translated.warning}
        )

    async def download_file(self, request: Request) -> Response:
        file = self.downloads.get(request.path_params["token"])
        attachment = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(file.name)}"}
        return Response(file.content, headers=attachment, media_type="application/octet-stream")

    async def detect(self, request: Request) -> Response:
        return JSONResponse(self.models.detect(_parse(_Detecting, await self._fields(request)).q))

    async def languages(self, request: Request) -> Response:
        return JSONResponse(self.models.languages())

    async def describe(self, request: Request) -> Response:
        await self._fields(request)
        suffixes = [suffix for _, own in FORMATS.values() for suffix in own]
        most = {"characters": limits.MAX_CHARACTERS, "file": limits.MAX_FILE}
        return JSONResponse({"models": [one.about for one in self.models.models], "suffixes": suffixes, "limits": most})

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    @asynccontextmanager
    async def running(self, app: FastAPI) -> AsyncIterator[None]:
        threads = ThreadPoolExecutor(limits.MAX_FILES_AT_ONCE + limits.MAX_PAGES_AT_ONCE)  # one for each document
        asyncio.get_running_loop().set_default_executor(threads)
        worker = asyncio.create_task(self.batcher.work())
        yield
        worker.cancel()

    @asynccontextmanager
    async def _taking_a_turn(self, kind: str, most: int) -> AsyncIterator[None]:
        if self._under_way[kind] >= most:
            raise Refusal("The server is busy with other documents. Try again in a moment.", 429)
        self._under_way[kind] += 1
        try:
            yield
        finally:
            self._under_way[kind] -= 1

    async def _fields(self, request: Request) -> dict[str, Any]:
        """Return the fields of the query and the body, once the API key among them has been checked."""
        fields = _form(request.scope["query_string"]) | await _body(request)
        given = str(fields.get("api_key") or "").encode(errors="replace")
        if self.api_key and not secrets.compare_digest(given, self.api_key.encode()):
            raise Refusal(
                "The API key is wrong." if given else "This server needs an API key. Send it as api_key.", 403
            )
        return fields


def create_app(models: Models, api_key: str | None, options: Options) -> FastAPI:
    service = Service(models, api_key, options)
    app = FastAPI(lifespan=service.running, openapi_url=None)  # its own documentation page loads scripts from elsewhere
    for path, endpoint, methods in (
        ("/translate", service.translate, ["POST"]),
        ("/translate_file", service.translate_file, ["POST"]),
        ("/download_file/{token}", service.download_file, ["GET"]),
        ("/detect", service.detect, ["POST"]),
        ("/languages", service.languages, ["GET", "POST"]),
        ("/models", service.describe, ["GET", "POST"]),
        ("/health", service.health, ["GET"]),
        *((path, _static(*file), ["GET"]) for path, file in _PAGE.items()),
    ):
        app.add_route(path, endpoint, methods)
    for kind in (Refusal, OodnasError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_answer)
    app.add_middleware(Guard, has_key=bool(api_key))
    return app


def _static(name: str, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    content = (files("oodnas.documents.server") / "page" / name).read_bytes()

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=media_type)

    return endpoint


async def _error_answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, Refusal | OodnasError):
        message = str(error).encode(errors="replace").decode()
        return JSONResponse({"error": message}, getattr(error, "status", 400))
    return JSONResponse({"error": explain(error) or "The server failed. Its log has the cause."}, 500)


async def _body(request: Request) -> dict[str, Any]:
    """An uploaded file comes as its name and its content."""
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/"):
        async with request.form(max_files=1, max_fields=20) as form:
            return {
                key: (safe_name(value.filename), await value.read()) if isinstance(value, UploadFile) else value
                for key, value in form.items()
            }
    body = await request.body()
    if "json" not in kind and not body.lstrip().startswith(b"{"):  # curl -d calls JSON a form
        return _form(body)
    try:
        fields = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The body is not valid JSON: {str(error)[:200]}") from error
    if not isinstance(fields, dict):
        raise Refusal('The body must be a JSON object, such as {"q": "Hello", "source": "en", "target": "de"}.')
    return {key: value for key, value in fields.items() if value is not None}


def _form(encoded: bytes) -> dict[str, Any]:
    """A repeated `q` is a list."""
    try:
        pairs = parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")
    except ValueError as error:
        raise Refusal("The form or the query is not in UTF-8. Encode it so.") from error
    texts = [value for key, value in pairs if key == "q"]
    return dict(pairs) | ({"q": texts} if len(texts) > 1 else {})


def _parse(kind: type[Parsed], fields: dict[str, Any]) -> Parsed:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"{fault['loc'][0]}: {fault['msg']}.") from None


def _as_page(text: str) -> bytes:
    """The byte order mark outranks any other encoding that the page declares."""
    return text.encode("utf-8-sig")
