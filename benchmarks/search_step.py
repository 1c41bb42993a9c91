"""A search step. Its utilisation is its matrix work, over its time and the machine's matrix rate."""

import gc

import torch

from benchmarks.cases import CASES
from benchmarks.measure import Figure, in_new_process, matrix_products, peak_memory, seconds_in_turn, seconds_of
from oodnas.devices import choose_device, tune_allocator
from oodnas.model import fast

FIRST_ORDER = "hypergradient=first_order"


def _utilisation(case: str, seconds: float, rate: float, target: float | None, label: str = "") -> Figure:
    work = CASES[case].first_order_work()
    detail = f"{work / 1e9:,.0f} GFLOP in {seconds:.3g} s, at {rate / 1e9:,.0f} GFLOP/s"
    return Figure(f"Utilisation, {case} case{label}", work / seconds / rate, detail, at_least=target)


def small_case() -> list[Figure]:
    lines = [[FIRST_ORDER], [], [FIRST_ORDER, "search.share_pass=true"], [FIRST_ORDER, "method=bilevel"]]
    products, work = matrix_products(10)
    steps = [CASES["small"].program(*line).step for line in lines]
    yardstick, first, darts, shared, bilevel = seconds_in_turn([products, *steps], rounds=5)
    return [
        _utilisation("small", first, work / yardstick, 0.55),
        Figure("darts over first_order", darts / first, f"{darts:.2f} s and {first:.2f} s", at_most=2.8),
        Figure(
            "ood, sharing a pass, over bilevel", shared / bilevel, f"{shared:.2f} s and {bilevel:.2f} s", at_most=1.1
        ),
    ]


def _second_step(case: str, *overrides: str) -> tuple[float, float, int]:
    """Its seconds, the faster of the matrix rates before and after it, and the peak memory."""
    program, (products, work) = CASES[case].program(FIRST_ORDER, *overrides), matrix_products(4)
    tune_allocator(lean=program.model.compute.checkpointing)
    program.step()
    before, seconds, after = seconds_in_turn([products], 9), seconds_of(program.step), seconds_in_turn([products], 9)
    return seconds, work / min(before + after), peak_memory()


def paper_case() -> list[Figure]:
    seconds, rate, memory = in_new_process(_second_step, "paper")
    memory_figure = Figure("Peak GB, paper case", memory / 1e9, "resident, whole process", at_most=5)
    return [_utilisation("paper", seconds, rate, 0.8), memory_figure]


def checkpointing() -> list[Figure]:
    figures = []
    for case in ("paper", "last stage"):
        seconds, _, memory = in_new_process(_second_step, case, "compute.checkpointing=true")
        figures.append(Figure(f"Peak GB, checkpointing, {case}", memory / 1e9, f"{seconds:.0f} s a step", at_most=3.5))
    return figures


def on_a_gpu() -> list[Figure]:
    """The paper case in bf16, fused and plain, against the card's bf16 matrix rate."""
    products, work = matrix_products(2000, device=choose_device("cuda"), dtype=torch.bfloat16)

    def measured(label: str, *overrides: str) -> list[Figure]:
        torch.cuda.reset_peak_memory_stats()
        step = CASES["paper"].program(*overrides, device="cuda").step
        yardstick, seconds = seconds_in_turn([products, step], rounds=10, warmup=3)
        memory = Figure(f"Peak GPU GB, {label}", torch.cuda.max_memory_allocated() / 1e9, "allocated")
        return [_utilisation("paper", seconds, work / yardstick, None, f", GPU, {label}"), memory]

    figures = measured("fused", FIRST_ORDER)
    gc.collect()
    with fast.disabled():
        return figures + measured("plain", FIRST_ORDER)
