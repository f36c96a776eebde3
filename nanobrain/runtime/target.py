"""The processor that the code is built for."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Processor(NamedTuple):
    name: str
    features: str
    vector_bytes: int
    tile_vectors: int  # a matrix product keeps six rows of this many vectors in registers


@cache
def processor() -> Processor:
    """This one, or the older one that NANOBRAIN_CPU names as LLVM does, such as `haswell` for AVX2."""
    name = os.environ.get("NANOBRAIN_CPU")
    features = "" if name else llvm.get_host_cpu_features().flatten()
    flags, name = features.split(","), name or llvm.get_host_cpu_name()
    if not llvm.get_process_triple().startswith("x86"):
        return Processor(name, features, 16, 4)  # NEON has 32 registers
    if "+avx512f" in flags:
        return Processor(name, features, 64, 4)  # and so has AVX-512
    return Processor(name, features, 32 if "+avx" in flags or name == "haswell" else 16, 2)  # the others have 16


def vector_length(itemsize: int) -> int:
    """How many numbers fit in one vector."""
    return processor().vector_bytes // itemsize
