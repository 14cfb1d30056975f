"""PyTorch for the reference cases, or None where it is not installed."""

try:
    import torch
    from torch.nn import functional as f
except ImportError:
    torch = f = None

__all__ = ["f", "torch"]
