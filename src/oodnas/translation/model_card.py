"""A model folder's README.md, in the form of the Hugging Face hub's model cards."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from tabulate import tabulate

from oodnas.corpora.languages import standard_code
from oodnas.corpora.text import markdown
from oodnas.storage.edits import is_unedited, sealed
from oodnas.storage.files import write_text
from oodnas.translation.model_config import TextConfig

CARD_FILE = "README.md"
_METRICS = {"bleu": "BLEU", "chrf": "chrF++"}
_LIMITS = "It knows only the words and domains of its training text. Have a speaker review what matters."
_USAGE = """\
With oodnas installed, `MODEL` is this folder, or its id on the hub:

```python
import oodnas

oodnas.load("MODEL").translate(["A sentence."])
```

```sh
oodnas translate MODEL --input text.txt --output translated.txt
```"""


class Evidence(NamedTuple):
    """The facts that a run supplies for its model's card, as unescaped text."""

    data: str = "Not recorded."
    tests: Mapping[str, Mapping[str, Any]] = {}  # as in results.json
    failures: Sequence[str] = ()
    licences: Sequence[str] = ()  # a note on each model that this one learned from


def licence_note(relation: str, licence: str | None) -> str:
    """`relation` reads as in "It was fine-tuned from NAME"."""
    if licence is None:
        return f"{relation}, which states no licence. Check its terms before you share this model."
    forbids = re.search(r"(?i)\bnc\b|non-?commercial", licence)
    return f"{relation}, whose licence is {licence}.{' That licence forbids commercial use.' * bool(forbids)}"


def model_card(design: str, config: TextConfig, evidence: Evidence, about: Mapping[str, str | None] = {}) -> str:
    """`design` describes the network. `about` adds to the card's metadata."""
    title, decode = f"{config.src} to {config.tgt}", config.decode
    design += (
        f" It decodes with a beam of {decode.beam}, a length penalty of {decode.length_penalty} and a repeat penalty "
        f"of {decode.repeat_penalty}."
    )
    sections = {
        "Use": _USAGE,
        "Data": markdown(evidence.data),
        "Architecture": markdown(design),
        "Scores": _scores(evidence.tests) if evidence.tests else "It has not been scored.",
        "Known failures": "\n".join(f"- {markdown(failure)}" for failure in (*evidence.failures, _LIMITS)),
    } | ({"Licence": markdown(" ".join(evidence.licences))} if evidence.licences else {})
    metadata = _metadata(title, config, evidence) | {key: value for key, value in about.items() if value}
    header = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)
    body = "".join(f"\n## {name}\n\n{text}\n" for name, text in sections.items())
    return f"---\n{header}---\n\n# Translator from {markdown(title)}\n{body}"


def write_card(folder: Path, card: str) -> None:
    """Write the card, unless the folder has a README.md that a user has written or edited."""
    if is_unedited(path := folder / CARD_FILE, "card"):
        write_text(path, sealed(card, "card"))


def read_card(folder: Path) -> str | None:
    path = folder / CARD_FILE
    return re.sub(r"\n<!-- oodnas .* -->\n$", "", path.read_text("utf-8", "replace")) if path.is_file() else None


def read_licence(folder: Path) -> str | None:
    """Return the licence that the folder's card states. NLLB's is known without one."""
    with suppress(yaml.YAMLError, LookupError, TypeError):
        stated = yaml.safe_load(re.split(r"(?m)^---\s*$", read_card(folder) or "")[1])
        own = stated["license_name" if "license_name" in stated else "license"]
        return ", ".join(map(str, own)) if isinstance(own, list) else str(own)
    about = folder / "tokenizer_config.json"
    return "cc-by-nc-4.0" if about.is_file() and b"NllbTokenizer" in about.read_bytes() else None


def _metadata(title: str, config: TextConfig, evidence: Evidence) -> dict[str, Any]:
    languages = dict.fromkeys(map(standard_code, (config.src, config.tgt)))
    results = [
        {
            "task": {"type": "translation"},
            "dataset": {"name": name, "type": name},
            "metrics": [
                {"type": key, "name": label, "value": scores[key], "args": scores[f"{key}_signature"]}
                for key, label in _METRICS.items()
            ],
        }
        for name, scores in evidence.tests.items()
    ]
    about = {"language": list(languages), "pipeline_tag": "translation", "library_name": "oodnas"}
    return about | ({"model-index": [{"name": title, "results": results}]} if results else {})


def _scores(tests: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [
        [markdown(name), f"{test['pairs']:,}", *(f"{test[key]:.1f}" for key in (*_METRICS, "copy_chrf"))]
        for name, test in tests.items()
    ]
    table = tabulate(rows, ["Test", "Pairs", *_METRICS.values(), "chrF++ of copying"], "pipe", disable_numparse=True)
    signatures = dict.fromkeys(
        f"- {label}: `{test[f'{key}_signature']}`" for key, label in _METRICS.items() for test in tests.values()
    )
    return "\n".join([table, "", *signatures])
