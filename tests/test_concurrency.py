"""Each scene gets a fresh process, in which nothing has been imported or loaded yet."""

import ctypes.util
import multiprocessing

import concurrent_calls
import pytest

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="no fork here"
)


@pytest.mark.parametrize("scene", ["threads", "spawn", pytest.param("fork", marks=needs_fork)])
def test_every_caller_writes_the_same_bytes(scene, piped):
    result = piped(scene, program=[concurrent_calls.__file__])
    assert result.status == 0, result.err


@needs_fork
@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="no OpenMP here")
def test_a_child_of_a_host_with_openmp(piped):
    result = piped("fork_under_the_hosts_openmp", program=[concurrent_calls.__file__])
    assert result.status == 0, result.err
