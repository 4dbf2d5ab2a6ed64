"""Seeded inputs. Each is made in place, so that it leaves no freed memory for a call to reuse."""

from __future__ import annotations

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

Data = SimpleNamespace
"""One row's input, by name. A `note` in it is printed with the row."""


def real_data(name: str) -> Path | None:
    """The file `name` in the folder that MINRISK_DATA names, if there is one."""
    folder = os.environ.get("MINRISK_DATA")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def generator() -> np.random.Generator:
    return np.random.default_rng(0)


def dirichlet(rng: np.random.Generator, *shape: int, axis: int = -1) -> NDArray:
    probs = rng.standard_exponential(shape, np.float32)
    probs += 1e-20  # A float32 draw can be exactly 0, whose logarithm the peers would warn of.
    probs /= probs.sum(axis, keepdims=True)
    return probs


def logits(rng: np.random.Generator, *shape: int) -> NDArray:
    values = rng.standard_normal(shape, np.float32)
    values *= 2
    return values


def uniform(rng: np.random.Generator, *shape: int) -> NDArray:
    return rng.random(shape, np.float32)


def log(weights: NDArray) -> NDArray:
    with np.errstate(divide="ignore"):
        return np.log(weights)
