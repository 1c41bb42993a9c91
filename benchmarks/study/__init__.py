"""Does anything beat the plain Transformer out of domain? The systems of the study, and where its results are kept."""

from pathlib import Path

RESULTS = Path(__file__).with_name("results")
SEEDS = (0, 1, 2)
COMMON = ["experiment=paper", "scale=quick", "device=cpu", "train.patience=null"]  # equal steps for all
COMMON += ["data.clean.near_copies=false"]  # as for the recorded parts
UNSEARCHED = ("transformer", "random", "convolutional")  # the others also get hypergradient=first_order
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
