"""A job: the settings, data, folder and device that every part of a run works with."""

from dataclasses import dataclass, replace

import torch

from oodnas.config.settings import Settings
from oodnas.data.prepared import PreparedData
from oodnas.errors import SettingsError
from oodnas.storage.run_folder import RunFolder


@dataclass(frozen=True)
class Job:
    settings: Settings
    data: PreparedData
    folder: RunFolder
    device: torch.device
    pseudo_ood_data: PreparedData | None = None  # the same corpus, without the pseudo out-of-domain split

    def holding_out_pseudo_ood(self) -> "Job":
        """Return the same job with the pseudo out-of-domain split kept out of its training text and vocabulary."""
        if self.pseudo_ood_data is None:
            raise SettingsError("A strategy or selector that needs the split must set `uses_pseudo_ood = True`.")
        return replace(self, data=self.pseudo_ood_data)
