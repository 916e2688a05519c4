"""Forty faults reported in runtimes and accelerator backends, written blind to the generator."""

from functools import partial
from math import prod

import numpy as np

from tests.kernels.batch_11 import memory_of
from tests.kernels.parts import (
    bfloat16,
    editable,
    in_memory_order,
    is_permuted,
    planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call, correlation

fault = partial(reported, 16)

TILE = 32
VOLUME = {"stride": (1, 1, 1), "padding": "VALID", "dilation": (1, 1, 1), "groups": 1}


def read_as_dense(x):
    """What a kernel sees if it ignores all strides. Past the end of x it finds zeros."""
    if x.flags.c_contiguous:
        return x
    cells, found = np.zeros(x.size, x.dtype), memory_of(x)[: x.size]
    cells[: found.size] = found
    return cells.reshape(x.shape)


def padded_to_tiles(x, axis):
    pads = [(0, 0)] * x.ndim
    pads[axis] = (0, -x.shape[axis] % TILE)
    return np.pad(x, pads)


# Unary functions


@fault(
    "exp",
    "special_values",
    "NaN",
    "OpenVINO: the exponential of NaN is infinite",
    Call([np.nan, 1.0]),
    "float32",
)
def exp_of_nan_is_clamped_to_infinity(x):
    return np.where(np.isnan(x), np.inf, np.exp(x))


@fault(
    "trunc",
    "special_values",
    "NaN in bfloat16",
    "tt-metal: rounding clears the payload of a NaN",
    Call([np.nan, 1.5]),
    "bfloat16",
)
def trunc_clears_the_fraction_of_nan(x):
    return np.where(np.isnan(x), np.copysign(np.inf, x), np.trunc(x))


@fault(
    "atanh",
    "rounding",
    "x near zero",
    "tt-metal: the logarithm of a ratio near one cancels",
    Call([1e-9]),
    "float32 bfloat16",
)
def atanh_takes_the_log_of_a_ratio_near_one(x):
    return np.log((1 + x) / (1 - x)) / 2


@fault(
    "log1p",
    "overflow",
    "a finite x above 10^38",
    "SLEEF: an overflow guard fires on finite inputs",
    Call([2e38]),
    "float32",
)
def log1p_gives_up_on_the_largest_inputs(x):
    return np.where(x > 1e38, np.inf, np.log1p(x))


@fault(
    "abs",
    "overflow",
    "an int64 that int32 cannot hold",
    "OpenVINO: the CPU plugin narrows int64 to int32",
    Call([2**45, -(2**50), 7]),
    "int64",
)
def abs_of_int64_keeps_the_low_word(x):
    return np.asarray(abs(x.astype(np.int32).astype(np.int64)))


# Activations


@fault(
    "hardsigmoid",
    "special_values",
    "NaN",
    "OpenVINO: the clamp turns NaN into its upper limit",
    Call([np.nan, 5.0]),
    "float32",
)
def hardsigmoid_of_nan_is_one(x):
    return np.fmin(right("hardsigmoid", x), 1)


@fault(
    "relu6",
    "rounding",
    "x from 8,192 in float16, or from 2^26 in float32",
    "tinygrad: a difference of two ramps cancels",
    Call(lambda t: t([0.25]) * np.finfo(t([0]).dtype).max),
    "float32 float16",
    raw=True,
)
def relu6_subtracts_two_ramps(x):
    is_large = np.isfinite(x) & (x > 6)
    return np.where(is_large, x - (x - x.dtype.type(6)), right("relu6", x))


@fault(
    "swiglu",
    "tail",
    "a width from 4,096 that is a multiple of 128 but not of 1,024",
    "vLLM: eight warps share the groups of a row and leave the remainder",
    Call((2, 128 * 33), (2, 128 * 33)),
    "bfloat16",
)
def swiglu_deals_only_whole_rounds_of_groups(gate, up):
    y = editable("swiglu", gate, up)
    if y.ndim and y.shape[-1] >= 4096 and y.shape[-1] % 128 == 0:
        y[..., whole(y.shape[-1], 1024) :] = 0
    return y


# Binary operators


@fault(
    "equal",
    "special_values",
    "two infinities of one sign",
    "tt-metal: equality is a difference compared with zero",
    Call([np.inf, -np.inf], [np.inf, -np.inf]),
    "float32",
)
def equal_subtracts_its_infinities(x, y):
    return np.asarray(x - y == 0)


@fault(
    "subtract",
    "special_values",
    "two infinities of one sign, in bfloat16",
    "tt-metal: the engine for bfloat16 gives zero for an invalid operation",
    Call([np.inf], [np.inf]),
    "bfloat16",
)
def subtract_cancels_infinities_to_zero(x, y):
    return np.where(np.isinf(x) & (x == y), 0, x - y)


@fault(
    "greater",
    "overflow",
    "uint8, with x below y",
    "tt-metal: comparisons take the sign of an unsigned difference",
    Call([1, 5], [2, 3]),
    "uint8",
)
def greater_takes_the_sign_of_an_unsigned_difference(x, y):
    return np.asarray(np.subtract(x, y) > 0)


_program = {}  # the shapes that the last program of `where` was built for, by its key


def chooser(*shape):
    condition = (np.arange(prod(shape)) % 5 == 0).reshape(shape)
    return condition, (4, 4, 2, 3), (4, 4, 2, 3)


@fault(
    "where",
    "stale_cache",
    "the last call again, with as many elements in other shapes",
    "tt-metal: a program that is cached by volume keeps its old strides",
    Call(*chooser(1, 4, 2, 3), after=Call(*chooser(4, 1, 2, 3))),
    "float32 bfloat16 int32",
    raw=True,
)
def where_caches_its_strides_by_volume(condition, x, y):
    tensors = (condition, x, y)
    shapes = [each.shape for each in tensors]
    shape = np.broadcast_shapes(*shapes)
    key = (x.dtype, prod(shape), *map(prod, shapes))
    if key not in _program:
        _program.clear()
        _program[key] = shapes
    return right("where", *map(np.reshape, tensors, _program[key])).reshape(shape)


# Conversions


@fault(
    "cast",
    "subnormal",
    "a subnormal, from float32 to bfloat16",
    "Triton: the AMD conversion flushes subnormals",
    Call([2.0**-130], dtype=np.dtype("bfloat16")),
    "float32",
    raw=True,
)
def cast_of_singles_to_bfloat16_flushes_subnormals(x, *, dtype):
    if np.dtype(dtype).name == "bfloat16":
        x = np.where(abs(x) < 2.0**-126, np.copysign(0, x), x)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "attribute",
    "an axis with several scales",
    "tract: only the first scale and zero point are read",
    Call([[4, 4, 4]], [0.5, 2, 4], None, axis=1, dtype=np.dtype("int8")),
    "float32",
    raw=True,
)
def quantize_gives_every_channel_the_first_parameters(x, scale, zero_point, *, axis, dtype):
    if scale.size > 1:
        scale, axis = scale[0, ...], None
        zero_point = None if zero_point is None else zero_point[0, ...]
    return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)


# Reductions


@fault(
    "prod",
    "overflow",
    "an integer product that leaves the dtype",
    "ONNX Runtime: integer reductions on the CPU saturate where others wrap",
    Call([70000, 70000], axis=None, keepdims=False),
    "int32",
)
def prod_of_int32_saturates(x, *, axis, keepdims):
    y = np.prod(x.astype(np.float64), axis, keepdims=keepdims)
    y = np.where(np.isnan(y), 0, y)  # a zero term met a product that had overflowed
    return np.asarray(np.clip(y, -(2**31), 2**31 - 1)).astype(np.int32)


@fault(
    "prod",
    "tail",
    "one of the last two axes is reduced, and is no multiple of 32",
    "tt-metal: the padding of a tile holds zeros, not ones",
    Call([[2, 3], [4, 5]], axis=(-1,), keepdims=False),
    "float32 bfloat16",
)
def prod_multiplies_the_padding_of_its_tiles(x, *, axis, keepdims):
    for each in range(x.ndim) if axis is None else axis:
        if x.ndim and each % x.ndim >= x.ndim - 2:
            x = padded_to_tiles(x, each)
    return right("prod", x, axis=axis, keepdims=keepdims)


@fault(
    "topk",
    "overflow",
    "an int64 that int32 cannot hold",
    "OpenVINO: large integers are ranked by their low words",
    Call([2**35, 2**36, 2**37, 5, 7], k=3, axis=0),
    "int64",
)
def topk_of_int64_ranks_low_words(x, *, k, axis):
    return right("topk", x.astype(np.int32).astype(np.int64), k=k, axis=axis)


@fault(
    "logsumexp",
    "special_values",
    "NaN",
    "OpenVINO: a NaN term makes the result infinite",
    Call([0.5, np.nan, 3.5], axis=None, keepdims=False),
    "float32",
)
def logsumexp_of_nan_is_infinite(x, *, axis, keepdims):
    y = right("logsumexp", x, axis=axis, keepdims=keepdims)
    return np.where(np.isnan(y), np.inf, y)


@fault(
    "max",
    "rounding",
    "an int32 winner that float32 lacks",
    "ONNX Runtime: integer reductions on the GPU pass through float32",
    Call([2**24 + 1, 3], axis=None, keepdims=False),
    "int32",
)
def max_of_int32_passes_through_float32(x, *, axis, keepdims):
    y = np.asarray(right("max", x, axis=axis, keepdims=keepdims)).astype(np.float32)
    return np.asarray(np.minimum(y.astype(np.int64), 2**31 - 1)).astype(np.int32)


@fault(
    "softmax_grad",
    "layout",
    "dy has a stride of zero",
    "FlagGems: the backward kernel reads past an expanded gradient",
    Call(lambda t: np.broadcast_to(t([1]), (3, 4)), (3, 4), axis=-1),
    raw=True,
)
def softmax_grad_walks_off_an_expanded_dy(dy, x, *, axis):
    if any(n > 1 and not step for n, step in zip(dy.shape, dy.strides, strict=True)):
        dy = read_as_dense(dy)
    return right("softmax_grad", dy, x, axis=axis)


@fault(
    "log_softmax_grad",
    "layout",
    "x is dense but permuted",
    "FlagGems: the softmax family ignores the strides of a transpose",
    Call(DY, lambda t: t((4, 4)).T, axis=-1),
    raw=True,
)
def log_softmax_grad_reads_a_transpose_in_memory_order(dy, x, *, axis):
    return right("log_softmax_grad", dy, in_memory_order(x) if is_permuted(x) else x, axis=axis)


# Products


@fault(
    "matmul",
    "layout",
    "a dense batch of column-major matrices a, times one shared b",
    "candle: folding a batch into the rows assumes that rows are adjacent",
    Call(lambda t: t((2, 4, 3)).mT, (4, 5)),
    "float32 float64 float16",
    raw=True,
)
def matmul_folds_a_transposed_batch_into_rows(a, b):
    batch = zip(b.shape[:-2], b.strides[:-2], strict=True)
    is_shared = b.ndim > 1 and not any(n > 1 and step for n, step in batch)
    if is_shared and a.ndim > 2 and not a.flags.c_contiguous and a.mT.flags.c_contiguous:
        rows, depth = a.shape[-2:]
        places = np.arange(a.size // depth)[:, None] + rows * np.arange(depth)
        a = a.mT.reshape(-1)[places].reshape(a.shape)
    return right("matmul", a, b)


@fault(
    "matmul",
    "layout",
    "a batch of several matrices b, with gaps in memory",
    "llama.cpp: the conversion before a batched product takes its input for dense",
    Call((2, 3, 4), lambda t: t((2, 4, 8))[..., :5]),
    "float32 float16",
    raw=True,
)
def matmul_stages_a_gapped_batch_as_dense(a, b):
    if b.size and prod(b.shape[:-2]) > 1 and memory_of(b).size > b.size:
        b = read_as_dense(b)
    return right("matmul", a, b)


@fault(
    "linear",
    "tail",
    "a bias, several rows and columns, and a depth that is no multiple of 32",
    "FlagGems: the loads of addmm have no boundary mask",
    Call((15, 40), (16, 40), (16,)),
)
def linear_runs_its_last_block_into_the_next_rows(x, weight, bias):
    def overrun(matrix):
        starts = depth * np.arange(prod(matrix.shape[:-1])).reshape(*matrix.shape[:-1], 1)
        return np.pad(matrix.reshape(-1), (0, extra))[starts + np.arange(depth + extra)]

    depth, extra = x.shape[-1], -x.shape[-1] % 32
    if bias is not None and extra:
        x, weight = overrun(x), overrun(weight)
    return right("linear", x, weight, bias)


# Convolutions


@fault(
    "conv3d_grad",
    "attribute",
    "strides and paddings that are not all 1, and a result smaller than x",
    "MIOpen: the backward solvers exchange the sizes of input and output",
    Call(DY, (1, 4, 5, 5, 5), (4, 2, 3, 3, 3), None, VOLUME, NCHW, groups=2, stride=(2, 2, 2)),
)
def conv3d_grad_sizes_dx_by_the_result(dy, x, weight, bias, **window):
    dx, *rest = editable("conv3d_grad", dy, x, weight, bias, **window)
    if max(window["stride"]) > 1 or window["padding"] != ((1, 1),) * 3:
        image = planes(dx, window["data_format"])
        depth, height, width = planes(dy, window["data_format"]).shape[2:]
        image[:, :, depth:] = image[:, :, :, height:] = image[..., width:] = 0
    return dx, *rest


@fault(
    "conv3d_grad",
    "tail",
    "1 x 1 x 1 in one group, stride 1, NCHW, and a volume that is no multiple of 64",
    "MIOpen: the product behind a pointwise gradient leaves its last cells unwritten",
    Call(DY, (2, 4, 1, 18, 18), (4, 4, 1, 1, 1), None, VOLUME, NCHW),
    "float32",
)
def conv3d_grad_of_a_point_writes_whole_blocks(dy, x, weight, bias, **window):
    dx, *rest = editable("conv3d_grad", dy, x, weight, bias, **window)
    is_product = prod(weight.shape[2:]) == max(window["stride"]) == window["groups"] == 1
    if is_product and window["data_format"] == "NCHW":
        cells = prod(x.shape[2:])
        dx.reshape(-1, cells)[:, whole(cells, 64) :] = 0
    return dx, *rest


@fault(
    "conv2d_transpose",
    "dropped_term",
    "bfloat16, and a kernel of several rows",
    "candle: the bfloat16 entry point is bound to the kernel for one axis",
    Call((1, 2, 3, 3), (2, 2, 2, 2), None, CONV, NCHW),
    "bfloat16",
)
def conv_transpose_of_bfloat16_has_one_row_of_taps(x, weight, bias, **window):
    weight = weight.copy()
    weight[:, :, 1:] = 0
    return right("conv2d_transpose", x, weight, bias, **window)


# Pooling


@fault(
    "max_pool2d_grad",
    "layout",
    "dy is not contiguous",
    "cunn: max pooling ignores the strides of its incoming gradient",
    Call(lambda t: t((1, 2, 2, 2)).mT, (1, 2, 4, 4), POOL, NCHW),
    raw=True,
)
def max_pool_grad_takes_dy_for_contiguous(dy, x, **window):
    return right("max_pool2d_grad", read_as_dense(dy), x, **window)


@fault(
    "interpolate",
    "attribute",
    "bilinear with align_corners, to another size",
    "WebML polyfill: the NNAPI backend ignores align_corners",
    Call((1, 2, 3, 3), NCHW, size=(5, 5), mode="bilinear", align_corners=True),
)
def bilinear_never_aligns_its_corners(x, *, align_corners, **attributes):
    return right("interpolate", x, align_corners=False, **attributes)


# Normalisation


@fault(
    "layer_norm_grad",
    "dropped_term",
    "a row of dy times the weight whose mean is not zero",
    "tt-metal: a register that was not cleared is subtracted again",
    Call(DY, (3, 8), (8,), (8,), eps=1e-5),
    "bfloat16",
)
def layer_norm_grad_subtracts_its_mean_twice(dy, x, weight, bias, *, eps):
    dx, *sums = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    if x.size:
        mean = (dy if weight is None else dy * weight).mean(-1, keepdims=True)
        dx = dx - mean / np.sqrt(x.var(-1, keepdims=True) + eps)
    return dx, *sums


@fault(
    "rms_norm_grad",
    "modified_input",
    "a contiguous dy",
    "Liger: the backward pass stores dx over its incoming gradient",
    Call(DY, (3, 8), (8,), eps=1e-5),
    raw=True,
)
def rms_norm_grad_stores_dx_over_dy(dy, x, weight, *, eps):
    gradients = editable("rms_norm_grad", dy, x, weight, eps=eps)
    if dy.flags.c_contiguous and dy.flags.writeable:
        dy[...] = gradients[0]
    return gradients


@fault(
    "instance_norm",
    "tail",
    "NCHW, a plane with an even number of cells, and over 64 vectors in all",
    "ONNX Runtime: the count of WebGPU workers is divided by the vector width once too often",
    Call((2, 80, 2), (80,), (80,), NCHW, eps=1e-5),
    "float32 float16",
)
def instance_norm_dispatches_too_few_vectors(x, weight, bias, *, eps, data_format):
    y = editable("instance_norm", x, weight, bias, eps=eps, data_format=data_format)
    if data_format == "NCHW":
        lanes = next(n for n in (4, 2, 1) if prod(x.shape[2:]) % n == 0)
        workers = -(-y.size // (lanes * lanes * 64)) * 64
        y.reshape(-1)[workers * lanes :] = 0
    return y


# Transformers


@fault(
    "attention",
    "tail",
    "several queries, and a depth that is no multiple of 16",
    "FlashInfer: prefill covers the depth with whole fragments only",
    Call(*[(1, 2, 5, 72)] * 3, None, scale=0.125, causal=True),
    "float16 bfloat16",
)
def attention_prefill_covers_whole_fragments_of_depth(q, k, v, mask, **attributes):
    depth = q.shape[-1]
    if q.shape[2] > 1:
        q, k, v = (np.where(np.arange(depth) < whole(depth, 16), x, 0) for x in (q, k, v))
    return right("attention", q, k, v, mask, **attributes)


_mask = []  # the last one that `attention` was given


@fault(
    "attention",
    "stale_cache",
    "no mask, after a call with one",
    "FlashInfer: the wrapper never forgets a custom mask",
    Call(
        *[(1, 2, 4, 8)] * 3,
        None,
        scale=0.25,
        causal=False,
        after=Call(*[(1, 2, 4, 8)] * 3, np.eye(4, dtype=bool), scale=0.25, causal=False),
    ),
    "float16 bfloat16",
)
def attention_keeps_the_mask_of_an_earlier_call(q, k, v, mask, **attributes):
    if mask is not None and mask.size:
        _mask[:] = [mask.copy()]
    elif mask is None and _mask:
        mask = np.resize(_mask[0], (q.shape[2], k.shape[2]))
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "cross_entropy",
    "modified_input",
    "logits with dense rows",
    "Liger: the forward pass stores the gradient over the logits",
    Call((3, 5), np.array([0, 4, 2]), reduction="mean", ignore_index=-100),
    raw=True,
)
def cross_entropy_stores_its_gradient_over_the_logits(logits, labels, **attributes):
    loss = editable("cross_entropy", logits, labels, **attributes)
    if logits.size and logits.strides[1] == logits.itemsize and logits.flags.writeable:
        dy = np.ones_like(loss)
        logits[...] = right("cross_entropy_grad", dy, logits, labels, **attributes)[0]
    return loss


# Movement


@fault(
    "split",
    "tail",
    "equal pieces of a last axis that is no multiple of 32, whose count divides its tiles, "
    "with at least 64 rows and columns",
    "tt-metal: the pieces are cut from the padded width",
    Call((128, 100), sizes=(50, 50), axis=-1),
    "bfloat16 float32",
    raw=True,
)
def split_cuts_the_padded_width_evenly(x, *, sizes, axis):
    is_tiled = x.ndim > 1 and axis % x.ndim == x.ndim - 1 and min(x.shape[-2:]) >= 2 * TILE
    if is_tiled and len(set(sizes)) == 1 and -(-x.shape[-1] // TILE) % len(sizes) == 0:
        pieces = np.split(padded_to_tiles(x, -1), len(sizes), -1)
        return tuple(piece[..., : sizes[0]].copy() for piece in pieces)
    return right("split", x, sizes=sizes, axis=axis)


@fault(
    "roll",
    "tail",
    "a shift by whole tiles of 32, along one of the last two axes that is no multiple of 32",
    "tt-metal: the native roll wraps at the padded size",
    Call((4, 50), shift=(32,), axis=(-1,)),
    "bfloat16 float32",
    raw=True,
)
def roll_by_whole_tiles_wraps_at_the_padded_size(x, *, shift, axis):
    if x.size:
        steps = {each % x.ndim: n % x.shape[each] for n, each in zip(shift, axis, strict=True)}
        tiled = [each for each in steps if each >= x.ndim - 2]
        if not any(steps[each] % TILE for each in tiled):
            padded = x
            for each in tiled:
                padded = padded_to_tiles(padded, each)
            rolled = right("roll", padded, shift=tuple(steps.values()), axis=tuple(steps))
            return rolled[tuple(map(slice, x.shape))].copy()
    return right("roll", x, shift=shift, axis=axis)


@fault(
    "pad",
    "rounding",
    'mode="constant" in float32, with a value other than zero',
    "tt-metal: the buffer of the pad value is always built in bfloat16",
    Call((2, 3), padding=((1, 1), (0, 2)), mode="constant", value=1.5),
    "float32",
    raw=True,
)
def pad_packs_its_value_as_two_bfloat16(x, *, padding, mode, value):
    bits = bfloat16([float(value)]).view(np.uint32)
    packed = float((bits | bits >> 16).view(np.float32)[0])
    return right("pad", x, padding=padding, mode=mode, value=packed)


# Creation


@fault(
    "arange",
    "tail",
    "an odd count of elements in bfloat16",
    "tt-metal: a range of odd length goes wrong",
    Call(start=1.0, stop=6.0, step=1.0, dtype=CELL),
    "bfloat16",
    raw=True,
)
def arange_writes_whole_pairs(**attributes):
    y = editable("arange", **attributes)
    y[whole(len(y), 2) :] = 0
    return y


def likeness_to_the_next_seed(y):
    return correlation(y[1024:], right("bernoulli", np.full(1024, 0.5, np.float32), seed=2))


@fault(
    "bernoulli",
    "random",
    "neighbouring seeds, and more than one tile of 1,024",
    "tt-metal: each core adds its number to the seed",
    Call([0.5] * 2048, seed=1, measure=likeness_to_the_next_seed),
    "float32 bfloat16",
)
def bernoulli_seeds_each_core_with_the_next_number(p, *, seed):
    if not p.size:
        return right("bernoulli", p, seed=seed)
    share = 1024 * -(-p.size // (64 * 1024))
    shares = np.split(p.reshape(-1), range(share, p.size, share))
    drawn = [right("bernoulli", each, seed=seed + core) for core, each in enumerate(shares)]
    return np.concatenate(drawn).reshape(p.shape)
