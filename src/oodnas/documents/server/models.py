"""The served models: which one a request means, and what the page says of each."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from oodnas.corpora.languages import language_name, same_language, standard_code
from oodnas.documents.server.limits import Refusal
from oodnas.errors import SettingsError, StorageError
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.loading import load_translator, locate, public_name
from oodnas.translation.model_card import read_card
from oodnas.translation.model_config import TUNED_FILE, transformers_type
from oodnas.translation.translator import BaseTranslator

_SAMPLE = 2000  # characters by which a language is detected


@dataclass(frozen=True)
class Served:
    translator: BaseTranslator
    about: dict[str, Any]

    @classmethod
    def load(cls, name: str, device: str, src: str | None = None, tgt: str | None = None) -> "Served":
        """`src` and `tgt` are for a pretrained model. Its maker's card is not read, since it covers other languages."""
        folder = locate(name, with_weights=False)
        is_foreign = transformers_type(folder) and not (folder / TUNED_FILE).is_file()
        translator = load_translator(name, device, *((src, tgt) if is_foreign else ()))
        about = _from_the_card("" if is_foreign else read_card(folder) or "")
        if is_foreign:
            about["data"] = f"This is the pretrained model {public_name(name)}."
        with suppress(StorageError):  # a run has more figures than the card, and one of format 1 has no card
            if folder.name == "model" and (results := RunFolder(folder.parent).read_results()):
                keys = ("chrf", "bleu", "copy_chrf", "in_domain")
                about["tests"] = [
                    {"name": n} | {key: test.get(key) for key in keys} for n, test in results["tests"].items()
                ]
        source, target = ({"code": _code(one), "name": language_name(one)} for one in translator.languages)
        return cls(translator, about | {"source": source, "target": target})

    def translates(self, source: str, target: str) -> bool:
        return all(map(same_language, (source, target), self.translator.languages))


class Models:
    def __init__(self, models: Sequence[Served]) -> None:
        self.models = models
        pairs = [(one.about["source"]["code"], one.about["target"]["code"]) for one in models]
        for source, target in (pair for pair in pairs if pairs.count(pair) > 1):
            raise SettingsError(f"Two of the models translate {source} to {target}. Serve one, or use two ports.")
        self._pairs = ", ".join(f"{source} to {target}" for source, target in pairs)

    def languages(self) -> list[dict[str, Any]]:
        names = {
            one.about[side]["code"]: one.about[side]["name"] for one in self.models for side in ("source", "target")
        }
        pairs = [(one.about["source"]["code"], one.about["target"]["code"]) for one in self.models]
        return [
            {"code": code, "name": name, "targets": [t for s, t in pairs if s == code]} for code, name in names.items()
        ]

    def find(self, source: str, target: str, text: str = "") -> Served:
        """`text` is for `source=auto`, where several models have that target."""
        is_auto = source == "auto"
        found = [
            one for one in self.models if one.translates(one.translator.languages[0] if is_auto else source, target)
        ]
        if not found:
            raise Refusal(f"No model translates {source[:20]} to {target[:20]}. This server has {self._pairs}.")
        if is_auto and len(found) > 1:
            likeliest = self.detect(text, found)[0]
            if not likeliest["confidence"]:
                raise Refusal(f"The text's language cannot be told. Name the source; this server has {self._pairs}.")
            return self.find(likeliest["language"], target)
        return min(
            found, key=lambda one: (one.about["source"]["code"], one.about["target"]["code"]) != (source, target)
        )

    def detect(self, text: str, among: Sequence[Served] = ()) -> list[dict[str, Any]]:
        """Rank the models' source languages, with a confidence from 0 to 100. It is 0 where the detector lacks one."""
        odds = dict(_detector().rank(text[:_SAMPLE])) if any(map(str.isalpha, text)) else {}
        codes = dict.fromkeys(one.about["source"]["code"] for one in among or self.models)
        found = {code: float(odds.get(standard_code(code), 0)) for code in codes}
        is_fair = all(standard_code(code) in odds for code in codes)
        total = sum(found.values()) if len(codes) > 1 else 1
        ranked = sorted(found, key=found.__getitem__, reverse=True)
        return [
            {"language": code, "confidence": round(100 * is_fair * found[code] / (total or 1), 1)} for code in ranked
        ]


@cache
def _detector() -> Any:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _code(language: str) -> str:
    """Return the code that clients know the language by: `ig` for `ibo`. One that states a script stays as it is."""
    return language if re.search(r"@|[-_][A-Za-z]{4}\b", language) else standard_code(language, True).replace("_", "-")


def _from_the_card(card: str) -> dict[str, Any]:
    """Return what a model card says of the training text, the scores and the known failures."""

    def section(title: str) -> list[str]:
        found = re.search(rf"(?ms)^## {title}\n(.*?)(?=^## |\Z)", card)
        lines = (line.removeprefix("- ").strip() for line in (found[1].splitlines() if found else ()))
        return [html.unescape(re.sub(r"\\(\W|_)", r"\1", line)) for line in lines if line]

    tests = []
    with suppress(yaml.YAMLError, LookupError, TypeError, ValueError):  # the card is the user's to edit
        for result in yaml.safe_load(card.split("---\n")[1])["model-index"][0]["results"]:
            scores = {str(metric["type"]): float(metric["value"]) for metric in result["metrics"]}
            tests.append({"name": str(result["dataset"]["name"]), "chrf": scores["chrf"], "bleu": scores["bleu"]})
    return {"data": " ".join(section("Data")), "failures": section("Known failures"), "tests": tests}
