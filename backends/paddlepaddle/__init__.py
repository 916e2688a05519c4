"""PaddlePaddle: its tensors, and adapters onto its own kernels."""
