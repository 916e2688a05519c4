"""Decides where a call is cut, so that each block fits a budget of memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import gcd, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from opconform.conformance.large.axes import Attributes, Axes, Labels, Shapes, axes_of
from opconform.conformance.large.own_axes import own_axes
from opconform.conformance.large.parts import part_of
from opconform.spec.dtypes import Array, Shape
from opconform.spec.errors import UsageError
from opconform.spec.operator import Operator
from opconform.spec.own import OwnOperator

# What the reference holds for each element: of an input, and of its largest intermediate.
INPUT_BYTES, WORK_BYTES = 24, 128
BLOCK_BYTES = 2**28
MEMORY_LIMIT = 2**32
_SUMMING_ROWS = ("layer_norm_grad", "rms_norm_grad", "group_norm_grad")

type Steps = dict[str, int]  # for each label that is cut, how many units a block has
type Spans = dict[str, tuple[int, int]]  # and from which unit to which
type Picks = dict[str, Array]  # or any units, listed


class Cutting:
    """How a call is cut. Raises UsageError if no block fits the memory limit.

    A unit is the least that a label can be cut to: one element, or one group of heads. Each of
    `passes` goes once through the inputs, for the listed outputs or, with None, for all. The
    `running` outputs are sums that go on from block to block, and are complete in the last.
    """

    def __init__(
        self, operator: Operator, shapes: Shapes, attributes: Attributes, budget: int
    ) -> None:
        self._operator, self._shapes, self._budget = operator, shapes, budget
        self.axes = self._labelled(attributes, cut=False)
        self.units = _units(self.axes, shapes)
        self.passes: list[tuple[Steps, list[int] | None]] = [({}, None)]
        self.running: list[int] = []
        if self._bytes({}) > budget:
            self.axes = self._labelled(attributes, cut=True)
            self.units = _units(self.axes, shapes)
            passes = self._passes()
            if passes and all(steps for steps, _ in passes):
                self.passes = passes  # a result that cannot be cut brings all the others with it
            elif operator.name in _SUMMING_ROWS and not operator.reference and passes[0][0]:
                self.passes, self.running = passes[:1], passes[1][1] or []
        needed = max(self._bytes(steps) for steps, _ in self.passes)
        if needed > MEMORY_LIMIT:
            raise UsageError(
                f"Judging {operator.name} at this size needs about {needed / 2**30:.1f} GiB at "
                f"once, past the limit of {MEMORY_LIMIT >> 30} GiB. It cannot be cut into smaller "
                "independent blocks: use smaller tensors."
            )

    def _labelled(self, attributes: Attributes, *, cut: bool) -> Axes:
        if isinstance(self._operator, OwnOperator):
            return own_axes(self._operator, self._shapes, attributes, cut=cut)
        return axes_of(self._operator, self._shapes, attributes)

    def _passes(self) -> list[tuple[Steps, list[int] | None]]:
        """Outputs that can be cut in the same way share their evaluations."""
        return [(self._steps(x, self._budget), outputs) for x, outputs in self._sharing().items()]

    def _sharing(self) -> dict[tuple[str, ...], list[int]]:
        """The outputs, by the labels along which they can be cut."""
        sharing: dict[tuple[str, ...], list[int]] = {}
        for output in range(len(self.axes.outputs)):
            if self._operator.forward and not self._has_gradient(output):
                continue
            labels = self.labels_of(output)
            sharing.setdefault(tuple(x for x in self.units if x in labels), []).append(output)
        return sharing

    def labels_of(self, output: int) -> Labels:
        """A broadcast tensor's gradient sums over the axes that it lacks."""
        labels = self.axes.outputs[output]
        if not self._operator.forward:
            return labels
        sizes = zip(labels, self._shapes[output + 1] or (), strict=True)
        return tuple(label if size > 1 else None for label, size in sizes)

    def completes_all(self, labels: Iterable[str]) -> bool:
        """Whether a block that is cut along these has its final part of every output."""
        return all(label in shared for label in labels for shared in self._sharing())

    def steps_completing_all(self) -> Steps | None:
        """None if no such block fits the memory limit."""
        steps = self._steps([x for x in self.units if self.completes_all([x])], self._budget)
        return steps if self._bytes(steps) <= MEMORY_LIMIT else None

    def _has_gradient(self, output: int) -> bool:
        forward, is_given = self._operator.forward, self._shapes[output + 1] is not None
        return is_given and forward is not None and forward.tensors[output] not in forward.constants

    def steps_within(self, budget: int, least_results: int = 1, output: int = 0) -> Steps:
        """For one result, under another budget."""
        labels = [label for label in self.units if label in self.labels_of(output)]
        return self._steps(labels, budget, least_results)

    def _steps(self, labels: Sequence[str], budget: int, least_results: int = 1) -> Steps:
        """Halves whichever label saves the most, while that saves enough to pay."""
        steps = {label: self.units[label] for label in labels}
        while (needed := self._bytes(steps)) > budget:
            if None not in self.axes.outputs[0] and prod(steps.values()) < 2 * least_results:
                break
            halved = [steps | {label: -(-step // 2)} for label, step in steps.items() if step > 1]
            best = min(halved, key=self._bytes, default=steps)
            if self._bytes(best) > (0.9 if needed <= MEMORY_LIMIT else 0.999) * needed:
                break
            steps = best
        return {label: step for label, step in steps.items() if step < self.units[label]}

    def share_of(self, steps: Steps) -> float:
        """How much of the result a block has."""
        return prod(step / self.units[label] for label, step in steps.items())

    def _bytes(self, steps: Steps) -> int:
        shapes = [
            None if shape is None else self._piece(shape, labels, steps)
            for shape, labels in zip(self._shapes, self.axes.inputs, strict=True)
        ]
        results = (
            prod(steps.get(label, self.units.get(label, 1)) for label in labels if label)
            for labels in self.axes.outputs
        )
        inputs = sum(prod(shape) for shape in shapes if shape is not None)
        inputs *= 3 if self._operator.forward else 1  # each has a gradient
        return INPUT_BYTES * inputs + WORK_BYTES * max(self.axes.work(shapes), *results, 0)

    def _piece(self, shape: Shape, labels: Labels, steps: Steps) -> Shape:
        return tuple(
            size // self.units[label] * steps[label] if label in steps and size > 1 else size
            for size, label in zip(shape, labels, strict=True)
        )

    def pieces(
        self, inputs: Sequence[Array | None], steps: Steps
    ) -> Iterator[tuple[Spans, list[Array | None]]]:
        for corner in product(*(range(0, self.units[x], step) for x, step in steps.items())):
            spans = {
                label: (start, min(start + step, self.units[label]))
                for (label, step), start in zip(steps.items(), corner, strict=True)
            }
            pieces = [
                None if x is None else part_of(x, self.index(x.shape, labels, spans))
                for x, labels in zip(inputs, self.axes.inputs, strict=True)
            ]
            yield spans, pieces

    def units_of(self, indices: Array, shape: Shape, output: int) -> Picks:
        """The units in which elements of a result lie. `indices` has a row for each."""
        return {
            label: indices[:, axis] // (shape[axis] // self.units[label])
            for axis, label in enumerate(self.labels_of(output))
            if label in self.units
        }

    def gathered(self, x: Array, labels: Labels, picks: Picks) -> Array:
        """The picked units of a tensor, the fewest first so that little is copied twice."""
        cut = [(axis, label) for axis, label in enumerate(labels) if label in picks]
        for axis, label in sorted(cut, key=lambda each: len(picks[each[1]]) / x.shape[each[0]]):
            if x.shape[axis] > 1:
                each = x.shape[axis] // self.units[label]
                at = (picks[label][:, None] * each + np.arange(each)).reshape(-1)
                x = x[(*[slice(None)] * axis, at)]
        return x

    def index(self, shape: Shape, labels: Labels, spans: Spans) -> tuple[slice, ...]:
        return tuple(
            slice(*(end * (size // self.units[label]) for end in spans[label]))
            if label in spans and size > 1
            else slice(0, size)
            for size, label in zip(shape, labels, strict=True)
        )

    def place(self, output: int, shape: Shape, spans: Spans) -> tuple[tuple[slice, ...], Shape]:
        """Where a block's output of this shape lies in the whole one, and the shape of that."""
        labels = self.labels_of(output) if spans else (None,) * len(shape)
        whole = tuple(
            size // (spans[x][1] - spans[x][0]) * self.units[x] if x in spans else size
            for size, x in zip(shape, labels, strict=True)
        )
        return self.index(whole, labels, spans), whole


def _units(axes: Axes, shapes: Shapes) -> dict[str, int]:
    """Into how many parts each label can be cut. Only heads come in groups."""
    sizes: dict[str, set[int]] = {}
    for shape, labels in zip(shapes, axes.inputs, strict=True):
        for size, label in zip(shape or (), labels, strict=True):
            if label is not None and size != 1:
                sizes.setdefault(label, set()).add(size)
    for label, found in sizes.items():
        if len(found) > 1 and not (label == "heads" and gcd(*found) in found):
            raise ValueError(f"sizes {' and '.join(map(str, sorted(found)))} should be equal")
    return {label: min(found) for label, found in sizes.items() if min(found)}


def _without_causality(
    inputs: Sequence[Array | None], attributes: Attributes
) -> tuple[list[Array | None], Attributes]:
    """Causal attention with an explicit mask, which moves with the queries when they are cut."""
    *others, q, k, v, mask = inputs
    assert q is not None
    assert k is not None
    queries, keys = q.shape[-2], k.shape[-2]
    visible = sliding_window_view(np.arange(queries + keys - 1) < queries, keys)[::-1]
    masked = visible if mask is None else visible & mask
    return [*others, q, k, v, masked], {**attributes, "causal": False}


def _is_causal_attention(operator: Operator, attributes: Attributes) -> bool:
    is_attention = (operator.forward or operator).name == "attention" and not operator.reference
    return is_attention and bool(attributes["causal"])


def check_fits(operator: Operator, shapes: Shapes, attributes: Attributes) -> None:
    """Raises UsageError if such a call cannot be judged within the memory limit."""
    if _is_causal_attention(operator, attributes):
        attributes = {**attributes, "causal": False}
    Cutting(operator, shapes, attributes, BLOCK_BYTES)


def ready_to_cut(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes
) -> tuple[Sequence[Array | None], Attributes]:
    if _is_causal_attention(operator, attributes) and all(x is None or x.size for x in inputs):
        return _without_causality(inputs, attributes)
    return inputs, attributes
