"""What the machine or its LLVM lacks is an error. Each case has a process of its own, which a crash would end."""

import os
import platform
import subprocess
import sys

import pytest

PRELUDE = """
import nanobrain as nb
from nanobrain.core import ops
from nanobrain.runtime import symbols
from nanobrain.runtime.kernels import vecmath
"""
CALL = """
try:
    print(nb.compile(lambda x: nb.sqrt(x[0]))([4.0]))
except RuntimeError as error:
    print(error)
"""


def output_after(change, cache, **variables):
    environment = os.environ | {"NANOBRAIN_CACHE": str(cache)} | variables
    return subprocess.check_output([sys.executable, "-c", PRELUDE + change + CALL], env=environment, text=True)


@pytest.mark.parametrize("rule", ["x.call('absent')", "vecmath._from_c('absent', x)"])
def test_a_function_that_llvm_does_not_know_is_an_error(rule, tmp_path):
    output = output_after(f"vecmath.PRIMITIVES[ops.sqrt] = lambda x: {rule}", tmp_path)
    assert "absent" in output
    assert "this LLVM lacks" in output


@pytest.mark.skipif(sys.platform == "darwin", reason="reads ELF")
def test_a_call_that_llvm_makes_by_itself_is_linked_or_else_an_error(tmp_path):
    through_c = "vecmath.PRIMITIVES[ops.sqrt] = lambda x: x.call('exp2')\n"
    assert float(output_after(through_c, tmp_path)) == 16
    lacking = "symbols.provide_ours(); symbols.provide_ours = symbols._libraries = list\n"
    assert "which this system lacks" in output_after(through_c + lacking, tmp_path)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="only there does it end the process")
def test_a_processor_that_llvm_does_not_know_gets_plain_code(tmp_path):
    assert float(output_after("", tmp_path, NANOBRAIN_CPU="unheard-of")) == 2
