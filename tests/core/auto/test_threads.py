import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_info, threadpool_limits

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core.threads import serial_algebra


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    with threadpool_limits(3, user_api="blas"):
        yield


def test_the_first_thread_to_leave_does_not_lift_the_limit_for_the_other(three_blas_threads):
    entered, left = threading.Event(), threading.Event()

    def stay():
        with serial_algebra():
            entered.set()
            left.wait()
            return blas_threads()

    with ThreadPoolExecutor() as pool:
        with serial_algebra():
            inside = pool.submit(stay)
            entered.wait()
        left.set()
    assert (inside.result(), blas_threads()) == ({1}, {3})


def test_fits_on_several_threads_give_the_serial_result_and_leave_no_trace(three_blas_threads):
    X, y = make_friedman1(40, 5, noise=0.5, random_state=0)

    def run(n_rows, n_jobs=2):
        return Auto(n_jobs, random_state=n_rows).fit(X[:n_rows], y[:n_rows]).predict_interval(X, 0.8)

    sizes = [12, 30, 20]
    serial = [run(n, None) for n in sizes]
    filters, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(3) as pool:
            threaded = list(pool.map(run, sizes))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(threaded, serial)
    assert (warnings.filters, blas_threads()) == (filters, {3})
