"""A small trained network on a frame of features. It is what a distilled model is, and what orders recommendations."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from relpfn.estimators.model_file import Arrays, Header
from relpfn.features.encoding import Encoding, encode, fit_encodings

LEVELS = 12  # of a category that get an input each
BATCH = 256
CHUNK = 4096  # rows answered at a time, so that they stay in the cache
PATH_STEPS = 16

Loss = Callable[[Tensor, Tensor], Tensor]


class Network(nn.Module):
    """Two hidden layers. A number enters squashed, and beside a flag if it can be missing; a category as flags."""

    numbers: Tensor  # the columns that hold numbers
    limits: Tensor  # (2, numbers): the least and the most that training showed
    flagged: Tensor  # each flag's column
    codes: Tensor  # the code that sets each flag; NaN for "missing"
    centre: Tensor  # of each input
    scale: Tensor

    def __init__(self, encodings: dict[str, Encoding], buffers: dict[str, Tensor], width: int, outputs: int) -> None:
        super().__init__()
        self.encodings = encodings
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.layers = nn.Sequential(
            nn.Linear(len(self.centre), width),
            nn.SiLU(),
            nn.Linear(width, width // 2),
            nn.SiLU(),
            nn.Linear(width // 2, outputs),
        )

    @classmethod
    def trained(
        cls, frame: pd.DataFrame, targets: np.ndarray, loss: Loss, steps: int, width: int = 128, decay: float = 0.05
    ) -> Self:
        """Fit to `targets` (rows, outputs) by `steps` batches. The result is the same each time."""
        encodings = {frame.columns[position]: encoding for position, encoding in fit_encodings(frame).items()}
        x, y = _encoded(frame, encodings), torch.tensor(targets, dtype=torch.float32)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            network = cls(encodings, _input_buffers(x, encodings), width, y.shape[1])
            inputs = network._inputs(x)
            network.centre, network.scale = inputs.mean(0), inputs.std(0, correction=0).clamp(min=0.3)
            inputs = inputs.sub_(network.centre).div_(network.scale)
            optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps, pct_start=0.1)
            order = torch.cat([torch.randperm(len(x)) for _ in range(steps * BATCH // len(x) + 1)])
            for batch in order.split(BATCH)[:steps]:
                optimiser.zero_grad()
                loss(network.layers(inputs[batch]), y[batch]).backward()
                optimiser.step()
                schedule.step()
        return network.requires_grad_(False)

    def outputs(self, frame: pd.DataFrame) -> np.ndarray:
        chunks = _encoded(frame, self.encodings).split(CHUNK)
        return torch.cat([self.layers(self._inputs(chunk)) for chunk in chunks]).double().numpy()

    def contributions(self, frame: pd.DataFrame, output: np.ndarray) -> np.ndarray:
        """(rows, columns): what each column adds to a row's `output`, on the straight way from the average row to it.

        These are integrated gradients (Sundararajan, Taly and Yan, 2017).
        """
        x, parts = _encoded(frame, self.encodings), []
        for chunk, chosen in zip(x.split(CHUNK), torch.tensor(output).split(CHUNK), strict=True):
            inputs = self._inputs(chunk)
            slope = torch.zeros_like(inputs)
            with torch.enable_grad():
                for step in range(PATH_STEPS):
                    point = (inputs * (step + 0.5) / PATH_STEPS).requires_grad_()
                    slope += torch.autograd.grad(self.layers(point).gather(1, chosen[:, None]).sum(), point)[0]
            column_of_input = torch.cat([self.numbers, self.flagged])
            parts.append(torch.zeros(chunk.shape).index_add_(1, column_of_input, inputs * slope / PATH_STEPS))
        read = pd.DataFrame(torch.cat(parts)[:, : len(self.encodings)].numpy(), columns=list(self.encodings))
        return np.asarray(read.reindex(columns=frame.columns, fill_value=0), float)

    def average_outputs(self) -> np.ndarray:
        """The outputs for the average row, from which `contributions` start."""
        return np.asarray(self.layers(torch.zeros_like(self.centre)).double().numpy())

    def export(self) -> tuple[Header, Arrays]:
        header = {"encodings": {name: asdict(encoding) for name, encoding in self.encodings.items()}}
        return header, {f"network/{name}": tensor.numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def restore(cls, header: Header, arrays: Arrays) -> Self:
        state = {n.removeprefix("network/"): torch.tensor(a) for n, a in arrays.items() if n.startswith("network/")}
        buffers = {name: tensor for name, tensor in state.items() if not name.startswith("layers.")}
        encodings = {name: Encoding(**fields) for name, fields in header["encodings"].items()}
        with torch.random.fork_rng(devices=[]):
            network = cls(encodings, buffers, len(state["layers.0.bias"]), len(state["layers.4.bias"]))
        network.load_state_dict(state)
        return network.requires_grad_(False)

    def _inputs(self, x: Tensor) -> Tensor:
        by_column = x.T  # that is how `encode` lays it out
        numbers = _squashed(by_column[self.numbers].clamp(*self.limits[:, :, None]))
        flagged, codes = by_column[self.flagged], self.codes[:, None]
        flags = (flagged == codes) | (flagged.isnan() & codes.isnan())
        return torch.cat([numbers.nan_to_num_(), flags]).T.sub_(self.centre).div_(self.scale)


def _squashed(x: Tensor) -> Tensor:
    return x.abs().log1p_().copysign_(x)


def _encoded(frame: pd.DataFrame, encodings: dict[str, Encoding]) -> Tensor:
    return torch.from_numpy(encode(frame[list(encodings)], dict(enumerate(encodings.values()))))


def _input_buffers(x: Tensor, encodings: dict[str, Encoding]) -> dict[str, Tensor]:
    numbers, flags = [], []
    for column, encoding in enumerate(encodings.values()):
        if encoding.kind == "category":
            flags += [(column, float(code)) for code in range(min(LEVELS, len(encoding.labels)))]
        if encoding.kind != "category" or len(encoding.labels) > LEVELS:
            numbers.append(column)
        if x[:, column].isnan().any():
            flags.append((column, np.nan))
    numbers = numbers or [0]
    seen = x[:, numbers].nan_to_num()
    return {
        "numbers": torch.tensor(numbers),
        "limits": torch.stack([seen.amin(0), seen.amax(0)]),
        "flagged": torch.tensor([column for column, _ in flags], dtype=torch.long),
        "codes": torch.tensor([code for _, code in flags], dtype=torch.float32),
        "centre": torch.zeros(len(numbers) + len(flags)),
        "scale": torch.ones(len(numbers) + len(flags)),
    }
