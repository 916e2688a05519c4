"""What PyTorch does on purpose, and therefore declares. Its defects are not declared."""

from opconform.backends.autodiff import Habit
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32

CONVOLUTIONS = "conv* fused_conv2d*"
NARROW = (FLOAT16, BFLOAT16)

EVERYWHERE = (
    Habit(
        "PyTorch runs this as several kernels, each of which stores its result in the dtype.",
        {"precision": "relaxed"},
        "swiglu rope fused_conv2d dropout linear softsign logsumexp cross_entropy",
        NARROW,
    ),
    Habit(
        "Autograd chains several kernels, each of which stores its result in the dtype.",
        {"precision": "relaxed"},
        "*_grad",
        NARROW,
    ),
)
ONEDNN = (
    *EVERYWHERE,
    Habit(
        "oneDNN uses the processor's bfloat16 dot products, which flush subnormals.",
        {"flush_subnormals": True},
        f"{CONVOLUTIONS} matmul* linear*",
        (BFLOAT16,),
    ),
)
CUDA = (
    *EVERYWHERE,
    Habit(
        "PyTorch lets cuDNN use TF32 by default (torch.backends.cudnn.allow_tf32).",
        {"tf32": True},
        CONVOLUTIONS,
        (FLOAT32,),
    ),
)
