"""Between the stages of a search: the pruned program goes on from what the last one learned."""

import torch

from oodnas.model.node import Node
from oodnas.search.selection import ArchitectureWeights
from oodnas.training.trainer import Trainer


@torch.no_grad()
def hand_over_weights(old: Trainer, new: Trainer) -> None:
    """Copy the weights that both supernets have, with their optimiser's state. Added layers start afresh."""
    modules = dict(old.model.named_modules())
    for place, module in new.model.named_modules():
        if (theirs := modules.get(place)) is None:
            continue
        if isinstance(module, Node):  # its own parameter has an entry for each candidate
            if module.gains is not None and theirs.gains is not None:
                module.gains.copy_(theirs.gains[[list(theirs.operations).index(name) for name in module.operations]])
            continue
        for name, parameter in module.named_parameters(recurse=False):
            parameter.copy_(source := getattr(theirs, name))
            if source in old.optimizer.state:
                new.optimizer.state[parameter] = old.optimizer.state[source]


@torch.no_grad()
def hand_over_logits(old: ArchitectureWeights, new: ArchitectureWeights) -> None:
    for (decision, names), theirs, ours in zip(new.candidates.items(), old.logits, new.logits, strict=True):
        ours.copy_(theirs[[old.candidates[decision].index(name) for name in names]])
