"""Machine code, built once and kept on disk.

Numba's own cache needs Numba imported and set up, which takes several times as long as training a small
model. Loading the object code through llvmlite alone takes a few hundredths of a second.
"""

import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from platformdirs import user_cache_path

from ...files import write_atomically
from ..rules import Formula

_lock = threading.Lock()
_loaded: dict[str, tuple[Any, int]] = {}  # the engine that owns the code, and the code's address
_Routine = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # a call through ctypes releases the GIL


@cache
def routine(precision: str) -> Callable[[int, int], None]:
    """The one routine that runs any tape: `routine(job, thread)`."""

    def build() -> tuple[str, ...]:
        _announce()
        from .kernels import build_routine

        return build_routine(precision)

    return _Routine(_load(precision, build))


def update(rule: Formula, n_settings: int, n_columns: int, precision: str) -> int:
    """The address of an optimiser's update rule, as a loop over all the weights."""

    def build() -> tuple[str, ...]:
        from .update import build_update

        return build_update(rule, n_settings, n_columns, precision)

    return _load(repr((rule.steps, rule.results, n_settings, n_columns, precision)), build)


@cache
def processor() -> tuple[str, str]:
    """The processor's name and features. Numba's variables for building as another processor apply."""
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    return name, os.environ.get("NUMBA_CPU_FEATURES", llvm.get_host_cpu_features().flatten())


def vector_bytes() -> int:
    return 64 if "+avx512f" in processor()[1] else 32


@cache
def yield_cpu() -> int:
    """The address of the system call that lets another thread run."""
    call = ctypes.CDLL("kernel32").SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield
    return ctypes.cast(call, ctypes.c_void_p).value or 0


def _load(key: str, build: Callable[[], tuple[str, ...]]) -> int:
    with _lock:
        if key not in _loaded:
            code = _object_code(hashlib.sha256(_fingerprint() + key.encode()).hexdigest()[:32], build)
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), _target())
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _loaded[key] = engine, engine.get_function_address("entry")
        return _loaded[key][1]


def _object_code(name: str, build: Callable[[], tuple[str, ...]]) -> bytes:
    path = Path(os.environ.get("NANOBRAIN_CACHE") or user_cache_path("nanobrain")) / name
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # damaged code would crash the process
            return stored[32:]
    code = _emit(*build())
    with suppress(OSError):  # with nowhere to write, each process builds its own
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(code).digest() + code)
    return code


def _emit(entry: str, *sources: str) -> bytes:
    """Object code from LLVM source, with one exported function, `entry`."""
    target = _target()
    context = llvm.create_context()
    module, *others = [llvm.parse_assembly(source, context) for source in sources]
    for part in (module, *others):
        part.triple, part.data_layout = target.triple, str(target.target_data)
    for part in others:
        module.link_in(part)
    for function in module.functions:
        if function.name == entry:
            function.name = "entry"
        elif not function.is_declaration:
            function.linkage = "internal"  # so that LLVM drops Numba's error paths, which need Numba loaded
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    if missing := [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]:
        raise RuntimeError(f"this version of Numba left calls to {missing} in the routine; please report it")
    return bytes(target.emit_object(module))


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(*processor(), opt=2, jit=True)


@cache
def _fingerprint() -> bytes:
    """All that the code depends on, the op table included: editing a rule gives a new routine."""
    compiler = Path(__file__).parents[1]
    sources = [compiler.parent / "core" / "ops.py", *sorted(compiler.glob("native/*.py"))]
    sources += [compiler / name for name in ("isa.py", "rules.py", "shuffle.py")]
    platform = repr((llvmlite.__version__, llvm.get_default_triple(), processor())).encode()
    return hashlib.sha256(platform + b"".join(path.read_bytes() for path in sources)).digest()


@cache
def _announce() -> None:
    print("nanobrain: building the compiled engine. This takes a few seconds, the first time only.", file=sys.stderr)
