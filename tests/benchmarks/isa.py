"""Holding every library to one instruction set, and checking that each one obeys."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import header, race, row

AVX2 = {
    "NANOBRAIN_CPU": "haswell",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # PyTorch's convolutions
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",  # and its products
}
XLA_AVX2 = "--xla_cpu_max_isa=AVX2"


def parse(parser):
    """Read the command line, and obey its --isa. Libraries read their settings as they load, so this comes first."""
    parser.add_argument("--isa", choices=["avx2", "native"], default="avx2")
    options = parser.parse_args()
    assert "numpy" not in sys.modules, "NumPy has chosen its kernels already"
    for name in ("OPENBLAS_L2_SIZE", *AVX2):
        os.environ.pop(name, None)
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "").replace(XLA_AVX2, "").strip()
    if options.isa == "avx2":
        os.environ.update(AVX2, XLA_FLAGS=f"{XLA_AVX2} {os.environ['XLA_FLAGS']}".strip())
    return options


def gigaflops(precision, convert=lambda a: a, wait=lambda result: result):
    """The rate of one large square product: NumPy's, unless the arrays are converted to another library's."""
    import numpy as np

    a = convert(np.ones((1536, 1536), precision))
    return 2 * 1536**3 / race({0: lambda: wait(a @ a)}, 5, 0.05)[0] / 1e9


def xla_uses_avx512():
    """Whether the machine code that XLA makes for tanh has any. None if there is no disassembler to ask."""
    import jax
    import numpy as np

    if not shutil.which("objdump"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        jax.jit(jax.numpy.tanh, compiler_options={"xla_dump_to": folder})(np.ones(4096, "float32"))
        listing = subprocess.check_output(["objdump", "-d", *Path(folder).glob("*.o")], text=True)
    return bool(re.search(r"zmm|%k[1-7]|\{1to", listing))


def report(isa):
    """Print what each library says that it uses. Only its rate shows whether its products do so too."""
    import jax
    import torch
    from threadpoolctl import threadpool_info

    from nanobrain.runtime.target import processor

    ours = processor()
    blas = next(pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas")
    xla = {True: "AVX-512", False: "no AVX-512", None: "not checked: no objdump"}[xla_uses_avx512()]
    aten = torch.backends.cpu.get_cpu_capability()
    if isa == "avx2" and (ours.vector_bytes != 32 or blas != "Haswell" or xla == "AVX-512" or aten != "AVX2"):
        sys.exit(f"Not held to AVX2: nanobrain has {ours.name}, OpenBLAS {blas}, XLA {xla} and PyTorch {aten}")

    numpy_rate, jax_rate = gigaflops("float32"), gigaflops("float32", jax.device_put, jax.block_until_ready)
    header(f"--isa {isa}", "Instructions", "One large float32 product, GFLOP/s")
    row("nanobrain", f"{ours.name}, {8 * ours.vector_bytes}-bit vectors", None)
    row("NumPy's BLAS", blas, numpy_rate)
    row("JAX", xla, jax_rate)
    row("PyTorch", aten, gigaflops("float32", torch.from_numpy))
    if isa == "avx2" and jax_rate > 1.3 * numpy_rate:
        print("\nJAX's larger products still use AVX-512: it hands them to YNNPACK, which ignores XLA's limit.")
        print("XLA_FLAGS=--xla_cpu_experimental_ynn_fusion_type= turns YNNPACK off, which is less than JAX's best.")
