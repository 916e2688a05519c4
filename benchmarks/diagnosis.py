"""Scores the diagnosis on the faulty kernels of tests/kernels, and times each failing `check`.

    python -m benchmarks.diagnosis [--seed 0] [NAME_GLOB ...]

A kernel's diagnosis is right if a finding states its trigger, or names a cause that is its own.
It is wrong if any finding names another cause, or hints at a tail where there is none.
The expected phrases are model-written, from each kernel's code and its tag.
"""

import argparse
import contextlib
import fnmatch
import re
import statistics
import tempfile
import time

import opconform
from tests.kernels import FAULTY, Entry

# What a `cause:` line may say of a kernel with each tag.
CAUSES = {
    "layout": "strides",
    "tail": "terms are dropped",
    "attribute": "taken for|is right for \\w+=",
    "dropped_term": "terms are dropped",
    "accumulator": "narrow accumulator|only the precision",
    "tf32": "TF32",
    "rounding": "truncated|ties are|only the precision",
    "overflow": "overflow gives",
    "subnormal": "flushed",
    "special_values": "sign of zero",
    "stale_cache": "call before|earlier calls",
}
# What the message must say, all of it, to have stated the trigger.
TRIGGERS = {
    "prelu_guesses_format_from_shape": ["channels == [a-z]", "NHWC"],
    "prelu_ignores_weight_stride": ["weight is sliced"],
    "prelu_takes_dense_for_contiguous": ["x is (permuted|channels_last)"],
    "prelu_tail_reuses_last_vector_of_weights": ["channels > 16 and not a multiple of 16", "NHWC"],
    "prelu_caches_1024_weights": ["channels > 1,024"],
    "prelu_grid_is_capped": ["> 65,536"],
    "prelu_batch_index_is_a_byte": ["batch > 256", "element"],
    "prelu_plane_forgets_depth": ["rank=5|depth > 1"],
    "prelu_as_maximum": ["weight > 1"],
    "prelu_loses_nan": ["NaN"],
    "prelu_works_in_place": ['mode="all"'],
    "prelu_rounds_address_down": ["x is misaligned"],
    "prelu_leaves_odd_element_unwritten": ["> 64 and odd"],
    "prelu_grad_drops_term_between_blocks": ["> 1,024"],
    "prelu_grad_takes_broadcast_dy_for_scalar": ["dy is broadcast"],
    "prelu_grad_masks_by_the_result": ["weight < 0"],
    "prelu_grad_returns_early_when_empty": ["== 0"],
    "prelu_grad_squeezes_dweight": ["channels == 1", 'mode="channel"'],
    "prelu_caches_weight_by_identity": ["the same buffers"],
    "div_prefers_trailing_axes": ["[a-z] == [a-z]", "axis="],
    "div_swaps_operands_to_broadcast": ["x is broadcast", "dropped_axes"],
    "div_takes_equal_sizes_for_equal_shapes": ["column by row"],
    "div_adds_an_epsilon": ["very small|\\|y\\| <"],
    "div_loses_sign_of_zero_divisor": ["y = -0"],
    "div_skips_zero_numerators": ["x = -?0", "y = -?0"],
    "div_fast_intrinsic_gives_zero": ["very large|\\|y\\| >"],
    "div_tail_repeats_a_divisor": ["> 4,096 and not a multiple of 4"],
    "div_checks_only_x_for_contiguity": ["y is (permuted|channels_last)"],
    "div_promotes_scalars": ["rank=0"],
    "div_grad_squares_in_half": ["very large|\\|y\\| >"],
    "div_grad_tree_drops_odd_term": ["> 128 and odd"],
    "conv_pads_odd_cell_first": ['padding="SAME"'],
    "conv_dilated_groups_share_a_bias": ["groups > 1", "dilation", "bias is given"],
    "conv_pointwise_clamps_to_the_edge": ["kernel_width == 1", "stride=\\(2, 2\\)", "padding"],
    "conv_depthwise_transposes_taps": ["kernel_width == 3", "NHWC", "stride=\\(1, 1\\)"],
    "conv_reads_weight_in_memory_order": ["weight is channels_last"],
    "conv_drops_channel_tail": ["channels > 32 and not a multiple of 8"],
    "conv_bias_forgets_its_tile": ["filters > 64", "bias is given"],
    "conv_tiled_path_reads_first_image": ["channels >= 32", "filters >= 32", "batch > 1"],
    "conv_tile_has_no_halo": ["width > 51\\d"],
    "conv_split_k_counts_a_term_twice": ["> 2,048"],
    "conv_rounds_before_the_bias": ["bias is given"],
    "conv_skips_zero_weights": ["weight = -?0"],
    "conv_groups_as_block_diagonal": ["groups > 1"],
    "conv_plan_ignores_padding": ["another padding"],
    "conv_grad_strided_scatter_overwrites": ["stride=\\(2, 2\\)"],
    "conv_grad_dweight_drops_last_images": ["batch > 16 and not a multiple of 4"],
    "conv_grad_leaves_unread_cells": ["stride=|dilation="],
    "conv_uses_tf32_when_aligned": ["channels is a multiple of 8"],
    "conv_winograd_flips_the_kernel": ["kernel_width == 3", "channels > 1", "filters > 1"],
    "conv_blocked_weights_are_transposed": [
        "channels is a multiple of 16",
        "filters is a multiple of 16",
    ],
    "conv_skips_the_corner_tile": ["height > 32", "width > 32"],
    "div_by_column_reuses_first_tile": ["rows > 16", "y is broadcast"],
    "prelu_large_planes_index_weight_by_image": ["height \\* width > 1,024", "batch > 1", "NCHW"],
    "shuffle_copies_late_images": ["batch > 256", "groups"],
    "shuffle_without_a_table_is_inverted": ["channels > 4,09\\d", "groups > 1"],
    "shuffle_general_path_is_inverted": ["groups > 4", "NHWC"],
    "shuffle_table_holds_bytes": ["channels > 256"],
    "shuffle_leaves_plane_tail_in_place": ["> 64 and not a multiple of 8", "NCHW"],
    "shuffle_takes_absolute_strides": ["x is reversed"],
    "shuffle_channels_last_path_reads_first_image": ["x is channels_last", "batch > 1"],
    "shuffle_adds_into_zeros": ["x = -0"],
    "shuffle_returns_its_workspace": ["a second call|an earlier call"],
    "shuffle_plan_ignores_groups": ["another groups"],
    "shuffle_grad_repeats_the_shuffle": ["groups"],
    "shuffle_grad_row_buffer_is_short": ["width > 4,096"],
    "fill_attribute_is_a_float": ["value="],
    "fill_clears_memory_for_zero": ["value=-0.0"],
    "fill_wraps_integers": ["value=-?\\d{10}"],
    "fill_threads_leave_the_remainder": ["> 32,76\\d and not a multiple of 3"],
    "fill_stores_whole_vectors": ["not a multiple of 4"],
    "fill_like_multiplies_by_zero": ["NaN|infinite"],
    "fill_like_rounds_to_x_first": ['dtype="float(32|64)"'],
    "fill_like_returns_empty_x": ["== 0", "dtype="],
    "random_threads_share_a_seed": ["> 16,384"],
    "random_scalar_path_is_uniform": ["< 16"],
    "random_scales_the_mean": ["mean", "std"],
}
# Faults with no trigger, whose cause the first line of the finding states, and what it must say.
HEADLINES = {
    "prelu_accumulates_into_out": "what out held",
    "div_grad_reuses_dy": "modified its input dy",
    "div_stores_the_reciprocal": 'right under precision="relaxed"',
    "random_sums_twelve_uniforms": "tail|beyond",
    "random_clips_tails": "tail|beyond",
    "random_has_narrow_uniforms": "distinct|bits",
    "random_looks_up_a_table": "distinct|bits",
    "random_takes_log_of_zero": "finite|infinit",
    "random_is_slightly_wide": "variance|spread|deviation",
    "random_uses_cosine_twice": "correlat|equal|repeat",
    "random_is_antithetic": "correlat|repeat",
    "random_leaks_into_neighbour": "correlat",
    "random_forces_seed_odd": "Samples repeat",
    "random_keeps_16_bits_of_seed": "Samples repeat",
    "random_adds_seed_to_counter": "Samples repeat",
    "random_leaves_odd_sample_zero": "is 0 under",
    "random_keeps_an_offset": "Two calls with seed",
}


def score(entry: Entry, messages: list[str]) -> str:
    """One of "right", "wrong" and "silent"."""
    text = "\n".join(messages)
    causes = re.findall(r"^  cause: (.*)", text, re.MULTILINE)
    own = CAUSES.get(entry.cause, "$^")
    has_tail = entry.cause in ("tail", "dropped_term", "size", "out")
    if any(not re.search(own, cause) for cause in causes) or ("tail?" in text and not has_tail):
        return "wrong"
    phrases = TRIGGERS.get(entry.name, ["$^"])
    needs = re.findall(r"^  needs: (.*)", text, re.MULTILINE)
    stated = any(all(re.search(phrase, line) for phrase in phrases) for line in needs)
    headed = re.search(HEADLINES.get(entry.name, "$^"), text)
    return "right" if causes or stated or headed else "silent"


def messages_for(entry: Entry, seed: int) -> list[str]:
    try:
        entry.check(seed)
    except opconform.Nonconformance as failure:
        return [finding.message for finding in failure.findings]
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME_GLOB")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    scored = (entry for entry in FAULTY if entry.batch == 1)
    entries = [e for e in scored if any(fnmatch.fnmatch(e.name, name) for name in arguments.names)]
    if not entries:
        parser.error("no kernel has such a name")
    entries.sort(key=lambda entry: entry.number)  # so that an interrupted run is a fair sample
    scores, seconds = [], []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for entry in entries:
            start = time.process_time()
            messages = messages_for(entry, arguments.seed)
            seconds.append(time.process_time() - start)
            scores.append(score(entry, messages) if messages else "missed")
            print(f"{scores[-1]:<7}{entry.name:<48}{seconds[-1]:5.1f} s  {entry.trigger}")
            for message in messages:
                said = re.findall(r"^  ((?:needs|where|cause): .*)", message, re.MULTILINE)
                print(f"         {' '.join(said) or message.splitlines()[0]}", flush=True)
    for label in ("right", "wrong", "silent", "missed"):
        print(f"{label}: {scores.count(label)} of {len(scores)}")
    slow = sum(each > 5 for each in seconds)
    print(
        f"CPU time of a failing check: median {statistics.median(seconds):.1f} s, "
        f"longest {max(seconds):.1f} s, {slow} over 5 s"
    )


if __name__ == "__main__":
    main()
