"""Each scene gets a fresh process, in which nothing has been imported or loaded yet."""

import ctypes.util
import multiprocessing
import os

import concurrent_calls
import pytest

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="no fork here"
)


@pytest.mark.parametrize("scene", ["threads", "spawn", pytest.param("fork", marks=needs_fork)])
def test_every_caller_writes_the_same_bytes(scene, piped):
    concurrent_calls.everything()  # Fills the kernel cache, or each process would compile it all.
    result = piped(scene, program=[concurrent_calls.__file__])
    assert result.status == 0, result.err


@pytest.mark.parametrize(
    "scene", ["compiling_threads", pytest.param("fork_while_compiling", marks=needs_fork)]
)
def test_with_an_empty_kernel_cache(scene, piped, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    result = piped(scene, program=[concurrent_calls.__file__], env=environment)
    assert result.status == 0, result.err
    assert any((tmp_path / "kernels").rglob("*.kernel"))


@needs_fork
@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="no OpenMP here")
def test_a_child_of_a_host_with_openmp(piped):
    result = piped("fork_under_the_hosts_openmp", program=[concurrent_calls.__file__])
    assert result.status == 0, result.err
