"""Each operator as a call of JAX's own function, where it has one."""

from opconform.backends.autodiff import Adapter
from opconform.backends.xla import elementwise, images, movement, reductions

KERNELS: dict[str, Adapter] = {
    **elementwise.KERNELS,
    **reductions.KERNELS,
    **images.KERNELS,
    **movement.KERNELS,
}
