"""Each operator as a call of PyTorch's own kernel. Only views are made on the way."""

from opconform.backends.autodiff import Adapter
from opconform.backends.pytorch import elementwise, images, layers, movement, reductions

KERNELS: dict[str, Adapter] = {
    **elementwise.KERNELS,
    **reductions.KERNELS,
    **images.KERNELS,
    **layers.KERNELS,
    **movement.KERNELS,
}
