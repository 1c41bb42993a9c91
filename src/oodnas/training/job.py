"""A job: the settings, data, folder and device that every part of a run works with."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from oodnas.config.settings import Settings
from oodnas.data.prepared import PreparedData
from oodnas.errors import SettingsError
from oodnas.model.architecture import Architecture
from oodnas.storage.run_folder import RunFolder


@dataclass(frozen=True)
class Job:
    settings: Settings
    data: PreparedData
    folder: RunFolder
    device: torch.device
    pseudo_ood_data: PreparedData | None = None  # the same corpus, without the pseudo out-of-domain split

    def for_training(self, architecture: Architecture) -> "Job":
        """Return the job with the architecture's own settings, and with its vocabulary if it has a size for that."""
        settings, data = architecture.applied_to(self.settings), self.data
        if settings.data.vocab_size != self.settings.data.vocab_size and not settings.data.vocabulary:
            data = data.derived(partial(PreparedData.resized, vocab_size=settings.data.vocab_size))
        return replace(self, settings=settings, data=data)

    def holding_out_pseudo_ood(self) -> "Job":
        """Return the same job with the pseudo out-of-domain split kept out of its training text and vocabulary."""
        if self.pseudo_ood_data is None:
            raise SettingsError("A strategy or selector that needs the split must set `uses_pseudo_ood = True`.")
        return replace(self, data=self.pseudo_ood_data)
