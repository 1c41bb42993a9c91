"""Batched beam search over any architecture's cached decoder state."""

import torch
from torch import Tensor

from oodnas.model.seq2seq import Seq2Seq
from oodnas.tokens import BOS, EOS, NEVER_GENERATED, PAD


def length_limits(source: Tensor) -> Tensor:
    """The most tokens, EOS included, that each sentence's translation may have."""
    return 2 * (source != PAD).sum(1) + 10


def _penalty(length: Tensor | int, alpha: float) -> Tensor | float:
    """Wu et al.'s (2016) length penalty."""
    penalty: Tensor | float = ((5 + length) / 6) ** alpha
    return penalty


@torch.inference_mode()
def beam_search(
    model: Seq2Seq,
    source: Tensor,
    beam: int,
    length_penalty: float,
    limits: Tensor | None = None,
    shortest: int = 1,
    repeat_penalty: float = 0.0,
) -> list[list[int]]:
    """Each sentence's best translation, of at least `shortest` tokens and without its EOS.

    A sentence's result does not depend on its batch. The beam holds raw log-probabilities; the length penalty only
    ranks finished hypotheses. `repeat_penalty` is in nats, for each earlier time that a pair of tokens has come.
    """
    device, dtype = source.device, model.embedding.dtype
    limits = length_limits(source) if limits is None else limits
    results: list[list[int]] = [[] for _ in source]
    state = model.start(source)

    # All of these shrink as sentences finish.
    sentences = torch.arange(len(source), device=device)
    best = torch.full((len(source),), -torch.inf, dtype=dtype, device=device)  # of the finished hypotheses
    finished = torch.zeros_like(sentences)
    scores = torch.zeros(len(source), 1, dtype=dtype, device=device)  # a beam starts as one hypothesis
    tokens = torch.full((len(source), 1), BOS, device=device)

    while len(sentences):
        length, held = tokens.size(1), scores.size(1)
        log_probs, state = model.step(tokens[:, -1], state)
        if repeat_penalty:
            _penalise_repeats(log_probs, tokens, source[sentences].repeat_interleave(held, 0), repeat_penalty)
        log_probs[:, [*NEVER_GENERATED, EOS] if length <= shortest else [*NEVER_GENERATED]] = -torch.inf
        ending = log_probs[:, EOS].view(-1, held) + scores
        log_probs[:, EOS] = -torch.inf
        scores, parents, words = _best_extensions(log_probs, scores, beam)

        # A hypothesis ends if that ranks among the beam's best moves, or if it has run out of room.
        at_limit = length >= limits
        cutoff = torch.cat([scores, ending], dim=1).topk(scores.size(1)).values[:, -1:]
        ending = ending.masked_fill((ending < cutoff) & ~at_limit[:, None], -torch.inf)
        finished += ending.isfinite().sum(1)
        ranked, ender = (ending / _penalty(length, length_penalty)).max(1)
        improved = (ranked > best).nonzero().squeeze(1)
        winners = tokens[improved * held + ender[improved], 1:]
        for sentence, translation in zip(sentences[improved].tolist(), winners.tolist(), strict=True):
            results[sentence] = translation
        best = torch.maximum(best, ranked)

        # Stop once no open hypothesis can win, or a beam's worth have ended and none open is ahead.
        hopeless = best >= scores[:, 0] / _penalty(limits, length_penalty)
        settled = (finished >= beam) & (best >= scores[:, 0] / _penalty(length, length_penalty))
        open_rows = (~(at_limit | hopeless | settled)).nonzero().squeeze(1)
        shrinks = len(open_rows) < len(sentences)
        hypotheses = (parents[open_rows] + held * open_rows[:, None]).flatten()
        state = state.select(hypotheses, open_rows if shrinks else None)
        tokens = torch.cat([tokens[hypotheses], words[open_rows].view(-1, 1)], dim=1)
        if shrinks:
            sentences, best, finished, scores, limits = (
                tensor[open_rows] for tensor in (sentences, best, finished, scores, limits)
            )
    return results


def _penalise_repeats(log_probs: Tensor, tokens: Tensor, source: Tensor, penalty: float) -> None:
    """Charge a token for each time that it has followed the last one, beyond the source's own repeats."""
    written = tokens[:, 1:]  # no other token can be a repeat

    def followers(text: Tensor) -> Tensor:
        counts = torch.zeros_like(log_probs, dtype=torch.int32)
        return counts.scatter_add_(1, text[:, 1:], (text[:, :-1] == tokens[:, -1:]).int()).gather(1, written)

    repeats = (followers(tokens) - (followers(source) - 1).clamp_min_(0)).clamp_min_(0)
    log_probs.scatter_(1, written, log_probs.gather(1, written) - penalty * repeats)


def _best_extensions(log_probs: Tensor, scores: Tensor, beam: int) -> tuple[Tensor, Tensor, Tensor]:
    """The next beam: its scores, which hypothesis each extends, and by which word. All [sentences, beam]."""
    (count, held), width = scores.shape, min(beam, log_probs.size(1))
    word_scores, words = log_probs.topk(width)
    best, picks = (word_scores + scores.view(-1, 1)).view(count, -1).topk(min(beam, held * width))
    return best, picks // width, words.view(count, -1).gather(1, picks)
