"""Utilisation of a first-order search step: its matrix work, over its time and the machine's matrix rate."""

from benchmarks.cases import CASES
from benchmarks.measure import machine, matrix_rate, seconds_per_call
from oodnas.devices import keep_freed_memory


def main() -> None:
    keep_freed_memory()
    case = CASES["small"]
    seconds = seconds_per_call(case.program("hypergradient=first_order").step, calls=9, warmup=2)
    work, rate = case.first_order_work(), matrix_rate()
    print(f"{machine()}: {rate / 1e9:.0f} GFLOP/s")
    print(f"small case: {work / 1e9:.0f} GFLOP in {seconds:.2f} s, utilisation {work / seconds / rate:.0%}")


if __name__ == "__main__":
    main()
