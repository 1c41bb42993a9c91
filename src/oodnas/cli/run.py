"""`oodnas run` and `engine.py`: Hydra's entry point."""

import sys
from argparse import Namespace

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from oodnas.cli.composition import Request
from oodnas.cli.main import plain_errors


def main(options: Namespace) -> None:
    sys.argv[1:] = options.overrides
    _job()


@hydra.main(version_base="1.3", config_path="pkg://oodnas.conf", config_name="config")
def _job(config: DictConfig) -> None:
    with plain_errors():  # Hydra would print a traceback
        request = Request(config, HydraConfig.get())
        settings = request.settings(request.folder())

        from oodnas.devices import (
            keep_freed_memory,
        )  # torch loads only once the settings are known to be sound
        from oodnas.pipeline.run import run
        from oodnas.report.terminal import run_summary

        keep_freed_memory()
        print(f"\n{run_summary(run(settings))}")
