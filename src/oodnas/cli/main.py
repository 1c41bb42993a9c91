"""The `oodnas` command. Subcommands import what they need when they run, so that help comes at once."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

from oodnas import __version__
from oodnas.config import MAX_BATCH_SIZE, MAX_BEAM
from oodnas.errors import Stopped, explain

_CORPUS_HELP = (
    "a file that holds both sides, a prefix P with P.en and P.de beside it, or a folder with one corpus; they may be "
    "compressed. '{path:old.tsv,encoding:cp1252}' sets keys for one corpus alone"
)

_FORCE_HELP = "replace a file that oodnas did not write, or that has been edited since"
_SCREEN_LINES, _SCREEN_CHARACTERS = 22, 1700


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Hydra parses everything after `run`, its own flags included.
    runs = arguments[:1] == ["run"]
    options = argparse.Namespace(command="run", overrides=arguments[1:]) if runs else _parser().parse_args(arguments)
    with plain_errors():
        import_module("oodnas.progress").show_messages()
        import_module("oodnas.plugins").load_plugins(getattr(options, "plugins", ()))
        import_module(f"oodnas.cli.{options.command}").main(options)
        sys.stdout.flush()


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a message, not a traceback, for whatever is not a bug of ours."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough; keep Python from complaining as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except KeyboardInterrupt as stop:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(stop.status if isinstance(stop, Stopped) else 130)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"Error: {_fit_to_screen(message)}", file=sys.stderr)
        sys.exit(1)


def _fit_to_screen(message: str) -> str:
    """Cut the middle out of a long message. Its start names the cause, and its end the cure."""
    lines = message.split("\n")
    if len(lines) > _SCREEN_LINES:
        message = "\n".join(
            [*lines[: _SCREEN_LINES - 4], f"  ... and {len(lines) - _SCREEN_LINES + 1} more", *lines[-3:]]
        )
    half = _SCREEN_CHARACTERS // 2
    return message if len(message) <= _SCREEN_CHARACTERS else f"{message[: half - 5]} ... {message[-half:]}"


def _count_up_to(most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or len(text) > 20 or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text[:20]}' is not a whole number above zero and at most {most:,}")
        return int(text)

    return count


def _encoding(name: str) -> str:
    from oodnas.config.settings.data import check_encoding

    try:
        return check_encoding(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="oodnas", description="Search for, train and use translators that hold up outside their domain."
    )
    versions = f"oodnas {__version__} (torch {version('torch')}, Betty {version('betty-ml')})"
    parser.add_argument("--version", action="version", version=versions)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("run", help="search, retrain and evaluate; takes settings such as data=toy")

    plan = commands.add_parser("plan", help="estimate a run's time, memory and disk on this machine; trains nothing")
    plan.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the same settings that run takes")
    plan.add_argument("--config-dir", metavar="FOLDER", help="a folder of your own presets")

    beam, batch_size = _count_up_to(MAX_BEAM), _count_up_to(MAX_BATCH_SIZE)
    extensible = argparse.ArgumentParser(add_help=False)
    extensible.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        metavar="FILE.py",
        help="import this file or module first, for the operations or formats that it registers",
    )

    reading = argparse.ArgumentParser(add_help=False, parents=[extensible])
    reading.add_argument("--encoding", type=_encoding, help="the text's encoding, if it is not UTF-8 or UTF-16")

    tabular = argparse.ArgumentParser(add_help=False)
    tabular.add_argument("--src-column", metavar="NAME", help="the source's column in a table, by label or number")
    tabular.add_argument("--tgt-column", metavar="NAME", help="the target's column")

    loading = argparse.ArgumentParser(add_help=False)
    loading.add_argument("--src", metavar="LANG", help="the source's language, for a pretrained model with several")
    loading.add_argument("--tgt", metavar="LANG", help="the target's language")
    loading.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    loading.add_argument("--beam", type=beam, metavar="N", help=f"beam size, up to {MAX_BEAM} (default: the model's)")

    decoding = argparse.ArgumentParser(add_help=False, parents=[reading, loading])
    decoding.add_argument(
        "model", metavar="MODEL", help="a run, a model, an ONNX export, a transformers folder or a hub id"
    )
    decoding.add_argument(
        "--batch-size", type=batch_size, metavar="N", help=f"sentences decoded together, up to {MAX_BATCH_SIZE:,}"
    )
    decoding.add_argument("--length-penalty", type=float, metavar="X", help="above 0 favours longer translations")
    decoding.add_argument("--repeat-penalty", type=float, metavar="X", help="the penalty for repeating a token pair")
    decoding.add_argument(
        "--glossary",
        metavar="TSV",
        help="a file with a term, a tab and its translation on each line; a term alone is kept as it is",
    )
    decoding.add_argument("--no-split", dest="split", action="store_false", help="translate each line as one sentence")
    decoding.add_argument(
        "--no-protect",
        dest="protect",
        action="store_false",
        help="give the model the raw text, without protecting addresses, placeholders, tags, numbers or punctuation",
    )

    translate = commands.add_parser("translate", parents=[decoding], help="translate text or a document")
    translate.add_argument("--input", metavar="FILE", help="plain text or a document (default: standard input)")
    translate.add_argument(
        "--format",
        help="text, paragraphs, markdown, html, srt, vtt, docx, json, android, xliff or po (default: by the suffix)",
    )
    translate.add_argument("--output", metavar="FILE", help="default: standard output")
    translate.add_argument("--force", action="store_true", help=_FORCE_HELP)
    translate.add_argument("--n-best", type=beam, default=1, metavar="N", help="write each line's N best translations")
    translate.add_argument("--json", action="store_true", help="write a JSON object for each line, with scores")

    serve = commands.add_parser("serve", parents=[extensible, loading], help="serve models, with a web page and an API")
    serve.add_argument("models", nargs="+", metavar="MODEL", help="one model for each pair of languages")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    serve.add_argument("--port", type=int, default=5000, help="default: 5000; 0 takes any free port")
    serve.add_argument("--api-key", metavar="KEY", help="the key that clients must send (default: $OODNAS_API_KEY)")
    serve.add_argument("--glossary", metavar="TSV", help="terms that must be translated one way, as for translate")
    serve.add_argument("--suggestions", metavar="FILE", help="collect corrections in this .jsonl, .tsv or .csv corpus")

    evaluate = commands.add_parser("evaluate", parents=[decoding, tabular], help="score a model on parallel text")
    evaluate.add_argument("corpora", nargs="+", metavar="CORPUS", help=_CORPUS_HELP)
    evaluate.add_argument("--json", action="store_true", help="print the scores and their signatures as JSON")

    learn = commands.add_parser(
        "learn", parents=[reading, loading, tabular], help="make a model that knows your corrections; trains nothing"
    )
    learn.add_argument("model", metavar="MODEL", help="the model to start from, which stays as it is")
    learn.add_argument("corpus", metavar="CORPUS", help=f"the corrections: {_CORPUS_HELP}")
    learn.add_argument("--out", required=True, metavar="FOLDER", help="a new folder for the model")
    learn.add_argument("--valid", metavar="CORPUS", help="score both models on this (default: text of the model's run)")

    inspect = commands.add_parser(
        "inspect", parents=[reading, tabular], help="describe a corpus as a run would read it"
    )
    inspect.add_argument("corpora", nargs="+", metavar="CORPUS", help=_CORPUS_HELP)
    inspect.add_argument("--src", required=True, metavar="LANG", help="the source's language code")
    inspect.add_argument("--tgt", required=True, metavar="LANG", help="the target's language code")
    inspect.add_argument(
        "--pairs", action="store_true", help='print each pair as ["source", "target"], not the summary'
    )
    inspect.add_argument("--train", metavar="CORPUS", help="compare each corpus with this training corpus")
    inspect.add_argument(
        "--original-only", action="store_true", help="skip pairs whose original language is the target"
    )

    export = commands.add_parser("export", parents=[extensible], help="convert a model for another inference engine")
    export.add_argument("model", metavar="MODEL_DIR", help="a model folder, or the run folder that holds it")
    export.add_argument("--to", required=True, choices=["onnx", "ctranslate2"], help="the engine")
    export.add_argument("--int8", action="store_true", help="store the weights in 8 bits, for a smaller model")
    export.add_argument("--out", metavar="FOLDER", help="default: MODEL_DIR-onnx, MODEL_DIR-onnx-int8 and so on")

    report = commands.add_parser("report", help="compare runs, with significance tests, and write report.html")
    report.add_argument("folders", nargs="+", metavar="RUN_OR_SWEEP_DIR", help="runs, or folders that hold runs")
    report.add_argument(
        "--format", choices=["text", "markdown", "csv", "latex", "html"], help="default: by --out's suffix, or text"
    )
    report.add_argument("--out", metavar="FILE", help="write the report to this file only")
    report.add_argument("--force", action="store_true", help=_FORCE_HELP)
    report.add_argument(
        "--baseline", metavar="SYSTEM", help="the one to compare with (default: the Transformer, or the first)"
    )
    report.add_argument(
        "--label", nargs=2, action="append", default=[], metavar=("SYSTEM", "LABEL"), help="rename a system; repeatable"
    )
    report.add_argument("--table", metavar="NAME", help="give only this table, such as chrf, bleu or cost")
    report.add_argument("--figures", metavar="FOLDER", help="also write each chart there, as SVG and PDF")
    return parser
