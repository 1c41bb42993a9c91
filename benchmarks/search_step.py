"""A search step on a CPU. Its utilisation is its matrix work, over its time and the machine's fastest product."""

import subprocess
import sys

from benchmarks.cases import FIRST_ORDER, LARGEST, LAST_STAGE, PAPER, SMALL, Case
from benchmarks.measure import Figure, fastest_product
from benchmarks.steps import Steps, in_turn, median_seconds, stepper, steppers, time_ratio

EVERY = 5


def _against_the_release(name: str, case: Case, ours: list[Steps], release: list[Steps]) -> list[Figure]:
    route, rate = fastest_product()
    achieved = sum(map(case.first_order_work, ours)) / sum(steps.seconds for steps in ours)
    times = f"{median_seconds(ours):.2f} s and {median_seconds(release):.2f} s"
    return [
        Figure(f"First-order step, {name} case, over the release", time_ratio(release, ours), times),
        Figure(
            f"Utilisation, {name} case", achieved / rate, f"{achieved / 1e9:.0f} of {rate / 1e9:.0f} GFLOP/s, {route}"
        ),
    ]


def small_case() -> list[Figure]:
    lines = [[FIRST_ORDER], [], [f"hypergradient.every={EVERY}"]]
    kinds = [([*SMALL.overrides, FIRST_ORDER], True), *(([*SMALL.overrides, *line], False) for line in lines)]
    with steppers(*kinds) as takers:
        release, first, darts, sometimes = in_turn(takers, EVERY, rounds=3)

    def ratio(name: str, slow: list[Steps], quick: list[Steps], target: float) -> Figure:
        times = f"{median_seconds(slow):.2f} s and {median_seconds(quick):.2f} s"
        return Figure(name, time_ratio(slow, quick), times, at_most=target)

    return [
        *_against_the_release("small", SMALL, first, release),
        ratio("darts over first_order", darts, first, 2.8),
        ratio(f"darts every {EVERY} steps, over first_order", sometimes, first, 1.4),
    ]


def paper_case() -> list[Figure]:
    line = [*PAPER.overrides, FIRST_ORDER]
    with steppers((line, True), (line, False)) as takers:
        release, ours = in_turn(takers, 1, rounds=3)
    memory = f"{ours[-1].memory / 1e9:.2f} GB and {release[-1].memory / 1e9:.2f} GB, resident"
    return [
        *_against_the_release("paper", PAPER, ours, release),
        Figure("Peak memory, paper case, over the release", ours[-1].memory / release[-1].memory, memory, at_most=1),
    ]


def checkpointing() -> list[Figure]:
    figures = []
    for name, case, operations in (("paper case", PAPER, None), ("last stage", LAST_STAGE, LARGEST)):
        with stepper(*case.overrides, FIRST_ORDER, "compute.checkpointing=true", operations=operations) as take:
            steps = take(1)
        detail = f"{steps.seconds:.0f} s a step"
        figures.append(Figure(f"Peak GB, checkpointing, {name}", steps.memory / 1e9, detail, at_most=3.5))
    return figures


def beside_a_busy_program() -> list[Figure]:
    figures = []
    for name, line, count in (("search", [], 1), ("retraining", ["method=transformer"], 20)):
        with stepper("scale=quick", *line) as take:
            idle, busy = [], []
            for _ in range(3):
                idle.append(take(count))
                with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
                    try:
                        busy.append(take(count))
                    finally:
                        rival.kill()
        times = f"{median_seconds(busy):.3f} s and {median_seconds(idle):.3f} s"
        figures.append(Figure(f"Slowdown beside a busy core, {name}", time_ratio(busy, idle), times, at_most=2.5))
    return figures
