"""`oodnas translate`: standard input to standard output, one line for each line."""

import os
import sys
from argparse import Namespace

from oodnas.data.lines import decode, split_lines
from oodnas.data.parallel import chunked
from oodnas.decoding.translator import BATCH_SIZE, Translator

_ORIGIN = "standard input"
_READ_SIZE = 2**18
_BATCHES_SORTED_TOGETHER = 16


def main(options: Namespace) -> None:
    translator = Translator.load(options.model, options.device)
    batch_size = options.batch_size or BATCH_SIZE
    # Each read returns what has arrived, so a file is translated in batches and a typed line at once.
    blocks = iter(lambda: os.read(sys.stdin.fileno(), _READ_SIZE), b"")
    for arrived in split_lines(decode(blocks, _ORIGIN, options.encoding), _ORIGIN):
        for lines in chunked(arrived, _BATCHES_SORTED_TOGETHER * batch_size):
            translations = translator.translate(lines, beam=options.beam, batch_size=batch_size)
            sys.stdout.buffer.write("".join(f"{line}\n" for line in translations).encode())
            sys.stdout.buffer.flush()
