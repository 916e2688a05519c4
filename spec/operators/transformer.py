"""Attention and the other operators of a transformer."""

from math import prod

from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import BOOL, EVERY_DTYPE, INT64
from opconform.spec.operator import Accuracy, declare
from opconform.spec.operators.convolution import TERMS_PER_ELEMENT
from opconform.spec.spans import Between


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    known_as="scaled_dot_product_attention scaled_dot_product_attention Attention",
    edges=(
        "The probabilities may be rounded to the storage dtype, also under strict precision. So "
        "may the result and the scores' gradient, inside the gradient.",
        "A query that may look at no key is not judged, nor is one from which a non-finite key or "
        "value is masked. Infinities are not judged.",
    ),
)
def attention(pick: Picker) -> Call:
    """softmax(scale * q @ k.mT) @ v, for tensors (batch, heads, length, depth). k and v may have
    fewer heads: query head h reads key head h // (heads / kv_heads). The optional mask is bool,
    broadcasts to (batch, heads, queries, keys), and is true where a query may look. causal lets
    query i see the keys j <= i, with or without a mask.
    """
    causal = pick.flag("causal")
    scale = pick.such_as("scale", 0.25, 1.0, 0.0883883476, rare=(2.0,), span=Between(0.004, 2.0))
    kv_heads = pick.size("kv_heads", least=1, most=64, minor=True)
    ungrouped = pick.one_of("grouping", "none", "grouped") == "none"
    heads = pick.size(
        "heads", least=1, multiple_of=kv_heads, most=kv_heads if ungrouped else 128, minor=True
    )
    batch, depth = pick.size("batch", minor=True), pick.size("depth", least=1, most=520)
    queries = pick.size("queries", least=1, telling=2)
    same = pick.one_of("lengths", "any", "equal") == "equal"
    keys = pick.size(
        "keys", least=queries if same else 1, most=queries if same else None, telling=2
    )
    form = pick.one_of(
        "mask", None, "full", "shared", "for each sample", rare=("padding", "for each head")
    )
    leading = {"full": (batch, heads), "shared": (), "for each head": (1, heads)}.get(
        form, (batch, 1)
    )
    mask = pick.tensor("mask", (*leading, 1 if form == "padding" else queries, keys), dtype=BOOL)
    mask.optional, mask.present = True, form is not None
    scores = prod((max(batch, 1), heads, queries, keys))
    return Call(
        pick.tensor("q", (batch, heads, queries, depth), Values(along=(3,))),
        pick.tensor("k", (batch, kv_heads, keys, depth)),
        pick.tensor("v", (batch, kv_heads, keys, depth), Values(along=(2,), inert=0)),
        mask,
        scale=scale,
        causal=causal,
    ).returning((batch, heads, queries, depth), work=scores + scores * depth // TERMS_PER_ELEMENT)


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    constants=("cos", "sin"),
    known_as="- fused_rotary_position_embedding RotaryEmbedding",
)
def rope(pick: Picker) -> Call:
    """Rotates pairs (a, b) of x to (a * cos - b * sin, a * sin + b * cos). x is (batch, heads,
    length, depth), and cos and sin are (length, depth / 2). A pair is (2i, 2i + 1) if interleaved,
    else (i, i + depth / 2). The gradient has None for cos and sin.
    """
    interleaved, depth = pick.flag("interleaved"), pick.size("depth", least=2, multiple_of=2)
    batch, heads = pick.size("batch", minor=True), pick.size("heads", least=1, minor=True)
    length = pick.size("length")
    cos, sin = (pick.tensor(name, (length, depth // 2), Values(-1, 1)) for name in ("cos", "sin"))
    return Call(pick.tensor("x", (batch, heads, length, depth)), cos, sin, interleaved=interleaved)


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    gradient=True,
    gradient_sums=True,
    known_as="embedding embedding Gather",
    edges=("Indices are in range, and may repeat.",),
)
def embedding(pick: Picker) -> Call:
    """weight[indices]: a row of weight, which is (vocabulary, depth), for each int64 index."""
    vocabulary, depth = pick.size("vocabulary", least=1, telling=5), pick.size("depth", least=1)
    rank, tokens = pick.one_of("rank", 1, 2, rare=(0,)), pick.size("tokens")
    shape = (pick.size("batch", minor=True), tokens) if rank == 2 else (tokens,)[:rank]
    indices = pick.tensor("indices", shape, Values(0, vocabulary - 1, binding=True), dtype=INT64)
    return Call(indices, pick.tensor("weight", (vocabulary, depth))).returning((*shape, depth))


@declare(
    Accuracy.WHOLE_RANGE,
    gradient=True,
    known_as="cross_entropy cross_entropy SoftmaxCrossEntropyLoss",
    edges=(
        "The mean is over the rows that are not ignored, and is not judged if there are none.",
        "An ignored row with a logit that is not finite is not judged.",
    ),
)
def cross_entropy(pick: Picker) -> Call:
    """-log_softmax(logits)[label] for each row of logits, which is (rows, classes); 0 where the
    int64 label is ignore_index. reduction is "none", "sum" or "mean".
    """
    reduction = pick.one_of("reduction", "none", "mean", "sum")
    ignore_index = pick.such_as("ignore_index", -100, -1, 0, rare=(1, 255), span=Between(-70, 70))
    rows, classes = pick.size("rows", least=1), pick.size("classes", least=1, telling=2)
    labels = Values(0, classes - 1, binding=True, also=ignore_index)
    return Call(
        pick.tensor("logits", (rows, classes), Values(along=(1,), inert=-30.0)),
        pick.tensor("labels", (rows,), labels, dtype=INT64),
        reduction=reduction,
        ignore_index=ignore_index,
    ).returning((rows,) if reduction == "none" else ())
