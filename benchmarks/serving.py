"""`python -m benchmarks.serving MODEL TEXT`: concurrent clients on the loopback, beside `oodnas translate`.

With `--faults`, four uploads stall and others are abandoned, while one client keeps sending a small file.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import psutil

OODNAS = [sys.executable, "-m", "oodnas"]


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[int, psutil.Process]]:
    """Start a server on a free port of the loopback, and yield that port."""
    command = [*OODNAS, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = server.stderr.readline()
            found = re.search(r":(\d+)/", announced)
            assert found, announced + server.stderr.read()
            yield int(found[1]), psutil.Process(server.pid)
        finally:
            server.terminate()


def command_rate(model: str, lines: list[str]) -> tuple[list[str], float]:
    """Return the command's translations, and its lines a second without the time that it takes to start."""

    def run(text: list[str]) -> tuple[list[str], float]:
        started = time.perf_counter()
        output = subprocess.check_output([*OODNAS, "translate", model], input="\n".join(text) + "\n", text=True)
        return output.splitlines(), time.perf_counter() - started

    (_, start), (translations, seconds) = run(lines[:1]), run(lines * 3)
    return translations[: len(lines)], 3 * len(lines) / (seconds - start)


def upload_request(fields: dict[str, str], text: str) -> bytes:
    parts = [*((f'name="{key}"', value) for key, value in fields.items()), ('name="file"; filename="a.txt"', text)]
    body = "".join(f"--=\r\nContent-Disposition: form-data; {name}\r\n\r\n{value}\r\n" for name, value in parts)
    return http_request("/translate_file", f"{body}--=--\r\n".encode(), 'multipart/form-data; boundary="="')


def http_request(path: str, body: bytes = b"", kind: str = "application/json") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


async def answer_to(request: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
    writer.write(request)
    size = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
    return json.loads(await reader.readexactly(int(size)))


async def faults(port: int, pair: dict[str, str], lines: list[str], end: float) -> Counter[str]:
    """Return how often each kind of upload had each outcome."""
    outcomes: Counter[str] = Counter()
    long_file = upload_request(pair, "\n".join(f"{n} {lines[n % len(lines)][:150]}" for n in range(3000)))

    async def uploading(kind: str, request: bytes, patience: float | None = None) -> None:
        while time.perf_counter() < end:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                answer = await asyncio.wait_for(answer_to(request, reader, writer), patience)
            except asyncio.TimeoutError:
                answer = {"error": "The client left."}
            outcomes[f"{kind} uploads: {answer.get('error', 'Translated.')}"] += 1
            writer.close()
            await asyncio.sleep(0.5)

    stalled = (uploading("Stalled", long_file[:-100]) for _ in range(4))
    await asyncio.gather(*stalled, uploading("Long", long_file, 1), uploading("Small", upload_request(pair, lines[0])))
    return outcomes


async def load(port: int, lines: list[str], clients: int, seconds: float, server: psutil.Process, has_faults: bool):
    """Each client sends one line a request. It speaks HTTP itself, to leave the cores to the server."""
    answers, memory, numbers, end = [], [], count(), time.perf_counter() + seconds

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < end:
            row = next(numbers) % len(lines)
            answer = await answer_to(
                http_request("/translate", json.dumps(pair | {"q": lines[row]}).encode()), reader, writer
            )
            answers.append((row, answer.get("translatedText"), time.perf_counter() - started))
        writer.close()

    async def watch() -> None:
        while time.perf_counter() < end - 1:
            await asyncio.sleep(seconds / 6 - 0.1)
            memory.append(server.memory_info().rss / 1e6)

    language = (await answer_to(http_request("/languages"), *await asyncio.open_connection("127.0.0.1", port)))[0]
    pair = {"source": language["code"], "target": language["targets"][0]}
    uploads, *_ = await asyncio.gather(
        faults(port, pair, lines, end * has_faults), watch(), *(client() for _ in range(clients))
    )
    return answers, memory, next(numbers), uploads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path, help="a sentence on each line")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--faults", action="store_true")
    options = parser.parse_args()
    lines = options.text.read_text().splitlines()
    expected, rate = command_rate(options.model, lines)
    with serving(options.model) as (port, server):
        answers, memory, sent, uploads = asyncio.run(
            load(port, lines, options.clients, options.seconds, server, options.faults)
        )
    median, slowest = np.percentile([latency for *_, latency in answers], [50, 99])
    served = len(answers) / options.seconds
    print(
        f"{sent:,} requests, {len(answers):,} answers, {sum(text != expected[row] for row, text, _ in answers)} wrong"
    )
    print(f"{served:.0f} lines a second, {served / rate:.0%} of the command's {rate:.0f}")
    print(f"Latency: median {1000 * median:.0f} ms, 99th percentile {1000 * slowest:.0f} ms")
    print("Resident MB over time:", *(f"{size:.0f}" for size in memory))
    for outcome, times in sorted(uploads.items()):
        print(f"{outcome} ({times} times)")


if __name__ == "__main__":
    main()
