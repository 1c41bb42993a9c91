"""A server on the loopback, and a translator for it whose pace a test controls."""

import re
import socket
import threading
from contextlib import contextmanager
from queue import Queue
from types import SimpleNamespace

import uvicorn

from oodnas.corpora.formats import read_both_sides
from oodnas.corpora.formats.fields import Wanted
from oodnas.corpora.formats.streams import InputFile
from oodnas.documents.server.app import create_app
from oodnas.documents.server.models import Models, Served
from oodnas.translation.corrections import Corrector
from oodnas.translation.doubts import Doubt, Translation

KEY = "a key for the tests"
LONG_FILE = "".join(f"{'word ' * 40}{number}\n" for number in range(140))  # several batches


class Shouter:
    """Translates into capitals. An alternative ends in its rank, and a word with a z is unknown."""

    vocabulary = SimpleNamespace(subwords=SimpleNamespace(pieces=list))
    corrector = Corrector({}, None)
    corrections = corrector.corrections

    def __init__(self, languages):
        self.languages, self.batches, self.turns = languages, Queue(), threading.Semaphore(10**6)

    def hold(self):
        """From now on, each batch waits for a `turns.release()`."""
        self.batches, self.turns = Queue(), threading.Semaphore(0)

    def translate_n_best(self, texts, count, **options):
        self.batches.put((texts, count))
        assert self.turns.acquire(timeout=60)
        return [[self.shouted(text, rank) for rank in range(count)] for text in texts]

    def shouted(self, text, rank):
        doubts = [Doubt(word, "unknown") for word in re.findall(r"(?i)\w*z\w*", text)]
        return Translation(text.upper() + f" {rank}" * bool(rank), 0, 0.1 if doubts else 0.9, doubts)


def shouting(source="en", target="de", **about):
    sides = {"source": {"code": source, "name": source}, "target": {"code": target, "name": target}}
    return Served(
        Shouter((source, target)), sides | {"data": "", "tests": [], "failures": [], "alternatives": 2} | about
    )


@contextmanager
def running(models, key=None, suggestions=None, port=0):
    server = uvicorn.Server(uvicorn.Config(create_app(Models(models), key, suggestions), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            for model in models:
                if isinstance(model.translator, Shouter):
                    model.translator.turns.release(10**4)
            server.should_exit = True
            thread.join()


def suggested(path, source, target):
    """Return the pairs that a file of suggestions gives as a corpus."""
    pairs = read_both_sides(InputFile(path), Wanted(source, target))
    return [(ours.strip(), theirs.strip()) for ours, theirs in pairs if ours and theirs]
