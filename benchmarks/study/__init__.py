"""Does anything beat the plain Transformer out of domain? The systems of the study, and where its results are kept."""

from pathlib import Path

RESULTS = Path(__file__).with_name("results")
SEEDS = (0, 1, 2)
COMMON = ["scale=quick", "device=cpu", "hypergradient=first_order", "train.patience=null"]  # equal steps for all
SYSTEMS = {
    "transformer": ["method=transformer"],
    "random": ["method=random"],
    "bilevel": ["method=bilevel"],
    "ood": ["method=ood"],
    "ood_pdarts": ["method=ood", "search=pdarts"],
    "worst_case": ["method=worst_case"],
    "held_out": ["method=held_out"],
    "convolutional": ["method=convolutional"],
}
ON_IGBO = ("transformer", "ood")
PARTS = [*(f"demo/{system}" for system in SYSTEMS), *(f"igbo/{system}" for system in ON_IGBO)]
