"""A trained model: the paper's network, the weights of the time-aligned evidence, and how the two are blended."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from app.errors import BadInput
from app.ragged import Array
from app.tracks.linking.alignment import FEATURES, align
from app.tracks.linking.bundle import Bundle
from app.tracks.linking.network import MOST_KNOWN, Network, known_share, tokens_of
from app.tracks.linking.tokens import PRECISIONS

Scorer = Literal["best", "evidence", "paper"]
FILE = "model.safetensors"
MOST_BYTES = 64 * 1024 * 1024
WIDTH = 64
_PAIRS_AT_ONCE = 20_000


class About(msgspec.Struct):
    format: Literal[1]
    precision: Annotated[int, msgspec.Meta(ge=PRECISIONS[0], le=PRECISIONS[-1])]
    known: Annotated[int, msgspec.Meta(ge=1, le=MOST_KNOWN)]
    clock_s: Annotated[float, msgspec.Meta(gt=0)]


class Scores(NamedTuple):
    probability: Array
    offset_s: Array  # by which the second track's clock is ahead; NaN where they share no time
    begin: Array  # of the time that they share
    end: Array


class Weigher(nn.Module):
    """From the features of an alignment to log-odds."""

    def __init__(self) -> None:
        super().__init__()
        self.low, self.high = nn.Buffer(torch.zeros(FEATURES)), nn.Buffer(torch.ones(FEATURES))
        self.layers = nn.Sequential(
            nn.Linear(FEATURES, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        """What lies beyond the range of the training pairs counts as its end."""
        odds: Tensor = self.layers(4 * ((features - self.low) / (self.high - self.low)).clamp(0, 1) - 2)[:, 0]
        return odds


class Model(nn.Module):
    def __init__(self, about: About) -> None:
        super().__init__()
        self.about, self.network, self.weigher = about, Network(about.known), Weigher()
        self.dictionary = nn.Buffer(torch.zeros(about.known, dtype=torch.int64))
        self.blend = nn.Buffer(torch.zeros(2))

    def tokens(self, tracks: Bundle) -> Tensor:
        return tokens_of(tracks, self.about.precision, self.dictionary.numpy())

    def score(self, tracks: Bundle, a: Array, b: Array, scorer: Scorer = "best") -> Scores:
        """The chance that tracks `a[i]` and `b[i]` are one vehicle, where that was as likely as not beforehand."""
        parts = []
        for at in range(0, len(a), _PAIRS_AT_ONCE):
            used, pairs = np.unique([a[at : at + _PAIRS_AT_ONCE], b[at : at + _PAIRS_AT_ONCE]], return_inverse=True)
            parts.append(self._score(tracks.take(used), pairs[0], pairs[1], scorer))
        return Scores(*map(np.concatenate, zip(Scores(*np.empty((4, 0))), *parts, strict=True)))

    @torch.no_grad()
    def opinions(self, tracks: Bundle, a: Array, b: Array, features: Array) -> tuple[Tensor, Tensor]:
        """What `blend` weighs, and the network's own log-odds. It counts as far as it knows the places."""
        tokens = self.tokens(tracks)
        odds, known = self.network.score(tokens, a, b), known_share(tokens)
        return torch.stack([self.weigher(torch.from_numpy(features)), odds * known[a] * known[b]], 1), odds

    @torch.no_grad()
    def _score(self, tracks: Bundle, a: Array, b: Array, scorer: Scorer) -> Scores:
        features, offset, begin, end = align(tracks, a, b, self.about.clock_s)
        if scorer == "evidence":
            odds = self.weigher(torch.from_numpy(features))
        else:
            opinions, own = self.opinions(tracks, a, b, features)
            odds = own if scorer == "paper" else opinions @ self.blend
        apart = begin - end > self.about.clock_s
        probability = odds.double().sigmoid().numpy() * (~apart | (scorer == "paper"))
        return Scores(probability, np.where(apart, np.nan, offset), begin, end)


def save_model(model: Model, path: Path) -> None:
    path.write_bytes(save(model.state_dict(), {"link": msgspec.json.encode(model.about).decode()}))


def load_model(folder: Path) -> Model:
    """The folder, or the file in it."""
    if not (path := folder / FILE if folder.is_dir() else folder).is_file():
        raise BadInput(f"there is no model at {folder}: make one with `gantrycast link train`")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError
        with safe_open(path, "pt") as file:
            model = Model(msgspec.json.decode((file.metadata() or {})["link"], type=About))
            model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
    except (SafetensorError, KeyError, ValueError, RuntimeError):
        raise BadInput(f"{path} is damaged, or is not a model of `gantrycast link train`") from None
    return model.eval()
