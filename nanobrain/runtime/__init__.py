"""Runs a compiled program. This is the only folder that knows LLVM.

kernels/ writes the vector code, cache.py builds and keeps it, and assembly.py turns a program's steps into calls of
it. machine.py holds the memory and launches them, on one thread or several (threads.py), for evaluator.py and
trainer.py.
"""
