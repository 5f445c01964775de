"""Kernels for the rarer random ops: quantiles, which turn uniform values into others, and draws from a given seed."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels import random
from rayflow.kernels.registry import Array, kernel


@kernel("_GammaQuantile")
def gamma_quantile(alpha: Array, chance: Array) -> Array:
    from scipy.special import gammaincinv

    return np.maximum(gammaincinv(alpha, chance), np.finfo(alpha.dtype).tiny)


@kernel("_PoissonQuantile")
def poisson_quantile(rate: Array, chance: Array) -> Array:
    from scipy.special import pdtr, pdtrik

    # The continuous inverse may be a little too high.
    above = np.ceil(np.nan_to_num(pdtrik(chance, rate)))
    below = np.maximum(above - 1, 0)
    return np.where(rate == 0, 0, np.where(pdtr(below, rate) >= chance, below, above))


class FromSeed:
    """In place of a `RandomStream`, one that always starts at the same place."""

    def __init__(self, seed: Array) -> None:
        if seed.shape != (2,):
            raise ValueError(f"The seed of a stateless op must be two integers, but has shape {seed.shape}.")
        self._key = seed.astype(np.uint64)

    def next(self, step: Any) -> np.random.Generator:
        return np.random.Generator(np.random.Philox(key=self._key))


def _source(seed: Array) -> dict[str, Any]:
    return {"stream": FromSeed(seed), "step": None}


kernel("StatelessRandomUniform")(lambda shape, seed, *, dtype: random.uniform(shape, dtype=dtype, **_source(seed)))
kernel("StatelessRandomUniformInt")(lambda shape, seed, *ends: random.uniform_integers(shape, *ends, **_source(seed)))


@kernel("StatelessRandomNormal")
def normal(shape: Array, seed: Array, *, dtype: Any) -> Array:
    return random.standard_normal(shape, dtype=dtype, **_source(seed))


@kernel("StatelessTruncatedNormal")
def truncated_normal(shape: Array, seed: Array, *, dtype: Any) -> Array:
    return random.truncated_normal(shape, dtype=dtype, **_source(seed))


@kernel("StatelessMultinomial")
def multinomial(logits: Array, count: Array, seed: Array, *, output_dtype: Any) -> Array:
    return random.multinomial(logits, count, output_dtype=output_dtype, **_source(seed))
