"""A small neural network that gives every horizon at once, trained on the relative error of travel times.

scikit-learn's has only squared error, which a few jams would rule, and no way to leave a gap among the targets.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from app.travel.grid import Floats, Ints

HIDDEN = (192, 128)
EMBEDDED = 12  # numbers that are learnt for each key
BATCH = 1024
RATE = 3e-3
DECAY = 0.25
OUTPUT_SCALE = 0.2


@dataclass(frozen=True)
class Examples:
    inputs: Floats
    keys: Ints  # [example, key]: rows of the embedding
    targets: Floats  # logarithms
    weights: Floats  # of each target; 0 for a gap


class Perceptron(msgspec.Struct, frozen=True):
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    embedding: np.ndarray

    @classmethod
    def trained(cls, examples: Examples, keys: int, batches: int, random: np.random.Generator) -> Self:
        """AdamW, at a rate that rises briefly and then falls to nothing."""
        sizes = [examples.inputs.shape[1] + EMBEDDED * examples.keys.shape[1], *HIDDEN, examples.targets.shape[1]]
        weights = [(random.normal(size=shape) / np.sqrt(shape[0])).astype(np.float32) for shape in pairwise(sizes)]
        weights[-1] *= 0
        network = cls(weights, [np.zeros(n, np.float32) for n in sizes[1:]], np.zeros((keys, EMBEDDED), np.float32))
        parameters = [*network.weights, *network.biases, network.embedding]
        means, squares = ([np.zeros_like(values) for values in parameters] for _ in range(2))
        epochs = 1 + batches * BATCH // len(examples.keys)
        order = np.concatenate([random.permutation(len(examples.keys)) for _ in range(epochs)])
        for step in range(1, batches + 1):
            rate = RATE * min(20 * step / batches, 1 - (step - 1) / batches)
            gradients = network.gradients(examples, order[(step - 1) * BATCH : step * BATCH])
            for values, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
                gradient += 1e-12  # keeps idle units from denormal numbers, which are slow
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                values *= 1 - rate * DECAY
                values -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
        return network

    def __call__(self, inputs: Floats, keys: Ints) -> Floats:
        return self._layers(inputs, keys)[-1]

    def _layers(self, inputs: Floats, keys: Ints) -> list[Floats]:
        layers = [np.concatenate([inputs, self.embedding[keys].reshape(len(keys), -1)], 1)]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            layer = layers[-1] @ weights
            layer += biases
            layers.append(np.maximum(layer, 0, out=layer) if weights is not self.weights[-1] else layer * OUTPUT_SCALE)
        return layers

    def gradients(self, examples: Examples, batch: Ints) -> list[Floats]:
        """Of the weighted mean of |exp(output - target) - 1|, for the weights, the biases and the embedding."""
        keys = examples.keys[batch]
        *layers, outputs = self._layers(examples.inputs[batch], keys)
        errors = outputs - examples.targets[batch]
        slope = (
            np.sign(errors) * np.exp(np.minimum(errors, 1.5)) * examples.weights[batch] * (OUTPUT_SCALE / len(batch))
        )
        of_weights, of_biases = [], []
        for layer, weights in zip(layers[::-1], self.weights[::-1], strict=True):
            of_weights.append(layer.T @ slope)
            of_biases.append(slope.sum(0))
            if layer is not layers[0]:
                slope = (slope @ weights.T) * (layer > 0)
        of_embedding = np.zeros_like(self.embedding)
        np.add.at(
            of_embedding, keys.ravel(), (slope @ self.weights[0][examples.inputs.shape[1] :].T).reshape(-1, EMBEDDED)
        )
        return [*of_weights[::-1], *of_biases[::-1], of_embedding]
