"""The values of operators that only CUDA has. Each first takes the results to fill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import randomness
from .memory import widen

Results = Sequence[Tensor]


@dataclass(frozen=True)
class _Attention:
    """Its tensors run over batches, heads, tokens and features."""

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    #: The highest diagonal that counts, if it is causal.
    diagonal: int | None
    scale: float | None

    def forward(self, output: Tensor, log_sums: Tensor, seed: Tensor) -> None:
        if self.dropout:
            _first_word(seed).fill_(randomness.save())
        for batch, kept in enumerate(self._kept(randomness.current())):
            _, _, value, scores = self._parts(batch)
            output[batch] = (scores.softmax(-1).nan_to_num(0) * kept) @ value
            if log_sums.numel():
                log_sums[batch, :, : scores.size(1)] = scores.logsumexp(-1)

    def backward(self, gradients: Sequence[Tensor | None], upstream: Tensor, seed: Tensor) -> None:
        generator = randomness.restored(int(_first_word(seed))) if self.dropout else None
        for batch, kept in enumerate(self._kept(generator)):
            query, key, value, scores = self._parts(batch)
            weights, above = scores.softmax(-1).nan_to_num(0), widen(upstream[batch])
            of_weights = above @ value.mT * kept
            of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
            of_query = of_scores @ key * self._scale()
            of_key = of_scores.mT @ query * self._scale()
            computed = (of_query, of_key, (weights * kept).mT @ above, of_scores)
            for gradient, each in zip(gradients, computed, strict=False):
                if gradient is not None:
                    gradient[batch] = each.unflatten(0, (gradient.size(1), -1)).sum(1)

    def _scale(self) -> float:
        return float(self.query.size(-1) ** -0.5) if self.scale is None else self.scale

    def _kept(self, generator: torch.Generator | None) -> Any:
        """For each batch, what dropout multiplies the weights by."""
        if not self.dropout:
            return [1] * len(self.query)
        mask = torch.empty(*self.query.shape[:3], self.key.size(2), dtype=torch.float32)
        return mask.bernoulli_(1 - self.dropout, generator=generator) / ((1 - self.dropout) or 1)

    def _parts(self, batch: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        query = widen(self.query[batch])
        sharing = len(query) // self.key.size(1)
        key, value = (
            widen(it[batch]).repeat_interleave(sharing, 0) for it in (self.key, self.value)
        )
        scores = query @ key.mT * self._scale()
        if self.bias is not None:
            scores += self.bias[batch % len(self.bias)]
        if self.diagonal is not None:
            scores += torch.full_like(scores[0], -torch.inf).triu(self.diagonal + 1)
        return query, key, value, scores


def _first_word(seed: Tensor) -> Tensor:
    """The forward pass leaves the number of its generator's state here for the backward one."""
    return seed.view(-1)[:1].view(torch.int64)


def _flash(
    query: Tensor, key: Tensor, value: Tensor, dropout: float, is_causal: bool, scale: float | None
) -> _Attention:
    diagonal = key.size(2) - query.size(2) if is_causal else None
    return _Attention(query, key, value, None, dropout, diagonal, scale)


def _flash_forward(results: Results, *args: Any, scale: float | None) -> None:
    query, key, value, dropout, is_causal, _ = args
    _flash(query, key, value, dropout, is_causal, scale).forward(results[0], results[1], results[6])


def _flash_backward(results: Results, *args: Any, scale: float | None) -> None:
    upstream, query, key, value, *_, dropout, is_causal, seed, _ = args
    _flash(query, key, value, dropout, is_causal, scale).backward(results, upstream, seed)


def _efficient_forward(results: Results, *args: Any, scale: float | None) -> None:
    query, key, value, bias, _, dropout, is_causal = args
    _Attention(query, key, value, bias, dropout, 0 if is_causal else None, scale).forward(
        *results[:3]
    )


def _efficient_backward(results: Results, *args: Any, scale: float | None) -> None:
    upstream, query, key, value, bias, _, _, seed, _, dropout, _, is_causal = args
    attention = _Attention(query, key, value, bias, dropout, 0 if is_causal else None, scale)
    attention.backward(results, upstream, seed)


def _dropout(results: Results, source: Tensor, share: float, is_training: bool | None) -> None:
    """The CPU's own kernel takes no generator."""
    kept = 1 if is_training is False else 1 - share
    mask = torch.empty_like(source).bernoulli_(kept, generator=randomness.current())
    _fill(results, widen(source) * mask / (kept or 1), mask)


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return widen(gates) if bias is None else widen(gates) + bias


def _fill(results: Sequence[Tensor | None], *values: Tensor) -> None:
    for result, value in zip(results, values, strict=True):
        if result is not None:
            result.copy_(value)


def _lstm_forward(
    results: Results, from_input: Tensor, from_hidden: Tensor, cell: Tensor, *biases: Tensor | None
) -> None:
    sums = _biased(from_input, biases[0]) + _biased(from_hidden, biases[1])
    entry, forget, new, leave = sums.chunk(4, 1)
    gates = (entry.sigmoid(), forget.sigmoid(), new.tanh(), leave.sigmoid())
    next_cell = gates[1] * cell + gates[0] * gates[2]
    _fill(results, gates[3] * next_cell.tanh(), next_cell, torch.cat(gates, 1))


def _lstm_backward(
    results: Results, of_hidden: Tensor | None, of_cell: Tensor | None, *saved: Any
) -> None:
    cell, next_cell, gates, _ = saved
    entry, forget, new, leave = widen(gates).chunk(4, 1)
    squashed = widen(next_cell).tanh()
    above: Any = 0 if of_hidden is None else of_hidden
    total = above * leave * (1 - squashed**2) + (0 if of_cell is None else of_cell)
    of_entry = total * new * entry * (1 - entry)
    of_forget = total * cell * forget * (1 - forget)
    of_leave = above * squashed * leave * (1 - leave)
    of_gates = torch.cat([of_entry, of_forget, total * entry * (1 - new**2), of_leave], 1)
    _fill(results, of_gates, total * forget, of_gates.sum(0))


def _gru_forward(
    results: Results,
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    *biases: Tensor | None,
) -> None:
    own, recurrent = (
        _biased(from_input, biases[0]).chunk(3, 1),
        _biased(from_hidden, biases[1]).chunk(3, 1),
    )
    reset, keep = (own[0] + recurrent[0]).sigmoid(), (own[1] + recurrent[1]).sigmoid()
    new = (own[2] + reset * recurrent[2]).tanh()
    _fill(
        results, new + keep * (hidden - new), torch.cat([reset, keep, new, hidden, recurrent[2]], 1)
    )


def _gru_backward(results: Results, upstream: Tensor, saved: Tensor, _has_bias: bool) -> None:
    reset, keep, new, hidden, recurrent = widen(saved).chunk(5, 1)
    of_new = upstream * (1 - keep) * (1 - new**2)
    of_keep = upstream * (hidden - new) * keep * (1 - keep)
    of_reset = of_new * recurrent * reset * (1 - reset)
    of_input = torch.cat([of_reset, of_keep, of_new], 1)
    of_hidden = torch.cat([of_reset, of_keep, of_new * reset], 1)
    _fill(results, of_input, of_hidden, upstream * keep, of_input.sum(0), of_hidden.sum(0))


BY_NAME: dict[str, Callable[..., None]] = {
    "_scaled_dot_product_flash_attention": _flash_forward,
    "_scaled_dot_product_flash_attention_backward": _flash_backward,
    "_scaled_dot_product_efficient_attention": _efficient_forward,
    "_scaled_dot_product_efficient_attention_backward": _efficient_backward,
    "native_dropout": _dropout,
    "_thnn_fused_lstm_cell": _lstm_forward,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru_forward,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}
