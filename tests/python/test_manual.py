"""The code in the manual's two pages on Python runs."""

import re
from pathlib import Path

import numpy as np
import pytest

import rill

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "guides/python.md").read_text() + (DOCS / "reference/python.md").read_text()
FIRST, KERNELS, PYTORCH, MPI, CUBLAS = re.findall(r"^```python\n(.*?)^```", MANUAL, re.S | re.M)


@pytest.fixture
def names(gpu, stream):
    return {"np": np, "rill": rill, "gpu": gpu, "stream": stream}


def test_the_first_program():
    exec(FIRST, names := {})
    assert (names["result"][:, 0] == 2).all() and (names["result"][:, 1:] == 1).all()


def test_kernels_on_buffers_and_tensors(torch, names):
    names.update(torch=torch)
    exec(KERNELS + PYTORCH, names)
    assert (names["du"].to_numpy() == 1.5).all() and names["total"] == 2.5


def test_a_vendors_library(cupy, names, stream):
    a, b = np.random.default_rng(1).random((2, 64, 64))
    names.update(a=cupy.asarray(a), b=rill.Buffer.from_array(stream, b), c=cupy.zeros(a.shape))
    exec(CUBLAS, names)
    assert names["failure"] == 0 and np.allclose(names["c"].get(), a @ b)


def test_mpi(start_python):
    pytest.importorskip("mpi4py")
    child = start_python(MPI + "print(field[0].to_numpy().sum())")
    assert child.communicate(timeout=60)[0] == "100.0\n"
