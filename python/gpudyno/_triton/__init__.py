"""Tunes Triton kernels. Only these modules import Triton and PyTorch, and only gpu.py touches the GPU itself."""
