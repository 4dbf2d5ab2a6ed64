from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..data import Data
from . import Prepared


def masked_argmin(data: Data) -> Prepared:
    return _jitted(
        lambda values, allowed: jnp.where(allowed, values, jnp.inf).argmin(1),
        data.values,
        data.allowed,
    )


def marginals(data: Data) -> Prepared:
    return _jitted(_forward_backward, data.logits, data.transitions)


def _forward_backward(logits: jax.Array, transitions: jax.Array) -> jax.Array:
    def forward(alpha: jax.Array, logit: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
        emission = jnp.exp(logit - logit.max(1, keepdims=True))
        emission /= (alpha * emission).sum(1, keepdims=True)
        alpha *= emission
        return alpha @ transitions, (alpha, emission)

    def backward(beta: jax.Array, step: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        alpha, emission = step
        return (beta * emission) @ transitions.T, alpha * beta

    ones = jnp.ones_like(logits[:, 0])
    _, steps = jax.lax.scan(forward, ones, logits.swapaxes(0, 1))
    return jax.lax.scan(backward, ones, steps, reverse=True)[1].swapaxes(0, 1)


def _jitted(function: Callable[..., jax.Array], *arrays: NDArray) -> Prepared:
    compiled, on_device = jax.jit(function), jax.device_put(arrays)
    return Prepared(lambda: compiled(*on_device).block_until_ready(), np.asarray)
