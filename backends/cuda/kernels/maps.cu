// Elementwise kernels. A thread takes one pack of one row, and results are row-major.
#include "common.cuh"

template <class Function, class... Packs>
__device__ Pack lane_by_lane(Function function, const Packs &...packs) {
  Pack result;
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane)
    result.lanes[lane] = Stored(function(packs.lanes[lane]...));
  return result;
}

template <class Function, class... Views>
__device__ void map(const Axes &axes, Stored *out, Function function, const Views &...views) {
  const Index last = axes.rank - 1, width = axes.sizes[last];
  const Index packs = (width + LANES - 1) / LANES;
  FOR_EACH(item, axes.size / width * packs) {
    const Index column = item % packs * LANES, position = item / packs * width + column;
    const int count = lanes_within(width - column);
    store(out + position, count,
          lane_by_lane(function, load(views.at(axes, position), views.strides[last], count)...));
  }
}

KERNEL prelu(Axes axes, Stored *out, View x, View weight) {
  map(axes, out, [](Real x, Real slope) { return x > 0 ? x : slope * x; }, x, weight);
}

KERNEL prelu_dx(Axes axes, Stored *out, View dy, View x, View weight) {
  map(axes, out, [](Real dy, Real x, Real slope) { return x > 0 ? dy : slope * dy; }, dy, x, weight);
}

KERNEL divide(Axes axes, Stored *out, View x, View y) {
  map(axes, out, [](Real x, Real y) { return x / y; }, x, y);
}

KERNEL copy(Axes axes, Stored *out, View x) {
  map(axes, out, [](Stored x) { return x; }, x);
}

KERNEL fill(Axes axes, Stored *out, double value) {
  map(axes, out, [=]() { return Real(value); });
}
