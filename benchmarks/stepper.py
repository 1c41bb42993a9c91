"""A process that takes training steps on request, with this checkout's oodnas or with the release's.

Each line of standard input asks for that many steps, and is answered with one line of JSON.
"""

import json
import os
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
IS_RELEASE = "OODNAS_BENCHMARK_RELEASE" in os.environ


def build(overrides: list[str], operations: list[str] | None, device_name: str):
    import torch

    from oodnas.data.prepare import prepare
    from oodnas.model import architecture
    from oodnas.model.space import SearchSpace

    if IS_RELEASE:  # its modules have other names
        from oodnas.composition import compose_settings
        from oodnas.devices import tune_allocator
        from oodnas.phases.blueprints import SearchBlueprint, TrainingBlueprint
        from oodnas.pipeline.settling import settle
        from oodnas.search.stages import plan_stages
    else:
        from oodnas.config.auto import settle
        from oodnas.config.request import compose_settings
        from oodnas.model.devices import tune_allocator
        from oodnas.search.supernet import SearchBlueprint, plan_stages
        from oodnas.training.blueprints import TrainingBlueprint

    device = torch.device(device_name)
    settings = settle(compose_settings(overrides), device, None)
    space = SearchSpace.from_settings(settings.space, settings.model.layers)
    candidates = space.candidates
    tune_allocator(lean=settings.compute.checkpointing)
    data = prepare(settings.data)
    if settings.searches:
        kept = {node: tuple(n for n in names if n in (operations or names)) for node, names in candidates.items()}
        blueprint = SearchBlueprint(settings, kept, plan_stages(settings.search, settings.model, space)[-1])
    else:
        shipped = architecture.SHIPPED[settings.architecture or "transformer"]
        blueprint = TrainingBlueprint(settings, shipped.candidates())
    return settings, blueprint.build(data, device)


def count_tokens(learner) -> list[int]:
    """Return two counters of the real source and target tokens that the weights are trained on."""
    stream, counts = getattr(learner, "weights", learner).batches, [0, 0]
    make = stream._make

    def counting(position):
        batch, following = make(position)
        counts[:] = counts[0] + int(batch.source.count_nonzero()), counts[1] + int(batch.target.count_nonzero())
        return batch, following

    stream._make = counting
    return counts


def peak_memory() -> int:
    """Return the most bytes that this process has had resident. Linux only."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    task = json.loads(sys.argv[1])
    if task["device"] == "fake":
        from benchmarks.fake_cuda import load_shim

        load_shim()
    import torch

    with ExitStack() as stack:
        fake, on_gpu = None, task["device"] == "cuda"
        if task["device"] == "fake":
            from benchmarks.fake_cuda.device import fake_device

            fake = stack.enter_context(fake_device())
        settings, learner = build(task["overrides"], task["operations"], "cuda:0" if fake else task["device"])
        if not (fake or IS_RELEASE):
            from oodnas.model.devices import running_on

            stack.enter_context(running_on(learner.model.device, settings.compute.tf32))
        tokens = count_tokens(learner)
        for line in sys.stdin:
            tokens[:], launched, started = (0, 0), fake.launches.total() if fake else 0, time.perf_counter()
            for _ in range(int(line)):
                learner.step()
            if on_gpu:
                torch.cuda.synchronize()
            seconds = time.perf_counter() - started
            answer = {
                "seconds": seconds / int(line),
                "tokens": [count / int(line) for count in tokens],
                "memory": torch.cuda.max_memory_allocated() if on_gpu else peak_memory(),
                "launches": (fake.launches.total() - launched) / int(line) if fake else 0,
                "parameters": learner.model.count_parameters(),
                "vocab_size": len(learner.model.embedding),
            }
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
