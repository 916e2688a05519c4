// Direct convolution and its gradients. A thread takes one element of the result.
#include "common.cuh"

struct Place {
  Index outer, channel, row, column;
};

// An image as (batch, channels, height, width), whatever its data format; or the weight.
struct Image {
  Stored *data;
  Place sizes, strides;

  __device__ Index size() const { return sizes.outer * sizes.channel * sizes.row * sizes.column; }

  __device__ Place place(Index position) const {
    const Index rows = position / sizes.column, planes = rows / sizes.row;
    return {planes / sizes.channel, planes % sizes.channel, rows % sizes.row,
            position % sizes.column};
  }

  __device__ bool holds(Index row, Index column) const {
    return 0 <= row && row < sizes.row && 0 <= column && column < sizes.column;
  }

  __device__ Stored &operator[](Place at) const {
    return data[at.outer * strides.outer + at.channel * strides.channel + at.row * strides.row +
                at.column * strides.column];
  }
};

// How the window slides along one axis.
struct Slide {
  Index stride, dilation, pad;

  __device__ Index input(Index output, Index tap) const {
    return output * stride + tap * dilation - pad;
  }

  // Negative if no window has that tap on that input.
  __device__ Index output(Index input, Index tap) const {
    const Index start = input + pad - tap * dilation;
    return start % stride == 0 ? start / stride : -1;
  }
};

struct Window {
  Slide down, across;
  Index filters;  // in one group
};

__device__ Real dot(const Stored *a, Index a_stride, const Stored *b, Index b_stride, Index length) {
  Real total = 0;
  for (Index at = 0; at < length; at += LANES) {
    const int count = lanes_within(length - at);
    const Pack left = load(a + at * a_stride, a_stride, count);
    const Pack right = load(b + at * b_stride, b_stride, count);
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane)
      if (lane < count) total += Real(left.lanes[lane]) * Real(right.lanes[lane]);
  }
  return total;
}

KERNEL conv2d(Window window, Image y, Image x, Image weight, const Stored *bias, Index bias_stride) {
  const Index channels = weight.sizes.channel;
  FOR_EACH(item, y.size()) {
    const Place at = y.place(item);
    const Index first = at.channel / window.filters * channels;
    Real total = 0;
    for (Index i = 0; i < weight.sizes.row; ++i)
      for (Index j = 0; j < weight.sizes.column; ++j) {
        const Index row = window.down.input(at.row, i), column = window.across.input(at.column, j);
        if (x.holds(row, column))
          total += dot(&x[{at.outer, first, row, column}], x.strides.channel,
                       &weight[{at.channel, 0, i, j}], weight.strides.channel, channels);
      }
    y[at] = Stored(bias ? total + Real(bias[at.channel * bias_stride]) : total);
  }
}

KERNEL conv2d_dx(Window window, Image dx, Image dy, Image weight) {
  const Index channels = weight.sizes.channel;
  FOR_EACH(item, dx.size()) {
    const Place at = dx.place(item);
    const Index first = at.channel / channels * window.filters;
    Real total = 0;
    for (Index i = 0; i < weight.sizes.row; ++i)
      for (Index j = 0; j < weight.sizes.column; ++j) {
        const Index row = window.down.output(at.row, i), column = window.across.output(at.column, j);
        if (dy.holds(row, column))
          total += dot(&dy[{at.outer, first, row, column}], dy.strides.channel,
                       &weight[{first, at.channel % channels, i, j}], weight.strides.outer,
                       window.filters);
      }
    dx[at] = Stored(total);
  }
}

// Only the sizes of `weight` are used.
KERNEL conv2d_dweight(Partials partials, Window window, Image dy, Image x, Image weight) {
  partials.fill([&](Index result, Index term) {
    const Place tap = weight.place(result);
    const Index rows = term / dy.sizes.column;
    const Place at = {rows / dy.sizes.row, tap.outer, rows % dy.sizes.row, term % dy.sizes.column};
    const Index channel = tap.outer / window.filters * weight.sizes.channel + tap.channel;
    const Index row = window.down.input(at.row, tap.row);
    const Index column = window.across.input(at.column, tap.column);
    return x.holds(row, column) ? Real(dy[at]) * Real(x[{at.outer, channel, row, column}]) : Real(0);
  });
}
