"""Attention for the paper's backbone. Tensors are (batch, sets, heads, tokens, head width), the queries scaled.

PyTorch's fused kernel gains nothing from bfloat16 on a CPU, so there it is worked out with plain products.
"""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from relpfn.model.backbone import MAX_LOGITS

LANES = 32  # bfloat16 values in one vector register
MANY_KEYS = 256  # from here on, the softmax costs as much as both products
LARGEST_EXPONENT = 90  # of two; bfloat16 runs out at 127
# Without cuDNN's, which is compiled for each shape, and a run meets hundreds.
ANY_SHAPE_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.dtype != torch.bfloat16 or not queries.is_cpu or _heads_at_once(queries, keys) == 0:
        return _fused(queries, keys, values)
    if torch.is_grad_enabled() or keys.shape[-2] < MANY_KEYS:
        return _with_softmax(queries, keys, values)
    sums, weights = _weighted_sums(queries, keys, values)
    in_range = weights.log2().abs() < LARGEST_EXPONENT
    if in_range.all():
        return sums / weights
    # Query by query, so that none depends on the others in its batch.
    return torch.where(in_range, sums / weights, _with_softmax(queries, keys, values))


def _fused(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    query, key, value = (part.flatten(0, 1) for part in (queries, keys, values))
    with sdpa_kernel(ANY_SHAPE_KERNELS):
        return F.scaled_dot_product_attention(query, key, value, scale=1.0).reshape(queries.shape)


def _with_softmax(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    # The softmax is six times as fast on whole registers, so the keys are padded to fill them.
    tokens = keys.shape[-2]
    keys, values = (F.pad(part, (0, 0, 0, _whole_registers(tokens) - tokens)) for part in (keys, values))
    outputs = []
    for query, key, value in _pieces(queries, keys, values):
        logits = query @ key.mT
        with torch.no_grad():  # a weight of zero gets no gradient anyway
            logits[..., tokens:] = -torch.inf
        outputs.append(logits.softmax(-1, dtype=logits.dtype) @ value)
    return torch.cat(outputs).reshape(queries.shape)


def _weighted_sums(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Attention's numerator and denominator. The largest logit is not subtracted, so they can overflow or vanish."""
    width = values.shape[-1]
    with_ones = F.pad(values, (0, _whole_registers(width + 1) - width), value=1)  # the ones sum the weights
    pieces = _pieces(queries * math.log2(math.e), keys, with_ones)
    totals = torch.cat([(query @ key.mT).exp2_() @ value for query, key, value in pieces])
    totals = totals.unflatten(0, queries.shape[:3])
    return totals[..., :width], totals[..., width, None]


def _pieces(queries: Tensor, keys: Tensor, values: Tensor) -> Iterator[tuple[Tensor, ...]]:
    size = _heads_at_once(queries, keys)
    return zip(*(part.flatten(0, 2).split(size) for part in (queries, keys, values)), strict=True)


def _heads_at_once(queries: Tensor, keys: Tensor) -> int:
    return MAX_LOGITS // (queries.shape[-2] * _whole_registers(keys.shape[-2]))


def _whole_registers(count: int) -> int:
    return LANES * math.ceil(count / LANES)
