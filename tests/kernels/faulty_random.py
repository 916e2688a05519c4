"""gaussian_random, with one fault each."""

import itertools
import math

import numpy as np
from scipy.special import ndtri

from tests.kernels.plain import normals, scaled, with_fraction_bits
from tests.kernels.registry import faulty


def flawed(trigger, cause="random", **keywords):
    """Makes a kernel of a function that gives `count` samples that should be standard normal."""

    def register(samples):
        def kernel(*, shape, mean, std, seed, dtype):
            z = samples(math.prod(shape), seed)
            return scaled(z.reshape(shape), mean, std, dtype)

        kernel.__name__ = kernel.__qualname__ = samples.__name__
        return faulty("gaussian_random", cause, trigger, **keywords)(kernel)

    return register


@flawed("the tails are too light")
def random_sums_twelve_uniforms(count, seed):
    return np.random.default_rng(seed).random((12, count), np.float32).sum(axis=0) - 6.0


@flawed("no sample is beyond 4")
def random_clips_tails(count, seed):
    return np.clip(normals(count, seed), -4, 4)


@flawed("uniforms have 8 bits")
def random_has_narrow_uniforms(count, seed):
    return ndtri((np.random.default_rng(seed).integers(256, size=count) + 0.5) / 256)


@flawed("uniforms have 16 bits", dtypes=["float32", "float64"])
def random_looks_up_a_table(count, seed):
    return ndtri((np.random.default_rng(seed).integers(2**16, size=count) + 0.5) / 2**16)


@flawed("one uniform in 65,536 is zero")
def random_takes_log_of_zero(count, seed):
    u, v = np.random.default_rng(seed).random((2, count))
    return np.sqrt(-2 * np.log(np.where(u < 2.0**-16, 0, u))) * np.cos(2 * np.pi * v)


@flawed("the spread is 2% too wide")
def random_is_slightly_wide(count, seed):
    return 1.02 * normals(count, seed)


@flawed("neighbours share a radius and an angle")
def random_uses_cosine_twice(count, seed):
    return np.repeat(normals(-(-count // 2), seed), 2)[:count]


@flawed("the second half is the first, negated")
def random_is_antithetic(count, seed):
    half = normals(-(-count // 2), seed)
    return np.concatenate([half, -half])[:count]


@flawed("neighbours have a correlation of 0.05")
def random_leaks_into_neighbour(count, seed):
    z = normals(count + 1, seed)
    return (z[1:] + 0.05 * z[:-1]) / math.hypot(1, 0.05)


@flawed("more than 16,384 elements", "size")
def random_threads_share_a_seed(count, seed):
    return np.resize(normals(min(count, 2**14), seed), count)


@flawed("an odd count of elements", "tail")
def random_leaves_odd_sample_zero(count, seed):
    return np.append(normals(count // 2 * 2, seed), [0] * (count % 2))


@flawed("fewer than 16 elements", "size")
def random_scalar_path_is_uniform(count, seed):
    if count < 16:
        return np.random.default_rng(seed).uniform(-(3**0.5), 3**0.5, count)
    return normals(count, seed)


@flawed("seeds 2k and 2k + 1")
def random_forces_seed_odd(count, seed):
    return normals(count, seed | 1)


@flawed("seeds that differ only above bit 15")
def random_keeps_16_bits_of_seed(count, seed):
    return normals(count, seed % 2**16)


@flawed("neighbouring seeds give shifted samples")
def random_adds_seed_to_counter(count, seed):
    bits = np.random.PCG64(1).advance(seed)
    return ndtri(np.random.Generator(bits).random(count))


_calls = itertools.count()


@flawed("the same seed twice")
def random_keeps_an_offset(count, seed):
    return normals(count, [seed, next(_calls)])


@faulty("gaussian_random", "attribute", "mean is not 0 and std is not 1")
def random_scales_the_mean(*, shape, mean, std, seed, dtype):
    return scaled(normals(shape, seed), mean * std, std, dtype)


@faulty("gaussian_random", "rounding", "every sample", dtypes=["bfloat16"])
def random_truncates(*, shape, mean, std, seed, dtype):
    samples = scaled(normals(shape, seed), mean, std, np.float32)
    return with_fraction_bits(samples, 7, nearest=False).astype(dtype)
