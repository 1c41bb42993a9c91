"""The served models: which one a request means, and what the page says of each."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import Any

import yaml
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from oodnas.corpora.languages import language_name, same_language, standard_code
from oodnas.corpora.text import Languages
from oodnas.documents.server.limits import Refusal
from oodnas.errors import SettingsError, StorageError
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.doubts import Translation
from oodnas.translation.loading import load_translator, locate, public_name
from oodnas.translation.model_card import read_card
from oodnas.translation.model_config import TUNED_FILE, transformers_type
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.text.sentences import SentenceSplitter
from oodnas.translation.translator import BaseTranslator

_SAMPLE = 2000  # characters by which a language is detected
_ALTERNATIVES = 3  # that the page offers for a sentence
_ENCLOSED = re.compile(r'["“„«][^"“”„«»\n]*["“”»]|\([^()\n]*\)|`[^`\n]*`')


@dataclass(frozen=True)
class Served:
    translator: BaseTranslator
    about: dict[str, Any]
    beam: int | None = None
    glossary: Glossary | None = None

    @classmethod
    def load(
        cls,
        name: str,
        device: str,
        src: str | None = None,
        tgt: str | None = None,
        beam: int | None = None,
        glossary: str | None = None,
    ) -> "Served":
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
        about |= {"source": source, "target": target, "alternatives": 0 if beam == 1 else _ALTERNATIVES}
        return cls(translator, about, beam, None if glossary is None else Glossary.read(glossary, translator.languages))

    @property
    def codes(self) -> Languages:
        return self.about["source"]["code"], self.about["target"]["code"]

    def translate(self, texts: list[str], count: int) -> list[list[Translation]]:
        return self.translator.translate_n_best(texts, count, beam=self.beam, glossary=self.glossary)

    def sentences(self, text: str) -> list[str]:
        """Cut the text between sentences, but not inside quotes, brackets or a correction. A piece may be blank."""
        whole = [found.span() for found in _ENCLOSED.finditer(text)]
        whole += [(start, end) for start, end, _ in self.translator.corrector.find(text, self._splitter)]
        inside = {place for start, end in whole for place in range(start + 1, end)}
        ends = [end for end in self._splitter.sentence_ends(text) if end not in inside]
        return [text[start:end] for start, end in pairwise([0, *ends])]

    @cached_property
    def _splitter(self) -> SentenceSplitter:
        return SentenceSplitter(self.translator.languages[0], self.translator.vocabulary.subwords)


class Models:
    def __init__(self, models: Sequence[Served]) -> None:
        for one, other in combinations(models, 2):
            if one.codes == other.codes:
                raise SettingsError(
                    f"Two of the models translate {' to '.join(one.codes)}. Serve one, or use two ports."
                )
            terms = one.glossary.terms if one.glossary else {}
            if any(terms.values()) and other.glossary and terms == other.glossary.terms:
                raise SettingsError("With several models, head the glossary's columns with their language codes.")
        self.models = models
        self.names = {one.about[key]["code"]: one.about[key]["name"] for one in models for key in ("source", "target")}
        self._pairs = ", ".join(" to ".join(one.codes) for one in models)

    def languages(self) -> list[dict[str, Any]]:
        return [
            {"code": code, "name": name, "targets": [one.codes[1] for one in self.models if one.codes[0] == code]}
            for code, name in self.names.items()
        ]

    def find(self, source: str, target: str, text: str = "") -> Served:
        """`text` is for `source=auto`, where several models have that target."""
        found = [one for one in self.models if same_language(target, one.codes[1])]
        if source != "auto":
            found = [one for one in found if same_language(source, one.codes[0])]
        elif len(found) > 1:
            likeliest = detect(text, [one.codes[0] for one in found])[0]
            if not likeliest["confidence"]:
                raise Refusal(f"The text's language cannot be told. Name the source; this server has {self._pairs}.")
            return self.find(likeliest["language"], target)
        if not found:
            raise Refusal(f"No model translates {source[:20]} to {target[:20]}. This server has {self._pairs}.")
        return min(found, key=lambda one: one.codes != (source, target))


def detect(text: str, codes: Sequence[str]) -> list[dict[str, Any]]:
    """Rank these languages, each with its probability in percent among all that the detector knows.

    One that it does not know has a confidence of 0, and is ranked by the probability that the others leave.
    """
    odds = dict(_detector().rank(text[:_SAMPLE])) if any(map(str.isalpha, text)) else {}
    known = {code: float(odds[standard_code(code)]) for code in codes if standard_code(code) in odds}
    ranked = sorted(codes, key=lambda code: -known.get(code, 1 - sum(known.values())))
    return [{"language": code, "confidence": round(100 * known.get(code, 0), 1)} for code in ranked]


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
