"""What a run says of its model in the model's card."""

from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from oodnas.decoding.model_card import Evidence
from oodnas.evaluation.usability import usability_warnings
from oodnas.phases.job import Job
from oodnas.settings import Source


def gather_evidence(job: Job, results: dict[str, Any] | None = None) -> Evidence:
    """A card is made to be published, so it names files without their folders."""
    settings = job.settings
    corpora = ", ".join(dict.fromkeys(map(_name, settings.data.train)))
    data = [f"Trained on {job.data.summary['kept']:,} pairs from {corpora}, with recipe={settings.recipe.name}."]
    if settings.back_translation.text:
        data.append(f"Back-translations of {PurePath(settings.back_translation.text).name} were added.")
    if settings.init_from:
        data.append("It was fine-tuned from another model, whose own training text is not listed here.")
    if results is None:
        return Evidence(" ".join(data))
    return Evidence(" ".join(data), results["tests"], usability_warnings(results))


def _name(source: Source) -> str:
    if source.toy:
        return "generated text"
    if source.wheels:
        return f"the gettext catalogues of {', '.join(wheel.requirement for wheel in source.wheels)}"
    address = urlsplit(source.locations[0]) if source.url else None  # its login and query may be secrets
    return f"{address.hostname}{address.path}" if address else PurePath(source.locations[0]).name
