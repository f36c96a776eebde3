"""Machine code, built on first use and kept on disk. Loading it takes a small part of the time that building does."""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ..files import write_atomically
from . import symbols
from .target import load_llvm, processor

# Which file of kernels/ writes each library. They are imported only to build one.
_WRITERS = {
    "map": "elementwise",
    "update": "elementwise",
    "rows": "rows",
    "products": "products",
    "driver": "driver",
    "objects": "objects",
}
_lock = threading.RLock()


@cache
def function(itemsize: int, library: tuple[Any, ...], name: str) -> int:
    """The address of a function. A library is given by its kind and by the arguments of its `write_` function."""
    with _lock:
        address = int(_engine().get_function_address(_load(itemsize, library) + name))
    if not address:
        raise RuntimeError(f"the machine code for {library[0]} has no function {name}")
    return address


@cache
def _load(itemsize: int, library: tuple[Any, ...]) -> str:
    """Returns what the names of its functions start with."""
    digest = hashlib.sha256(_fingerprint() + repr((itemsize, library)).encode()).hexdigest()[:32]
    prefix = f"n{digest}_"
    path = Path(os.environ.get("NANOBRAIN_CACHE") or user_cache_path("nanobrain")) / digest
    code = _read(path)
    if code is None:
        code = _build(prefix, itemsize, *library)
        with suppress(OSError):  # with nowhere to write, each process builds its own
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(code).digest() + code)
    symbols.provide_for(code)
    _engine().add_object_file(load_llvm().ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return prefix


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # damaged code would crash the process
            return stored[32:]
    return None


def _build(prefix: str, itemsize: int, kind: str, *arguments: Any) -> bytes:
    library = import_module(".kernels.code", __package__).Library(prefix, itemsize)
    getattr(import_module(f".kernels.{_WRITERS[kind]}", __package__), f"write_{kind}")(library, *arguments)
    llvm, target = load_llvm(), _target()
    module = llvm.parse_assembly(str(library.module), llvm.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    symbols.check_declarations(module)
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False  # unrolling spills a tile
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(target.emit_object(module))


def _target() -> Any:
    llvm = load_llvm()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(processor().name, processor().features, opt=2, jit=True)


@cache
def _engine() -> Any:
    llvm = load_llvm()
    symbols.provide_ours()
    return llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), _target())


@cache
def _fingerprint() -> bytes:
    """All that the code depends on, other than the formula that is part of a library's name."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("kernels/*.py")), here / "layout.py", here / "cache.py"]
    sources += [here.parent / "core" / "hashing.py", here.parent / "nn" / "optim.py"]
    triple, version = load_llvm().get_process_triple(), import_module("llvmlite").__version__
    platform = repr((version, object.__basicsize__, triple, processor())).encode()
    return hashlib.sha256(platform + b"".join(path.read_bytes() for path in sources)).digest()
