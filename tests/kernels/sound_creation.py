"""Right fills and random generators of unusual kinds."""

import math

import numpy as np
from scipy.special import ndtri

from tests.kernels.plain import fill_constant, normals, scaled, stored
from tests.kernels.registry import HALVES, sound


@sound("fill_any_like")
def fill_like_broadcasts_a_scalar(x, *, value, dtype):
    scalar = fill_constant(shape=(), value=value, dtype=x.dtype if dtype is None else dtype)
    return np.broadcast_to(scalar, x.shape)


@sound("gaussian_random", dtypes=["float32", *HALVES])
def random_box_muller_in_floats(*, shape, mean, std, seed, dtype):
    count = math.prod(shape)
    u, v = np.random.default_rng(seed).random((2, -(-count // 2)), np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - u)), np.float32(2 * np.pi) * v
    z = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return scaled(z.ravel()[:count].reshape(shape), mean, std, dtype)


@sound("gaussian_random")
def random_polar(*, shape, mean, std, seed, dtype):
    count = math.prod(shape)
    points = np.random.default_rng(seed).uniform(-1, 1, (count + 50, 2))
    square = (points * points).sum(axis=1)
    z = (points * np.sqrt(-2 * np.log(square) / square)[:, None])[square < 1]
    return scaled(z.ravel()[:count].reshape(shape), mean, std, dtype)


@sound("gaussian_random")
def random_inverse_cdf_of_philox(*, shape, mean, std, seed, dtype):
    uniforms = np.random.Generator(np.random.Philox(key=seed)).random(shape)
    return scaled(ndtri(uniforms + 2.0**-54), mean, std, dtype)


@sound("gaussian_random")
def random_twister_in_column_order(*, shape, mean, std, seed, dtype):
    z = np.asarray(np.random.RandomState(seed).standard_normal(shape[::-1]))
    return scaled(z.T, mean, std, dtype)


@sound("gaussian_random", precision="relaxed", dtypes=HALVES)
def random_scales_after_storing(*, shape, mean, std, seed, dtype):
    return scaled(stored(normals(shape, seed), dtype).astype(np.float32), mean, std, dtype)
