"""`python -m benchmarks.serving MODEL TEXT`: concurrent clients on the loopback, beside `oodnas translate`."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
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


async def load(port: int, lines: list[str], clients: int, seconds: float, server: psutil.Process):
    """Each client sends one line a request. It speaks HTTP itself, to leave the cores to the server."""
    answers, memory, numbers, end = [], [], count(), time.perf_counter() + seconds

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < end:
            row = next(numbers) % len(lines)
            body = json.dumps({"q": lines[row], "source": language["code"], "target": language["targets"][0]}).encode()
            answer = await request(reader, writer, "/translate", body)
            answers.append((row, answer.get("translatedText"), time.perf_counter() - started))
        writer.close()

    async def request(reader, writer, path: str, body: bytes = b""):
        head = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        )
        writer.write(f"{head}\r\n\r\n".encode() + body)
        size = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        return json.loads(await reader.readexactly(int(size)))

    async def watch() -> None:
        while time.perf_counter() < end - 1:
            await asyncio.sleep(seconds / 6 - 0.1)
            memory.append(server.memory_info().rss / 1e6)

    language = (await request(*await asyncio.open_connection("127.0.0.1", port), "/languages"))[0]
    await asyncio.gather(watch(), *(client() for _ in range(clients)))
    return answers, memory, next(numbers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path, help="a sentence on each line")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    lines = options.text.read_text().splitlines()
    expected, rate = command_rate(options.model, lines)
    with serving(options.model) as (port, server):
        answers, memory, sent = asyncio.run(load(port, lines, options.clients, options.seconds, server))
    median, slowest = np.percentile([latency for *_, latency in answers], [50, 99])
    served = len(answers) / options.seconds
    print(
        f"{sent:,} requests, {len(answers):,} answers, {sum(text != expected[row] for row, text, _ in answers)} wrong"
    )
    print(f"{served:.0f} lines a second, {served / rate:.0%} of the command's {rate:.0f}")
    print(f"Latency: median {1000 * median:.0f} ms, 99th percentile {1000 * slowest:.0f} ms")
    print("Resident MB over time:", *(f"{size:.0f}" for size in memory))


if __name__ == "__main__":
    main()
