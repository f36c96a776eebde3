"""From a user's Python to a graph that may stand in for it.

A program is pure if all that its code can reach is known to be harmless (reach), one real call changes none of it
(state), that call never asks a Value for its number (trace), and its own ops do on Values what they do on floats
(own_ops). watch.py puts these together.

reach.py leads a walk (walk) through data (contents, objects) and through code (code, mentions, trusted).
"""
