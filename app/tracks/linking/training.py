"""Trains a model on tracks that have no labels."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.errors import BadInput
from app.tracks.linking.alignment import align
from app.tracks.linking.bundle import Bundle
from app.tracks.linking.model import About, Model
from app.tracks.linking.network import FIRST_KNOWN, FIRST_SPARE, MASK, PAD, Network, dictionary_of, trimmed
from app.tracks.linking.pairs import FEWEST_POINTS, Pairs, make_pairs, stretches_of
from app.tracks.linking.tokens import precision_for

FEWEST_TRACKS, MOST_TRACKS = 10, 20_000
HELD_OUT = 0.15  # of the tracks: they blend and calibrate the scores, and check them
# At an effort of 1:
PRETRAINING_STEPS, TUNING_STEPS, WEIGHING_STEPS = 500, 700, 4000
EVIDENCE_PAIRS, HELD_PAIRS = 60_000, 3000
PAIRS_A_STEP = 40
MASKED = 0.15

Tell = Callable[[str, float], None]  # the stage, and how much of it is done


class Trained(NamedTuple):
    model: Model
    tracks: int
    accuracy: dict[str, float]  # of each scorer, on pairs made of the held-out tracks
    losses: dict[str, tuple[float, float]]  # of each stage: at its start and its end


def train(
    tracks: Bundle, clock_s: float, seed: int, effort: float = 1.0, pretrain: bool = True, tell: Tell = lambda *_: None
) -> Trained:
    rng, source = np.random.default_rng(seed), stretches_of(tracks)
    if len(source) < FEWEST_TRACKS:
        wanted = f"{FEWEST_TRACKS} tracks that move and have {FEWEST_POINTS} points or more"
        raise BadInput(f"training needs at least {wanted}, and there are {len(source)}")
    order = rng.permutation(len(source))[:MOST_TRACKS]
    held, source = map(source.take, np.split(order, [max(3, round(HELD_OUT * len(order)))]))

    def some(full: int, least: int = 10) -> int:
        return max(least, round(full * effort))

    precision = precision_for(source)
    dictionary = dictionary_of(source, precision)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model, losses = Model(About(1, precision, len(dictionary), clock_s)), {}
        model.dictionary[:] = torch.from_numpy(dictionary)
        tell("Making pairs", 0)
        pairs = make_pairs(source, PAIRS_A_STEP * some(TUNING_STEPS), clock_s, rng)
        tokens = model.tokens(pairs.tracks)
        if pretrain:
            losses["pretraining"] = _pretrain(model.network, tokens, some(PRETRAINING_STEPS), tell)
        losses["tuning"] = _tune(model.network, tokens, pairs, tell)
        features, same = _evidence(source, some(EVIDENCE_PAIRS, 4000), clock_s, rng, tell)
        losses["weighing"] = _weigh(model, features, same, some(WEIGHING_STEPS, 300), tell)
    tell("Calibrating", 0)
    accuracy = _calibrate(model.eval(), make_pairs(held, some(HELD_PAIRS, 300), clock_s, rng))
    return Trained(model, len(order), accuracy, losses)


def masked(tokens: Tensor, known: int) -> tuple[Tensor, Tensor]:
    """The input, and which tokens to guess. Of those, 80% are hidden, 10% replaced at random and 10% left."""
    chosen, fate = (torch.rand(tokens.shape) < MASKED) & (tokens != PAD), torch.rand(tokens.shape)
    other = torch.where(fate < 0.8, MASK, torch.randint(FIRST_SPARE, FIRST_KNOWN + known, tokens.shape))
    return torch.where(chosen & (fate < 0.9), other, tokens), chosen


def _pretrain(network: Network, tokens: Tensor, steps: int, tell: Tell) -> tuple[float, float]:
    known = network.cells.num_embeddings - FIRST_KNOWN

    def loss(rows: Tensor) -> Tensor:
        shown, chosen = masked(true := trimmed(tokens[rows]), known)
        guesses = network.guess(network(shown)[chosen])
        return functional.cross_entropy(guesses, true[chosen], reduction="sum") / chosen.sum().clamp(min=1)

    batches = _alike((tokens != PAD).sum(1), 2 * PAIRS_A_STEP)[:steps]
    return _descend(network, map(loss, batches), len(batches), 3e-3, lambda share: tell("Pre-training", share))


def _tune(network: Network, tokens: Tensor, pairs: Pairs, tell: Tell) -> tuple[float, float]:
    a, b, same = tokens[pairs.a], tokens[pairs.b], torch.from_numpy(pairs.same).float()

    def loss(rows: Tensor) -> Tensor:
        odds = network.compare(*network.pooled(torch.cat([a[rows], b[rows]])).chunk(2))
        return functional.mse_loss(odds.sigmoid(), same[rows])

    batches = _alike(torch.maximum((a != PAD).sum(1), (b != PAD).sum(1)), PAIRS_A_STEP)
    return _descend(network, map(loss, batches), len(batches), 1e-3, lambda share: tell("Tuning", share))


def _evidence(
    source: Bundle, count: int, clock_s: float, rng: np.random.Generator, tell: Tell
) -> tuple[Tensor, Tensor]:
    features, same = [], []
    for done in range(0, count, 4000):
        tell("Aligning", done / count)
        pairs = make_pairs(source, 4000, clock_s, rng)
        features.append(align(pairs.tracks, pairs.a, pairs.b, clock_s).features)
        same.append(pairs.same)
    return torch.from_numpy(np.concatenate(features)), torch.from_numpy(np.concatenate(same)).float()


def _weigh(model: Model, features: Tensor, same: Tensor, steps: int, tell: Tell) -> tuple[float, float]:
    low, high = np.quantile(features.numpy(), [0.002, 0.998], axis=0)
    model.weigher.low[:], model.weigher.high[:] = torch.from_numpy(low), torch.from_numpy(high + 0.01)
    batches = (torch.randint(len(same), [256]) for _ in range(steps))
    losses = (functional.binary_cross_entropy_with_logits(model.weigher(features[at]), same[at]) for at in batches)
    return _descend(model.weigher, losses, steps, 1e-2, lambda share: tell("Weighing the evidence", share))


def _calibrate(model: Model, pairs: Pairs) -> dict[str, float]:
    """A logistic regression, which is drawn towards the evidence as it stands, since the tracks may be few."""
    features = align(pairs.tracks, pairs.a, pairs.b, model.about.clock_s).features
    (opinions, paper), same = model.opinions(pairs.tracks, pairs.a, pairs.b, features), torch.from_numpy(pairs.same)
    model.blend[:] = plain = torch.tensor([1.0, 0.0])
    stiffness = 20.0
    for _ in range(20):
        chances = (opinions @ model.blend).sigmoid()
        slope = opinions.T @ (chances - same.float()) + stiffness * (model.blend - plain)
        curve = opinions.T * (chances * (1 - chances)) @ opinions + stiffness * torch.eye(2)
        model.blend.sub_(0.5 * torch.linalg.solve(curve, slope))
    odds = {"best": opinions @ model.blend, "evidence": opinions[:, 0], "paper": paper}
    return {name: float(((its > 0) == same).float().mean()) for name, its in odds.items()}


def _alike(lengths: Tensor, size: int) -> list[Tensor]:
    """Batches in random order, each of rows with about one length, so that little is spent on padding."""
    batches = torch.split((lengths + 4 * torch.rand(len(lengths))).argsort(), size)
    return [batches[at] for at in torch.randperm(len(batches))]


def _descend(
    module: nn.Module, losses: Iterable[Tensor], steps: int, rate: float, tell: Callable[[float], None]
) -> tuple[float, float]:
    """Gives the mean loss of the first tenth of the steps, and of the last."""
    optimiser, seen = torch.optim.AdamW(module.parameters(), rate, fused=True), []
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(10 * (at + 1), steps - at) / steps)
    for loss in losses:
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        seen.append(loss.item())
        tell(len(seen) / steps)
    return float(np.mean(seen[: steps // 10 + 1])), float(np.mean(seen[-(steps // 10 + 1) :]))
