"""In-context prediction on relational databases, and a reproduction of the paper "Curriculum Matters"."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so that DFS alone does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
