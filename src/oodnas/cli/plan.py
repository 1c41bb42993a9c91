"""`oodnas plan`: estimate a run's time, memory and disk. It prepares the data, but trains and stores nothing."""

from argparse import Namespace
from pathlib import Path

from oodnas.config.auto import settle
from oodnas.config.presets import Presets
from oodnas.config.request import Request
from oodnas.errors import SettingsError
from oodnas.model.devices import choose_device, describe_device, running_on, tune_allocator
from oodnas.pipeline.data import load_data
from oodnas.pipeline.estimate import Estimate, estimate
from oodnas.pipeline.plan import make_plan
from oodnas.progress import duration, log
from oodnas.report.tables import text_table
from oodnas.storage.run_folder import RunFolder


def main(options: Namespace) -> None:
    request = Request.composed(options.overrides, Presets.with_folder(options.config_dir))
    if request.command.is_sweep:
        raise SettingsError("That experiment is a sweep. Plan one of its runs, by its data= and row= or method=.")
    settings = request.settings(request.folder())
    device, folder = choose_device(settings.device), RunFolder(Path(settings.out))
    settings = settle(settings, device, folder.read_started_config(), check=make_plan)
    tune_allocator(lean=settings.compute.checkpointing)
    if settings.searches and settings.search_data:
        log.info("The search is timed on this run's own data, which stands in for %s.", settings.search_data)
    plan = make_plan(settings)
    data = load_data(plan, folder, device)
    log.info("Timing a little of each part")
    with running_on(device, settings.compute.tf32):
        estimates = estimate(plan, data, device)

    sizes = f"{len(data.main.train):,} pairs and {len(data.main.tokenizer):,} pieces"
    print(f"scale={settings.scale}, on {describe_device(device)}, in {settings.compute.precision}: {sizes}\n")
    print(text_table([_row(one) for one in estimates], ["Part", "Work", "Parameters", "Time", "Peak memory", "Disk"]))
    print(f"\nThe run folder is {folder.path}. Early stopping may take less time.")
    if (likely := plan.likely_architecture()) != plan.strategy.known_architecture() and not settings.tunes_pretrained:
        print(f"Until an architecture is chosen, training is timed with architecture={likely.name}.")
    for one in estimates:
        if one.note:
            print(f"{one.title}: {one.note}.")
    print(f"\nTotal: {duration(sum(one.seconds for one in estimates))}")


def _row(one: Estimate) -> list[str]:
    gigabytes = (f"{size / 1e9:.2f} GB" for size in (one.memory, one.disk))
    return [one.title, one.amount, f"{one.parameters:,}", duration(one.seconds), *gigabytes]
