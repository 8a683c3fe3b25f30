"""Kernels for CUDA devices. Only the modules that hold them import Triton."""
