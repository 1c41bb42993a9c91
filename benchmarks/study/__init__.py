"""Does anything beat the plain Transformer out of domain? The systems of the study, and where its results are kept."""

from pathlib import Path

RESULTS = Path(__file__).with_name("results")
SEEDS = (0, 1, 2)
COMMON = ["experiment=paper", "scale=quick", "device=cpu", "train.patience=null"]  # equal steps for all
_FIRST_ORDER = "hypergradient=first_order"
SYSTEMS = {
    "transformer": ["method=transformer"],
    "random": ["method=random"],
    "bilevel": ["method=bilevel", _FIRST_ORDER],
    "ood": ["method=ood", _FIRST_ORDER],
    "ood_pdarts": ["method=ood", "search=pdarts", _FIRST_ORDER],
    "worst_case": ["method=worst_case", _FIRST_ORDER],
    "held_out": ["method=held_out", _FIRST_ORDER],
    "convolutional": ["method=convolutional"],
}
ON_IGBO = ("transformer", "ood")
PARTS = [*(f"demo/{system}" for system in SYSTEMS), *(f"igbo/{system}" for system in ON_IGBO)]
