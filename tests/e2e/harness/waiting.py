import threading
import time
from concurrent.futures import ThreadPoolExecutor


def eventually(condition, timeout=15, message=None):
    """Returns the first true value of condition(). A failed assertion or a socket error counts as not yet."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while True:
        cause = None
        try:
            if value := condition():
                return value
        except (AssertionError, OSError) as error:
            cause = error
        if time.monotonic() > deadline:
            raise AssertionError(f"{message or 'still not so'} after {timeout} s") from cause
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


def together(count, work):
    """Runs work(0) to work(count - 1) on threads that start at once, and returns their results."""
    barrier = threading.Barrier(count)

    def run(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))
