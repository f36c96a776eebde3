"""From a user's Python to a graph that may stand in for it.

A program is pure if all that its code can reach is known to be harmless (mentions, trusted, reach), one real call
changes none of it (state), and that call never asks a Value for its number (trace). watch.py puts these together.
"""
