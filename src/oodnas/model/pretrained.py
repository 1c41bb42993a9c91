"""A transformers network, as a `Trainer` trains it."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oodnas.config.settings import ComputeSettings
from oodnas.model.loss import Loss, smoothed_loss
from oodnas.model.precision import autocast
from oodnas.model.seq2seq import Trainable
from oodnas.model.tokens import PAD

OFFSET = 1  # added to its token ids in our batches, since 0 is our padding and Marian's end token


class PretrainedSeq2Seq(Trainable):
    def __init__(self, network: Any, compute: ComputeSettings, trained_tokens: Sequence[int] | None = ()) -> None:
        """Only the embeddings of `trained_tokens` are trained, or all if it is None.

        Embeddings can be a third of the weights, and a few pairs hold few of their tokens.
        """
        super().__init__(network.config.d_model, compute)
        self.network = network
        for name, module in network.named_modules():
            if name.endswith("embed_positions"):  # Marian's load as trainable weights, but are not saved
                module.requires_grad_(False)
        self._not_stored: set[str] = set()
        for table in {network.get_input_embeddings().weight, network.get_output_embeddings().weight}:
            if trained_tokens:
                mask = torch.isin(torch.arange(len(table)), torch.tensor(trained_tokens))[:, None]
                table.register_hook(lambda gradient, mask=mask: gradient * mask.to(gradient.device))
            elif trained_tokens is not None:
                table.requires_grad_(False)
        if compute.checkpointing:
            network.gradient_checkpointing_enable({"use_reentrant": False})

    def forward(self, source: Tensor, target: Tensor, smoothing: float = 0.0, *_: None) -> Loss:
        config = self.network.config
        inputs, labels = ((side - OFFSET).masked_fill(side == PAD, config.pad_token_id) for side in (source, target))
        start = getattr(config, "decoder_start_token_id", config.pad_token_id)
        previous = functional.pad(labels[:, :-1], (1, 0), value=start)
        with autocast(self.compute.precision, self.device, self.width):
            logits = self.network(inputs, (source != PAD).long(), previous, use_cache=False).logits
        return smoothed_loss(logits.float().log_softmax(-1), labels, smoothing, target != PAD)

    def state_dict(self) -> dict[str, Tensor]:  # type: ignore[override]
        """Return only the weights that are trained."""
        trained = {name: weight.detach() for name, weight in self.named_parameters() if weight.requires_grad}
        return {name: weight for name, weight in trained.items() if name not in self._not_stored}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # type: ignore[override]
        for name in self.state_dict().keys() - state.keys():  # a run that began with fixed embeddings keeps them so
            self.get_parameter(name).register_hook(torch.zeros_like)
            self._not_stored.add(name)
        for name, weight in self.state_dict().items():
            weight.copy_(state[name])
