"""Twenty more right kernels in the manner of real libraries, written blind to the bounds."""

from functools import partial
from math import factorial, log, pi, prod

import numpy as np
from scipy import special

from opconform.spec.windows import explicit_pads, transposed_window
from tests.kernels import parts
from tests.kernels.parts import NARROW, affine, by_rows, on_planes, planes, right, running_sum

sound = partial(parts.sound, batch=8)


def padded_to_a_power_of_two(rows, fill):
    size = 1 << max(rows.shape[1] - 1, 0).bit_length()
    return np.pad(rows, ((0, 0), (0, size - rows.shape[1])), constant_values=fill)


def tree(combine, rows, identity):
    """Combines the two halves of each row until one element is left."""
    rows = padded_to_a_power_of_two(rows, identity)
    while rows.shape[1] > 1:
        rows = combine(*np.split(rows, 2, 1))
    return rows[:, 0]


def tree_sum(x, *axes):
    return by_rows(lambda rows: tree(np.add, rows, 0), x, axes, True)


@sound("expm1")
def expm1_cancels_its_error_with_a_logarithm(x):
    u = np.exp(x)
    return np.where(u == 1, x, np.where(abs(x) < 1, (u - 1) * (x / np.log(u)), u - 1))


@sound("sinh")
def sinh_from_expm1_or_two_half_exponentials(x):
    t, root = np.expm1(abs(x)), np.exp(abs(x) / 2)
    return np.copysign(np.where(abs(x) < 22, (t + t / (t + 1)) / 2, root / 2 * root), x)


@sound("asinh")
def asinh_in_three_ranges(x):
    a = abs(x)
    root = np.sqrt(a * a + 1)
    moderate = np.where(a > 2, np.log(2 * a + 1 / (root + a)), np.log1p(a + a * a / (1 + root)))
    return np.copysign(np.where(a > 2**28, np.log(a) + log(2), moderate), x)


@sound("cos", NARROW)
def cos_reduces_in_doubles_and_picks_a_polynomial(x):
    near = abs(x) < 2**15
    wide = np.where(near, x, 0).astype("float64")
    n = np.rint(wide * (2 / pi))
    head = float(np.float32(pi / 2))
    r = (wide - n * head - n * (pi / 2 - head) - n * 6.123233995736766e-17).astype("float32")
    even, odd = np.zeros_like(r), np.zeros_like(r)
    for k in range(5, 0, -1):
        even = (even + (-1) ** k / factorial(2 * k)) * (r * r)
        odd = (odd + (-1) ** k / factorial(2 * k + 1)) * (r * r)
    y = np.where(n % 2, r + r * odd, 1 + even)
    return np.where(near, np.where((n + 1) % 4 < 2, y, -y), np.cos(x))


@sound("logaddexp")
def logaddexp_as_the_larger_and_a_correction(x, y):
    gap = np.where(x == y, 0, abs(x - y))
    return np.maximum(x, y) + np.log1p(np.exp(-gap))


@sound("remainder", "float32 bfloat16 float64 float16 int32 int64")
def remainder_moves_fmod_to_the_side_of_the_divisor(x, y):
    rest = np.fmod(x, y)
    moved = np.where((rest != 0) & ((rest < 0) != (y < 0)), np.add(rest, y), rest)
    return np.where(rest == 0, np.copysign(0, y).astype(x.dtype), moved)


@sound("gelu_grad")
def gelu_grad_by_tanh_or_erf_and_the_product_rule(dy, x, *, approximate):
    x = np.clip(x, -40, 40)  # the slope has long been 0 or 1
    if not approximate:
        density = np.exp(-0.5 * x * x) * (2 * pi) ** -0.5
        return (dy * (0.5 * (1 + special.erf(x * 0.5**0.5)) + x * density),)
    t = np.tanh((2 / pi) ** 0.5 * (x + 0.044715 * x * x * x))
    inner = (2 / pi) ** 0.5 * (1 + 3 * 0.044715 * x * x)
    return (dy * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * inner),)


@sound("prod", "float32 bfloat16 float64 float16 int32 int64")
def prod_folds_halves(x, *, axis, keepdims):
    return by_rows(lambda rows: tree(np.multiply, rows, 1), x, axis, keepdims)


@sound("argmax", NARROW)
def argmax_takes_the_maximum_of_packed_keys(x, *, axis):
    def winners(rows):
        bits = (rows + 0).view("int32").astype("int64")  # adding zero makes -0 positive
        keys = np.where(np.isnan(rows), 2**31 - 1, np.where(bits < 0, bits ^ (2**31 - 1), bits))
        packed = keys << 32 | (2**32 - 1 - np.arange(rows.shape[1]))
        return 2**32 - 1 - (tree(np.maximum, packed, -(2**63)) & (2**32 - 1))

    return by_rows(winners, x, (axis,), False)


@sound("sort")
def sort_by_a_bitonic_network(x, *, axis):
    moved = np.moveaxis(x, axis, -1)
    length = moved.shape[-1]
    rows = padded_to_a_power_of_two(moved.reshape(prod(moved.shape[:-1]), length), np.nan)
    count, size = rows.shape
    for stage in range(1, size.bit_length()):
        for gap in (1 << step for step in reversed(range(stage))):
            pairs = rows.reshape(count, size // gap // 2, 2, gap)
            a, b = pairs[:, :, 0], pairs[:, :, 1]
            falling = (np.arange(0, size, 2 * gap) >> stage & 1).astype(bool)[:, None]
            swap = ((a > b) | np.isnan(a)) != falling
            rows = np.stack([np.where(swap, b, a), np.where(swap, a, b)], 2).reshape(count, size)
    return np.moveaxis(rows[:, :length].reshape(moved.shape), -1, axis)


def taps_along(tap, count, step, spread):
    """The cells of a padded axis that one tap of `count` windows meets."""
    return slice(tap * spread, tap * spread + (count - 1) * step + 1, step)


@sound("conv2d_transpose")
def transposed_stamps_one_tap_at_a_time(x, weight, bias, *, stride, padding, dilation, **rest):
    x, groups = planes(x, rest["data_format"]), rest["groups"]
    (batch, _, height, width), kernel = x.shape, weight.shape[2:]
    pads, _, sizes = transposed_window(
        padding, x.shape[2:], kernel, stride=stride, dilation=dilation
    )
    filters = weight.shape[1] * groups
    spans = zip(x.shape[2:], kernel, stride, dilation, pads, sizes, strict=True)
    extent = [max((n - 1) * s + (k - 1) * d + 1, pad[0] + m) for n, k, s, d, pad, m in spans]
    canvas = np.zeros((batch, filters, *extent), x.dtype)
    cells = x.reshape(batch, groups, len(weight) // groups, height * width)
    for tap in np.ndindex(kernel):
        stamp = weight[:, :, *tap].reshape(groups, -1, weight.shape[1]).mT @ cells
        where = map(taps_along, tap, x.shape[2:], stride, dilation)
        canvas[:, :, *where] += stamp.reshape(batch, filters, height, width)
    y = canvas[:, :, *(slice(pad[0], pad[0] + n) for pad, n in zip(pads, sizes, strict=True))]
    y = y if bias is None else y + bias[:, None, None]
    return y if rest["data_format"] == "NCHW" else np.moveaxis(y, 1, -1)


@sound("conv3d")
def conv3d_adds_up_flat_convolutions(x, weight, bias, *, stride, padding, dilation, **rest):
    first = rest["data_format"] == "NCHW"
    x = np.moveaxis(x, 1, -1) if first else x
    pads = explicit_pads(padding, x.shape[1:4], weight.shape[2:], stride, dilation)
    x = np.pad(x, ((0, 0), pads[0], (0, 0), (0, 0), (0, 0)))
    count = (x.shape[1] - (weight.shape[2] - 1) * dilation[0] - 1) // stride[0] + 1
    flat = {"stride": stride[1:], "padding": tuple(pads[1:]), "dilation": dilation[1:]}
    flat |= {"groups": rest["groups"], "data_format": "NHWC"}
    y = 0
    for tap in range(weight.shape[2]):
        slabs = x[:, taps_along(tap, count, stride[0], dilation[0])].reshape(-1, *x.shape[2:])
        y = y + right("conv2d", slabs, weight[:, :, tap], None, **flat)
    y = affine(y, None, bias).reshape(len(x), count, *y.shape[1:])
    return np.moveaxis(y, -1, 1) if first else y


@sound("conv1d_grad")
def conv1d_grad_by_two_products_for_each_tap(dy, x, weight, bias, *, groups, data_format, **steps):
    if data_format == "NHWC":
        dy, x = dy.mT, x.mT
    stride, dilation, (filters, channels, taps) = steps["stride"], steps["dilation"], weight.shape
    (pad,) = explicit_pads(steps["padding"], x.shape[2:], (taps,), stride, dilation)
    padded = np.pad(x, ((0, 0), (0, 0), pad)).reshape(
        len(x), groups, channels, x.shape[2] + sum(pad)
    )
    grouped = dy.reshape(len(x), groups, filters // groups, dy.shape[2])
    dx, dweight = np.zeros_like(padded), np.empty(weight.shape, weight.dtype)
    for tap in range(taps):
        cells = taps_along(tap, dy.shape[2], stride[0], dilation[0])
        dx[..., cells] += weight[:, :, tap].reshape(groups, -1, channels).mT @ grouped
        dweight[:, :, tap] = tree_sum(grouped @ padded[..., cells].mT, 0).reshape(filters, channels)
    dx = dx[..., pad[0] : pad[0] + x.shape[2]].reshape(x.shape)
    dbias = None if bias is None else tree_sum(dy, 0, 2).reshape(filters)
    return (dx if data_format == "NCHW" else dx.mT), dweight, dbias


@sound("avg_pool2d_grad")
@on_planes
def avg_pool_grad_divides_once_and_stamps_each_tap(dy, x, *, kernel, stride, padding, **flags):
    counts, extent = [], []
    for size, m, taps, step, pad in zip(
        x.shape[2:], dy.shape[2:], kernel, stride, padding, strict=True
    ):
        first, margin = np.arange(m) * step - pad, pad * flags["count_include_pad"]
        counts.append(np.minimum(first + taps, size + margin) - np.maximum(first, -margin))
        extent.append(max((m - 1) * step + taps, pad + size))
    shares = dy / np.outer(*counts).astype(dy.dtype)
    dx = np.zeros((*x.shape[:2], *extent), x.dtype)
    for tap in np.ndindex(*kernel):
        dx[:, :, *map(taps_along, tap, dy.shape[2:], stride, (1, 1))] += shares
    return (dx[:, :, *(slice(p, p + n) for p, n in zip(padding, x.shape[2:], strict=True))],)


@sound("instance_norm")
@on_planes
def instance_norm_pools_the_moments_of_tiles(x, weight, bias, *, eps):
    count = prod(x.shape[2:])
    cells = x.reshape(*x.shape[:2], count)
    if not x.size:
        return x.copy()
    starts = np.arange(0, count, 128)
    lengths = np.diff(starts, append=count)
    sizes = lengths.astype(x.dtype)
    means = np.add.reduceat(cells, starts, 2) / sizes
    within = np.add.reduceat(np.square(cells - means.repeat(lengths, 2)), starts, 2)
    mean = tree_sum(means * (sizes / count), 2)
    variance = tree_sum(within + sizes * np.square(means - mean), 2) / count
    unit = (cells - mean) * (1 / np.sqrt(variance + eps))
    return affine(unit.mT, weight, bias).mT.reshape(x.shape)


@sound("batch_norm_grad")
def batch_norm_grad_projects_with_two_sums(dy, x, mean, variance, weight, bias, **rest):
    axis = 1 if rest["data_format"] == "NCHW" else -1
    moved = np.moveaxis(x, axis, -1)
    count = prod(moved.shape[:-1])
    rows, dy = (np.moveaxis(each, axis, -1).reshape(count, x.shape[axis]) for each in (x, dy))
    centred = rows - (tree_sum(rows, 0) / count if rest["training"] else mean)
    if rest["training"]:
        variance = tree_sum(centred * centred, 0) / count
    inverse = 1 / np.sqrt(variance + rest["eps"])
    total, dot = tree_sum(dy, 0), tree_sum(dy * centred, 0)
    if rest["training"]:
        dy = dy - total / count - centred * (dot / count * inverse * inverse)
    dx = np.moveaxis((dy * affine(inverse, weight)).reshape(moved.shape), -1, axis)
    dweight = None if weight is None else (dot * inverse if count else dot)[0]
    return dx, None, None, dweight, None if bias is None else total[0]


@sound("rms_norm_grad")
def rms_norm_grad_keeps_a_partial_dweight_for_each_program(dy, x, weight, *, eps):
    columns = x.shape[-1]
    inverse = 1 / np.sqrt(tree_sum(x * x, -1) / columns + eps)
    scaled = affine(dy, weight)
    dx = inverse * (scaled - x * (inverse * inverse * (tree_sum(scaled * x, -1) / columns)))
    if weight is None:
        return dx, None
    terms = (dy * (x * inverse)).reshape(prod(x.shape[:-1]), columns)
    terms = np.pad(terms, ((0, -len(terms) % 108), (0, 0)))
    partials = running_sum(terms.reshape(len(terms) // 108, 108, columns), 0)
    return dx, tree_sum(partials, 0)[0]


@sound("cross_entropy_grad")
def cross_entropy_grad_keeps_a_running_maximum(dy, logits, labels, *, reduction, ignore_index):
    peak = np.full((len(logits), 1), np.finfo(logits.dtype).min)
    total = np.zeros_like(peak)
    for start in range(0, logits.shape[1], 512):
        block = logits[:, start : start + 512]
        higher = np.maximum(peak, block.max(1, keepdims=True))
        total = total * np.exp(peak - higher) + tree_sum(np.exp(block - higher), 1)
        peak = higher
    counted = labels != ignore_index
    slopes = np.exp(logits - peak) / total
    slopes[counted, labels[counted]] -= 1
    if reduction == "mean":
        slopes /= max(int(counted.sum()), 1)
    return np.where(counted[:, None], slopes * dy.reshape(-1, 1), 0), None


@sound("gaussian_random", raw=True)
def random_by_a_ratio_of_uniforms(*, shape, mean, std, seed, dtype):
    rng, count, kept = np.random.Generator(np.random.SFC64(seed)), prod(shape), np.empty(0)
    while len(kept) < count:
        u, v = rng.random((2, 2 * (count - len(kept)) + 16))
        ratios = (2 * v - 1) * (2 / np.e) ** 0.5 / (1 - u)
        kept = np.concatenate([kept, ratios[ratios * ratios <= -4 * np.log(1 - u)]])
    return (kept[:count] * std + mean).astype(dtype).reshape(shape)


def threefry(counters, seed):
    """The first word of Threefry 2 x 32, with twenty rounds."""
    keys = [0, seed, seed ^ 0x1BD11BDA]
    a, b = np.zeros_like(counters), counters + np.uint32(seed)
    for block in range(1, 6):
        for turn in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << turn | b >> (32 - turn)) ^ a
        a, b = a + np.uint32(keys[block % 3]), b + np.uint32(keys[(block + 1) % 3] + block)
    return a


@sound("uniform_random", NARROW, raw=True)
def uniform_from_the_high_bits_of_threefry(*, shape, low, high, seed, dtype):
    words = threefry(np.arange(prod(shape), dtype="uint32"), seed)
    unit = (words >> 8).astype("float32") * 2.0**-24
    return np.clip(low + unit * (high - low), low, high).astype(dtype).reshape(shape)
