"""What a finished search should make its user think, in plain words."""

from typing import Any

from oodnas.model.architecture import SIDES
from oodnas.search.selection import OperationWeights, derive, ranked

_CLEAR_LEAD = 1.1  # the winner's weight over the runner-up's
_EASIER = -0.005  # nats a token


def describe_analysis(shift: dict[str, Any]) -> str:
    text = (
        f"Perturbed text: NLL gap {shift['nll_gap']:+.3f}, MMD {shift['mmd']:.3f}, size {shift['size']:.2g} of the "
        f"embeddings, {shift['common_share']:.0%} one common offset"
    )
    if "angles" in shift:
        text += f", local angle {shift['angles']['mean']:.1f} degrees (noise: {shift['noise_angles']['mean']:.1f})"
    return text


def search_warnings(table: OperationWeights, shift: dict[str, Any] | None) -> list[str]:
    warnings, architecture = [], derive(table)
    if bare := [side for side in SIDES if set(getattr(architecture, side)) == {"identity"}]:
        warnings.append(
            f"Identity has taken over the {' and the '.join(bare)}, leaving only attention there. Searches drift "
            "that way while the other operations are untrained: try search.warmup_steps."
        )
    close = []
    for node, weights in table.items():
        first, second = ranked(weights)[:2]
        if weights[first] < _CLEAR_LEAD * weights[second]:
            close.append(f"{node} ({first} {weights[first]:.3f}, {second} {weights[second]:.3f})")
    if close:
        warnings.append(
            f"The winner barely leads in {', '.join(close)}, so another seed may well choose otherwise. "
            "Raise search.steps, and compare with method=random."
        )
    if shift and shift["nll_gap"] < _EASIER:
        warnings.append(
            f"The perturbed text is easier than the clean text, by {-shift['nll_gap']:.3f} nats a token. Real foreign "
            "text is harder, so this search may say little about it. Trust the test scores."
        )
    return warnings
