"""What a finished search should make its user think, in plain words."""

from typing import Any

from oodnas.model.architecture import SIDES
from oodnas.model.operations import IDENTITY
from oodnas.search.convergence import Convergence
from oodnas.search.selection import OperationWeights, derive, ranked

_MOST_CALLS_SHOWN = 4
_EASIER = -0.005  # nats a token


def describe_analysis(shift: dict[str, Any]) -> str:
    text = (
        f"Perturbed text: NLL gap {shift['nll_gap']:+.3f}, MMD {shift['mmd']:.3f}, size {shift['size']:.2g} of the "
        f"embeddings, {shift['common_share']:.0%} one common offset"
    )
    if "angles" in shift:
        text += f", local angle {shift['angles']['mean']:.1f} degrees (noise: {shift['noise_angles']['mean']:.1f})"
    return text


def search_warnings(
    table: OperationWeights,
    convergence: Convergence,
    shift: dict[str, Any] | None,
    stages: int = 1,
    halving_follows: bool = False,
) -> list[str]:
    warnings, architecture = [], derive(table)
    if bare := [side for side in SIDES if set(getattr(architecture, side)) == {IDENTITY}]:
        warnings.append(
            f"Identity has taken over the {' and the '.join(bare)}, leaving only attention there. Searches drift "
            "that way while the other operations are untrained: try search.warmup_steps."
        )
    if not (convergence.converged or halving_follows):  # which is there to settle the close calls
        calls = [
            f"{decision} ({', '.join(f'{name} {table[decision][name]:.3f}' for name in ranked(table[decision])[:2])})"
            for decision in convergence.close_calls[:_MOST_CALLS_SHOWN]
        ]
        more = len(convergence.close_calls) - len(calls)
        doubt = f"The winner barely leads in {', '.join(calls)}" if calls else "The choice changed late in the search"
        cure = "Raise search.steps to go on with it" if stages == 1 else "Start a new run with more search.steps"
        warnings.append(
            f"{doubt}{f' and {more} more' if more else ''}, so another seed may well choose otherwise. {cure}, and "
            "compare with method=random."
        )
    if shift and shift["nll_gap"] < _EASIER:
        warnings.append(
            "The perturbed text is easier than the clean text, as it often is in a short search. Real out-of-domain "
            "text is harder, so this search may say little about it. Trust the test scores."
        )
    return warnings
