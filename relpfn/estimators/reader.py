"""Run a backbone on a fitted estimator's contexts: each is encoded once, and queries stream past it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from relpfn.estimators.contexts import Context
from relpfn.model.backbone import Backbone, fast_arithmetic
from relpfn.model.residual import OnResiduals

# A row's sums must round alike in any batch. In float32 it is enough that chunks are a multiple of the widest vector.
# bfloat16 would magnify the least difference, so there every chunk has the same length.
CHUNK, LANES = 256, 64
LONG_CONTEXT = 512  # rows; shorter contexts gain less from bfloat16 than the padding costs


class Reader:
    def __init__(self, model: Backbone, contexts: Sequence[Context], device: torch.device, fast: bool) -> None:
        """`fast` allows bfloat16, in which the shipped networks were trained, where the hardware has it."""
        model = (model if device.type == "cpu" else deepcopy(model).to(device)).eval()
        self.models = [OnResiduals(model) if context.on_residuals else model for context in contexts]
        self.contexts, self.device = contexts, device
        self.fast = fast and max(len(context.y) for context in contexts) >= LONG_CONTEXT
        with torch.inference_mode(), self._arithmetic():
            self.memories = [
                model.encode(self._tensor(context.x), self._tensor(context.shown_labels()))
                for model, context in zip(self.models, contexts, strict=True)
            ]

    def answers(self, x: np.ndarray) -> Iterator[tuple[Context, np.ndarray, np.ndarray]]:
        """Each context, the rows of `x` that lie in its region, and the backbone's output for them."""
        for context, model, memory in zip(self.contexts, self.models, self.memories, strict=True):
            rows = context.region.rows_inside(x, context.columns)
            if len(rows):
                yield context, rows, self._decode(model, memory, x[np.ix_(rows, context.columns)])

    def _decode(self, model: Backbone, memory: Any, x: np.ndarray) -> np.ndarray:
        padding = -len(x) % (CHUNK if self.fast else LANES)
        with torch.inference_mode(), self._arithmetic():
            chunks = self._tensor(np.pad(x, ((0, padding), (0, 0)))).split(CHUNK, 1)
            output = torch.cat([model.decode(memory, chunk)[0] for chunk in chunks])
        return output[: len(x)].cpu().double().numpy()  # in this order: some devices have no float64

    def _arithmetic(self) -> AbstractContextManager[Any]:
        return fast_arithmetic(self.device) if self.fast else nullcontext()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self.device)[None]
