"""The work that is timed. A formula is written once, over `xp`: whichever array library is to run it."""

import csv
import dataclasses
from collections.abc import Callable

import numpy as np

from modelsuite import Unavailable
from weftlib import SHARED


@dataclasses.dataclass
class Task:
    formula: Callable
    shapes: list  # of the operands, for each call that one run makes

    def operands(self):
        random = np.random.default_rng(0)
        return [[random.standard_normal(shape, np.float32) for shape in call] for call in self.shapes]

    def expected(self):
        return [self.formula(np, *map(np.float64, call)) for call in self.operands()]


def chain(xp, a, b):
    """Twelve ops: a scaled sum, GELU by tanh, and a difference."""
    x = a * 0.5 + b
    return (xp.tanh((x * x * x * 0.044715 + x) * 0.7978845608) + 1.0) * x * 0.5 - b


def softmax(xp, x):
    powers = xp.exp(x - xp.amax(x, -1, keepdims=True))
    return powers / xp.sum(powers, -1, keepdims=True)


def layer_norm(xp, x, scale, bias):
    centred = x - xp.mean(x, -1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, -1, keepdims=True) + 1e-5) * scale + bias


def product(xp, a, b):
    return a @ b


def dense_layer(xp, a, b, bias):
    return xp.tanh((a @ b + bias) * 0.03125)


def googlenet():
    path = SHARED / "googlenet-gemms.csv"
    if not path.exists():
        raise Unavailable(f"{path} is absent")
    sizes = [[int(row[name]) for name in "mnk"] for row in csv.DictReader(path.read_text().splitlines())]
    return Task(product, [[(m, k), (k, n)] for m, n, k in sizes])
