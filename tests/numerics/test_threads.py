from concurrent.futures import ThreadPoolExecutor
from threading import Event

from threadpoolctl import threadpool_info

from robustid.numerics.threads import limit_blas_threads


def test_overlapping_threads_restore_the_blas_thread_count():
    before, entered, released = threadpool_info(), Event(), Event()

    def hold_limit():
        with limit_blas_threads():
            entered.set()
            released.wait(10)

    with ThreadPoolExecutor() as pool:
        with limit_blas_threads():
            later = pool.submit(hold_limit)
            entered.wait(10)
        released.set()
        later.result()
    assert threadpool_info() == before
