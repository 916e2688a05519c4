"""The figures behind the report's pictures say what the kernel did."""

import numpy as np

from opconform import Backend
from opconform.conformance.error_map import error_map
from opconform.reports.results import INPUT_EXPONENTS, ULP_EDGES
from tests.reporting.runs import examined


def test_a_cell_says_what_it_covered(folder):
    cell = examined(effort="quick")
    assert set(cell.data_formats) == {"NCHW", "NHWC"}
    assert 1 in cell.sizes["channels"]
    assert max(cell.sizes["channels"]) > 16
    exact, rounded, *beyond = cell.ulp_histogram
    assert exact > 0
    assert rounded > 0
    assert not any(beyond)


def test_errors_show_in_their_bin_and_at_their_inputs(folder):
    backend = Backend("nudged")

    @backend.kernel("abs")
    def nudged(x):
        y = np.array(np.abs(x))
        y.view(np.uint32)[(x >= 1) & (x < 1.5)] += 3
        return y

    cell = examined("abs", backend=backend)
    assert np.flatnonzero(cell.ulp_histogram).tolist() == [0, ULP_EDGES.index(4)]
    from_one_to_two = INPUT_EXPONENTS.index(1) + 1
    assert [point for point in cell.error_by_input if point[1]] == [(from_one_to_two, 3, 0.5)]
    assert min(cell.error_by_input)[0] < 0


def test_a_map_shows_a_tail():
    wrong = np.zeros((2, 3, 5), bool)
    wrong[1, :, 4] = True
    drawn = error_map(wrong)
    assert drawn.rows == ["00000"] * 3 + ["00009"] * 3
    assert drawn.axes == ["02", "111", "00004"]


def test_a_map_of_a_large_result_is_small_and_loses_no_error():
    wrong = np.zeros((1000, 3000), bool)
    wrong[-1, 0] = True
    assert error_map(wrong).rows == ["0" * 64] * 15 + ["1" + "0" * 63]
