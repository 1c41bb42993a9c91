"""Translating the texts of concurrent requests together, on one thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from oodnas.documents.server.limits import MAX_WAITING_CHARACTERS, MAX_WAITING_TEXTS, Refusal
from oodnas.documents.server.models import Served
from oodnas.translation.doubts import Translation

_BATCH_CHARACTERS = 8000  # about the most that a waiting request has to wait for
_GATHERING_SECONDS = 0.05  # the longest wait for the last batch's clients to come back
_LULL_SECONDS = 0.008  # without a new request, after which the others are not waited for


@dataclass(eq=False)
class _Job:
    model: Served
    count: int  # of translations for each text
    texts: list[str]
    characters: int
    answer: "asyncio.Future[list[list[Translation]]]"


class Batcher:
    """Use it from the event loop only. `work` must be running as a task."""

    def __init__(self) -> None:
        self._waiting: list[_Job] = []
        self._arrival = asyncio.Event()

    async def translate(self, model: Served, texts: list[str], count: int = 1) -> list[list[Translation]]:
        """Refuse at once if the queue is full."""
        waiting_texts = len(texts) + sum(len(job.texts) for job in self._waiting)
        characters = sum(map(len, texts)) + sum(job.characters for job in self._waiting)
        if waiting_texts > MAX_WAITING_TEXTS or characters > MAX_WAITING_CHARACTERS:
            raise Refusal("The server is busy. Try again in a moment.", 429)
        return await self._queued(model, texts, count)

    async def translate_in_turns(
        self, model: Served, texts: list[str], on_progress: Callable[[float], None]
    ) -> list[Translation]:
        """Translate a document's texts a batch at a time, so that other requests get their turns in between."""
        translations: list[Translation] = []
        most = _BATCH_CHARACTERS // 8  # small at first, so that little is wasted on a client that soon leaves
        while (start := len(translations)) < len(texts):
            on_progress(start / len(texts))
            end, characters = start, 0
            while end < len(texts) and characters < most:
                end, characters = end + 1, characters + len(texts[end]) + 20  # a short text has its cost too
            translations += [best[0] for best in await self._queued(model, texts[start:end], 1)]
            most = min(2 * most, _BATCH_CHARACTERS)
        return translations

    async def work(self) -> None:
        expected = 1
        with ThreadPoolExecutor(1) as thread:
            while True:
                await self._gather(expected)
                if jobs := self._next_batch():
                    await self._answer(jobs, thread)
                expected = len(jobs) + len(self._waiting)

    async def _queued(self, model: Served, texts: list[str], count: int) -> list[list[Translation]]:
        job = _Job(model, count, texts, sum(map(len, texts)), asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._arrival.set()
        return await job.answer

    async def _gather(self, expected: int) -> None:
        """Wait for a job. Clients that were just answered often ask again, and one large batch is faster than two."""
        while not self._waiting:
            self._arrival.clear()
            await self._arrival.wait()
        deadline = asyncio.get_running_loop().time() + _GATHERING_SECONDS
        with suppress(asyncio.TimeoutError):
            while len(self._waiting) < expected and asyncio.get_running_loop().time() < deadline:
                self._arrival.clear()
                await asyncio.wait_for(self._arrival.wait(), _LULL_SECONDS)

    def _next_batch(self) -> list[_Job]:
        """Take the oldest job whose client still waits, and those after it that can share its batch."""
        wanted, jobs, characters = [job for job in self._waiting if not job.answer.cancelled()], [], 0
        for job in wanted:
            if job.model is wanted[0].model and job.count == wanted[0].count and characters < _BATCH_CHARACTERS:
                jobs.append(job)
                characters += job.characters
        self._waiting = [job for job in wanted if job not in jobs]
        return jobs

    async def _answer(self, jobs: list[_Job], thread: ThreadPoolExecutor) -> None:
        texts = [text for job in jobs for text in job.texts]
        try:
            found = await asyncio.wrap_future(thread.submit(jobs[0].model.translate, texts, jobs[0].count))
        except Exception as error:
            for job in jobs:  # one request's fault must not fail the others
                if len(jobs) > 1:
                    await self._answer([job], thread)
                elif not job.answer.done():
                    job.answer.set_exception(error)
            return
        for job in jobs:
            own, found = found[: len(job.texts)], found[len(job.texts) :]
            if not job.answer.done():  # or else its request was cancelled
                job.answer.set_result(own)
