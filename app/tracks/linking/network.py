"""The paper's network: a Transformer over a track's cells, with a head for masked cells and a Siamese head."""

import numpy as np
import torch
from torch import Tensor, nn

from app.ragged import Array, owners, ranges
from app.tracks.linking.bundle import Bundle
from app.tracks.linking.tokens import MOST_CELLS, cells_of

EMBEDDING, HIDDEN, LAYERS, HEADS = 32, 128, 4, 32
PAD, MASK, FIRST_SPARE = 0, 1, 2
SPARE = 509  # tokens that the cells outside the dictionary share, so that a new cell is the same token in both tracks
FIRST_KNOWN = FIRST_SPARE + SPARE
MOST_KNOWN = 8000
_TRACKS_AT_ONCE = 128

# These matrices are small. On a busy machine, threads that wait for each other take many times longer than one alone.
torch.set_num_threads(1)


def dictionary_of(tracks: Bundle, precision: int) -> Array:
    """The cells that the tracks most often run through, in order."""
    cells, counts = np.unique(cells_of(tracks, precision)[1], return_counts=True)
    return np.sort(cells[np.argsort(-counts, kind="stable")[:MOST_KNOWN]])


def tokens_of(tracks: Bundle, precision: int, dictionary: Array) -> Tensor:
    """A padded row for each track."""
    first, cells = cells_of(tracks, precision)
    place = np.minimum(dictionary.searchsorted(cells), len(dictionary) - 1)
    rows = np.full((len(tracks), MOST_CELLS), PAD)
    known = dictionary[place] == cells
    rows[owners(first), ranges(0 * first[1:], np.diff(first))] = np.where(
        known, FIRST_KNOWN + place, FIRST_SPARE + cells % SPARE
    )
    return torch.from_numpy(rows)


def known_share(tokens: Tensor) -> Tensor:
    return (tokens >= FIRST_KNOWN).sum(1) / (tokens != PAD).sum(1)


def trimmed(tokens: Tensor) -> Tensor:
    return tokens[:, : int((tokens != PAD).sum(1).max())]


class Network(nn.Module):
    def __init__(self, known: int) -> None:
        super().__init__()
        self.cells, self.places = nn.Embedding(FIRST_KNOWN + known, EMBEDDING), nn.Embedding(MOST_CELLS, HIDDEN)
        nn.init.normal_(self.places.weight, std=0.1)
        self.widen, self.norm = nn.Linear(EMBEDDING, HIDDEN), nn.LayerNorm(HIDDEN)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(HIDDEN, HEADS, HIDDEN, dropout=0.0, batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.guess = nn.Sequential(nn.Linear(HIDDEN, EMBEDDING), nn.Linear(EMBEDDING, FIRST_KNOWN + known))
        self.judge = nn.Linear(3 * HIDDEN, 1)
        # It starts as a comparison of two bags of cells, from where it learns in far fewer steps.
        for name, weight in self.layers.named_parameters():
            if "out_proj" in name or "linear2" in name:
                nn.init.zeros_(weight)
        nn.init.zeros_(self.judge.weight)
        nn.init.constant_(self.judge.weight[:, 2 * HIDDEN :], -8 / HIDDEN)
        nn.init.constant_(self.judge.bias, 1.5)

    def forward(self, tokens: Tensor) -> Tensor:
        """A vector for each token."""
        states = self.widen(self.cells(tokens)) + self.places.weight[: tokens.shape[1]]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=tokens == PAD)
        normal: Tensor = self.norm(states)
        return normal

    def pooled(self, tokens: Tensor) -> Tensor:
        """A vector for each track."""
        real = ((tokens := trimmed(tokens)) != PAD)[..., None]
        mean: Tensor = (self(tokens) * real).sum(1) / real.sum(1)
        return mean

    def compare(self, u: Tensor, v: Tensor) -> Tensor:
        """Log-odds. It is the mean of both orders, which have one meaning."""
        mean = (u + v) / 2
        odds: Tensor = self.judge(torch.cat([mean, mean, (u - v).abs()], 1))[:, 0]
        return odds

    @torch.no_grad()
    def score(self, tokens: Tensor, a: Array, b: Array) -> Tensor:
        vectors = torch.empty(len(tokens), HIDDEN)
        for alike in torch.split((tokens != PAD).sum(1).argsort(stable=True), _TRACKS_AT_ONCE):
            vectors[alike] = self.pooled(tokens[alike])
        return self.compare(vectors[a], vectors[b])
