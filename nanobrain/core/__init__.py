"""The autograd engine, on the standard library alone. Read ops.py, then value.py, then graph.py."""
