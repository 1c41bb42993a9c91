"""The routes. Those in docs/serving.md are LibreTranslate's, so that its clients work unchanged."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from oodnas.documents import FORMATS
from oodnas.documents.server import limits
from oodnas.documents.server.batching import Batcher
from oodnas.documents.server.fields import Fields, Pair, Suggesting, Texts, Translating, parse, read_fields
from oodnas.documents.server.files import Downloads, translate_file, translated_name, untranslated
from oodnas.documents.server.guard import Guard
from oodnas.documents.server.limits import Refusal
from oodnas.documents.server.models import Models, detect
from oodnas.documents.server.suggestions import Suggestions
from oodnas.errors import OodnasError, explain

Endpoint = Callable[[Request], Awaitable[Response]]
Answering = Callable[[Fields], Coroutine[None, None, Any]]

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class Service:
    """A method that takes `fields` is called once the API key has been checked, and returns the answer's JSON."""

    def __init__(self, models: Models, has_key: bool, suggestions: Suggestions | None) -> None:
        self.models, self.suggestions = models, suggestions
        self.batcher, self.downloads = Batcher(), Downloads()
        self._under_way: Counter[str] = Counter()  # documents, by kind
        self._shares: dict[str, float] = {}  # how much of each file is translated, by the job that its client named
        self.settings = {
            "apiKeys": has_key,
            "keyRequired": has_key,
            "charLimit": limits.MAX_CHARACTERS,
            "frontendTimeout": 300,  # milliseconds after the last key
            "suggestions": bool(suggestions),
            "filesTranslation": True,
            "supportedFilesFormat": [suffix for _, suffixes in FORMATS.values() for suffix in suffixes],
            "language": {side: models.models[0].about[side] for side in ("source", "target")},
        }

    async def translate(self, fields: Fields) -> dict[str, Any]:
        asked = parse(Translating, fields)
        model = self.models.find(asked.source, asked.target, " ".join(asked.q))
        answer: dict[str, list[Any]]
        if asked.format == "html":
            with self._taking_a_turn("html", limits.MAX_PAGES_AT_ONCE):
                contents = (text.encode("utf-8-sig") for text in asked.q)  # the mark outranks a declared encoding
                pages = [await translate_file(self.batcher, model, "q", q, "html", may_be_empty=True) for q in contents]
            ranked = [[page.decode("utf-8-sig")] for page in pages]
            answer = {"untranslated": list(map(untranslated, pages))} if any(p.untranslated for p in pages) else {}
        else:
            found = await self.batcher.translate(model, asked.q, asked.alternatives + 1)
            ranked = [[one.text for one in best] for best in found]
            doubts = [[doubt._asdict() for doubt in best[0].doubts] for best in found]
            answer = {"confidence": [best[0].confidence for best in found], "doubts": doubts}
        answer["translatedText"] = [texts[0] for texts in ranked]
        if asked.alternatives:
            answer["alternatives"] = [texts[1:] for texts in ranked]
        if asked.source == "auto":
            answer["detectedLanguage"] = [detect(text, model.codes[:1])[0] for text in asked.q]
        return answer if isinstance(fields["q"], list) else {key: values[0] for key, values in answer.items()}

    async def translate_file(self, fields: Fields) -> dict[str, Any]:
        if not isinstance(fields.get("file"), tuple):
            raise Refusal("file: send the document as multipart/form-data, in a field named file.")
        asked, (name, content), job = parse(Pair, fields), fields["file"], str(fields.get("job"))
        if len(content) > limits.MAX_FILE:
            raise Refusal(f"{name} is over {limits.MAX_FILE:,} bytes. Split it.")
        model = self.models.find(asked.source, asked.target, content[:8192].decode(errors="ignore"))
        with self._taking_a_turn("file", limits.MAX_FILES_AT_ONCE):
            try:
                translated = await translate_file(
                    self.batcher,
                    model,
                    name,
                    content,
                    str(fields.get("format", "")),
                    on_progress=lambda share: self._shares.update({job: share}),
                )
            finally:
                self._shares.pop(job, None)
        token = self.downloads.add(translated_name(name, *model.codes), translated)
        asyncio.get_running_loop().call_later(limits.KEPT_SECONDS + 1, self.downloads.forget_old)
        url = f"{fields['base_url']}download_file/{token}"
        return {"translatedFileUrl": url, "untranslated": untranslated(translated), "warning": translated.warning}

    async def detect(self, fields: Fields) -> list[dict[str, Any]]:
        return detect(" ".join(parse(Texts, fields).q), list(self.models.names))

    async def suggest(self, fields: Fields) -> dict[str, bool]:
        if not self.suggestions:
            raise Refusal("This server takes no suggestions. It must be started with --suggestions FILE.", 403)
        asked = parse(Suggesting, fields)
        self.suggestions.add(self.models.find(asked.source, asked.target, asked.q).codes, asked.q, asked.s)
        return {"success": True}

    async def describe(self, fields: Fields) -> dict[str, Any]:
        return self.settings | {"models": [one.about for one in self.models.models], "fileLimit": limits.MAX_FILE}

    async def sentences(self, fields: Fields) -> list[str]:
        asked = parse(Translating, fields)
        return await asyncio.to_thread(self.models.find(asked.source, asked.target).sentences, "".join(asked.q))

    async def progress(self, fields: Fields) -> float | None:
        return self._shares.get(str(fields.get("job")))

    async def download_file(self, request: Request) -> Response:
        file = self.downloads.get(request.path_params["token"])
        attachment = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(file.name)}"}
        return Response(file.content, headers=attachment, media_type="application/octet-stream")

    @asynccontextmanager
    async def running(self, app: Starlette) -> AsyncIterator[None]:
        worker = asyncio.create_task(self.batcher.work())
        yield
        worker.cancel()

    @contextmanager
    def _taking_a_turn(self, kind: str, most: int) -> Iterator[None]:
        if self._under_way[kind] >= most:
            raise Refusal("The server is busy with other documents. Try again in a moment.", 429)
        self._under_way[kind] += 1
        try:
            yield
        finally:
            self._under_way[kind] -= 1


def create_app(models: Models, api_key: str | None = None, suggestions: Suggestions | None = None) -> Starlette:
    service = Service(models, bool(api_key), suggestions)
    app = Starlette(lifespan=service.running)
    for path, endpoint, methods in (
        ("/translate", _keyed(service.translate, api_key), ["POST"]),
        ("/translate_file", _keyed(service.translate_file, api_key), ["POST"]),
        ("/detect", _keyed(service.detect, api_key), ["POST"]),
        ("/suggest", _keyed(service.suggest, api_key), ["POST"]),
        ("/download_file/{token}", service.download_file, ["GET"]),
        ("/languages", _constant(json.dumps(models.languages())), ["GET", "POST"]),
        ("/frontend/settings", _constant(json.dumps(service.settings)), ["GET"]),
        ("/health", _constant('{"status": "ok"}'), ["GET"]),
        # The others are the page's.
        ("/models", _keyed(service.describe, api_key), ["GET", "POST"]),
        ("/sentences", _keyed(service.sentences, api_key), ["POST"]),
        ("/progress", _keyed(service.progress, api_key), ["POST"]),
    ):
        app.add_route(path, endpoint, methods)
    for file in (files("oodnas.documents.server") / "page").iterdir():
        endpoint = _constant(file.read_text("utf-8"), _MEDIA_TYPES[file.name.rpartition(".")[2]])
        app.add_route("/" + file.name.removesuffix("index.html"), endpoint)
    for kind in (Refusal, OodnasError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_answer)
    app.add_middleware(Guard, has_key=bool(api_key))
    if api_key:
        app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    return app


def _keyed(answer: Answering, api_key: str | None) -> Endpoint:
    """Return an endpoint that checks the key before any work is done, and stops the work if the client leaves."""

    async def endpoint(request: Request) -> Response:
        work = asyncio.create_task(answer(await read_fields(request, api_key)))
        leaving = asyncio.ensure_future(request.receive())  # the body has been read, so only a disconnection can come
        done, pending = await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        if work not in done:
            raise ClientDisconnect
        return JSONResponse(work.result())

    return endpoint


def _constant(content: str, media_type: str = "application/json") -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=media_type)

    return endpoint


async def _error_answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, Refusal | OodnasError | ClientDisconnect):
        message = str(error).encode(errors="replace").decode()
        return JSONResponse({"error": message}, getattr(error, "status", 400))
    return JSONResponse({"error": explain(error) or "The server failed. Its log has the cause."}, 500)
