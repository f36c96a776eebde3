"""LLVM, and the processor that the code is built for."""

import os
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple


@cache
def load_llvm() -> Any:
    """llvmlite's binding. It loads here alone, so that the rest of nanobrain can be imported without it."""
    try:
        import llvmlite.binding as llvm

        if not hasattr(llvm, "create_pass_builder"):
            raise ImportError("the one installed is older")
        llvm.check_jit_execution()  # a security policy may forbid running code that was made in memory
    except (ImportError, OSError) as error:
        raise ImportError(
            f"The compiled engine needs llvmlite 0.44 or later, which does not load here ({error}). "
            "`pip install llvmlite` adds it, where it exists: a browser has none.",
            name="llvmlite",
        ) from error
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


class Processor(NamedTuple):
    name: str
    features: str
    vector_bytes: int
    tile_vectors: int  # a matrix product keeps six rows of this many vectors in registers


@cache
def processor() -> Processor:
    """This one, or the older one that NANOBRAIN_CPU names as LLVM does, such as `haswell` for AVX2."""
    llvm, name, features = load_llvm(), os.environ.get("NANOBRAIN_CPU"), ""
    if not name:
        with suppress(RuntimeError):  # on some ARM systems LLVM cannot tell, and goes by the name
            features = llvm.get_host_cpu_features().flatten()
    flags, name = features.split(","), name or llvm.get_host_cpu_name()
    if not llvm.get_process_triple().startswith("x86"):
        return Processor(name, features, 16, 4)  # NEON has 32 registers
    features = features or "+64bit,+cx8,+sse2"  # without these, a name that this LLVM does not know ends the process
    if "+avx512f" in flags:
        return Processor(name, features, 64, 4)  # and so has AVX-512
    return Processor(name, features, 32 if "+avx" in flags or name == "haswell" else 16, 2)  # the others have 16


def vector_length(itemsize: int) -> int:
    """How many numbers fit in one vector."""
    return processor().vector_bytes // itemsize
