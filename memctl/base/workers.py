"""A pool of processes for a large import. It is only a shortcut: what a worker fails at is done again here."""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKERS = 2  # More would only wait for the one process that writes.
_MOST_AHEAD = 24
_pool: ContextVar["Executor | None"] = ContextVar("pool", default=None)


@contextmanager
def workers() -> Iterator[None]:
    """Let `in_order` use other processes within this block, if there is a second core."""
    pool = _started_pool() if (os.cpu_count() or 1) > 1 else None
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        if pool:
            pool.shutdown(cancel_futures=True)


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Do as `map` does. With workers, they run a bounded number of items ahead."""
    if not (pool := _pool.get()):
        yield from map(function, items)
        return
    submitted = ((item, _submit(pool, function, item)) for item in items)
    waiting = deque(islice(submitted, _MOST_AHEAD))
    while waiting:
        item, future = waiting.popleft()
        waiting.extend(islice(submitted, 1))
        yield future.result() if future and not future.exception() else function(item)


def _submit(pool: "Executor", function: Callable[[Item], Result], item: Item) -> "Future[Result] | None":
    with suppress(RuntimeError, OSError):  # A worker was killed.
        return pool.submit(function, item)
    return None


def _started_pool() -> "Executor | None":
    """Start fresh interpreters, which hold none of our locks. None if the system has no semaphores for them."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with _without_the_callers_code(), suppress(OSError, NotImplementedError, AssertionError):
        pool = ProcessPoolExecutor(_WORKERS, get_context("spawn"), _prepare_worker)
        for _ in range(_WORKERS):  # Each task starts a worker, while none is idle.
            pool.submit(int)
        return pool
    return None


@contextmanager
def _without_the_callers_code() -> Iterator[None]:
    """A worker would run the caller's script again, which may have no `__main__` guard, and import from its folder."""
    main, environment = sys.modules["__main__"], os.environ.copy()
    sys.modules["__main__"], os.environ["PYTHONSAFEPATH"] = ModuleType("__main__"), "1"
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        if "PYTHONSAFEPATH" not in environment:
            del os.environ["PYTHONSAFEPATH"]


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process answers Ctrl-C.
    gc.set_threshold(200_000)  # As in the first process.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(0)
