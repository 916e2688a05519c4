// Sums over the axes along which a tensor was broadcast. Those axes come first in `axes`.
#include "common.cuh"

template <class Term, class... Views>
__device__ void sum(const Partials &partials, const Axes &axes, Term term, const Views &...views) {
  partials.fill([&](Index result, Index at) {
    return term(Real(*views.at(axes, at * partials.sums + result))...);
  });
}

KERNEL prelu_dweight(Partials partials, Axes axes, View dy, View x) {
  sum(partials, axes, [](Real dy, Real x) { return x >= 0 ? Real(0) : dy * x; }, dy, x);
}

KERNEL divide_dx(Partials partials, Axes axes, View dy, View y) {
  sum(partials, axes, [](Real dy, Real y) { return dy / y; }, dy, y);
}

KERNEL divide_dy(Partials partials, Axes axes, View dy, View x, View y) {
  sum(partials, axes, [](Real dy, Real x, Real y) { return -(dy / y) * (x / y); }, dy, x, y);
}

KERNEL total(Partials partials, Axes axes, View x) {
  sum(partials, axes, [](Real x) { return x; }, x);
}

KERNEL add_up(Partials partials, Stored *out) {
  FOR_EACH(result, partials.sums) {
    Real total = 0;
    for (Index share = 0; share < partials.shares; ++share)
      total += partials.data[share * partials.sums + result];
    out[result] = Stored(total);
  }
}
