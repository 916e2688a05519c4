"""PyTorch: its tensors, and adapters onto its own kernels."""
