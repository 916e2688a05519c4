"""ONNX Runtime: adapters onto the kernels of its CPU provider."""
