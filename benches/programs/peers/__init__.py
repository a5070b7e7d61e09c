"""The programs in JAX and PyTorch, and what `frameworks.py` needs to compile and time them."""
