"""Fine-tuning a pretrained model from transformers, with the loop that trains our own."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import cast

import torch

from oodnas.corpora.parallel import chunked
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import Sentences, TokenPairs
from oodnas.errors import DataError
from oodnas.model.devices import set_seed
from oodnas.model.pretrained import OFFSET, PretrainedSeq2Seq
from oodnas.progress import log
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.job import Job
from oodnas.training.retraining import Training, TrainingSummary
from oodnas.training.trainer import Learner, Trainer
from oodnas.translation.loading import locate, public_name
from oodnas.translation.model_config import TextConfig
from oodnas.translation.pretrained.folder import PretrainedFolder, PretrainedTokenizer
from oodnas.translation.pretrained.translator import PretrainedTranslator

_NO_OTHER_DROPOUT = ("attention_dropout", "activation_dropout", "encoder_layerdrop", "decoder_layerdrop")
_MANY_UNKNOWN = 0.01  # of the target's tokens


class PretrainedBlueprint(TrainingBlueprint):
    @cached_property
    def start(self) -> PretrainedFolder:
        name = str(self.settings.init_from)
        return PretrainedFolder(locate(name), public_name(name), adds_languages=True)

    @cached_property
    def text(self) -> tuple[PretrainedTokenizer, TextConfig]:
        return self.start.open_text(self.settings.data.src, self.settings.data.tgt)

    def count_parameters(self, vocab_size: int) -> int:
        return self.start.parameters

    def encode(self, data: PreparedData, pairs: Iterable[Pair]) -> TokenPairs:
        """A pair that is too long in the model's own tokens is cut short, so that the corpora keep their sizes."""
        (tokenizer, config), chunks = self.text, list(chunked(pairs))
        most = min(config.max_tokens, data.settings.max_tokens)

        def side(index: int) -> Sentences:
            encoded = chain.from_iterable(tokenizer.encode((pair[index] for pair in chunk), index) for chunk in chunks)
            sentences = Sentences.from_lists([tokenizer.with_languages(ids[:most], index) for ids in encoded])
            return Sentences(sentences.tokens + OFFSET, sentences.offsets)

        return TokenPairs(side(0), side(1))

    def build(self, data: PreparedData, device: torch.device) -> Learner:
        set_seed(self.settings.seed, device)
        rate = self.settings.model.dropout
        pairs = self.encode(data, data.training_text())
        self._check_coverage(pairs)
        assert self.start.languages
        if lacking := self.start.languages.lacking:
            log.warning("%s lacks %s, and must learn it from your pairs alone.", self.start.name, " and ".join(lacking))
        network = self.start.open_model(dropout=rate, dropout_rate=rate, **dict.fromkeys(_NO_OTHER_DROPOUT, 0.0))
        trained_tokens = list(self.start.languages.added) if self.settings.train.freeze_unseen else None
        model = PretrainedSeq2Seq(network.to(device), self.settings.compute, trained_tokens).train()
        return Trainer(model, self.batches(pairs, device, (self.settings.seed,), data.epoch_rows()), self.schedule)

    def _check_coverage(self, pairs: TokenPairs) -> None:
        share = (pairs.target.tokens == self.text[0].original.unk_token_id + OFFSET).mean()
        message = f"{share:.0%} of the target text's tokens are not in the vocabulary of {self.start.name}"
        if share > 25 * _MANY_UNKNOWN:
            raise DataError(f"init_from: {message}. Choose a model that knows this script, or leave init_from out.")
        if share > _MANY_UNKNOWN:
            log.warning("%s, so it cannot learn to write them.", message)


class FineTuning(Training):
    title = "Fine-tuning"
    blueprint: PretrainedBlueprint

    def __init__(self, job: Job) -> None:
        super().__init__(job, PretrainedBlueprint(job.settings, {}))

    def run(self) -> tuple[PretrainedTranslator, TrainingSummary]:
        start, (tokenizer, config) = self.blueprint.start, self.blueprint.text
        summary = self.fit(start.open_model)
        del self.learner  # frees the optimiser's state
        network = start.open_model()  # with its own config, whose dropout was changed for the training
        network.load_state_dict(cast(PretrainedSeq2Seq, self.model).network.state_dict())
        config = config.decoding_with(self.settings.decode)
        return PretrainedTranslator(network.to(self.job.device), tokenizer, config, start), summary
