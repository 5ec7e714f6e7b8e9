"""Finding the work that a tool has started and that outlives its block.

Python cannot stop a thread, so `asyncio.to_thread` goes on after its timeout. Threads and tasks
inherit a context variable, which tells whose they are.
"""

from __future__ import annotations

import asyncio
import gc
import inspect
import sys
import threading
import weakref
from contextvars import Context, ContextVar
from types import CoroutineType, FrameType
from typing import Any

OWN_THREADS = "turnback"
_owners: ContextVar[tuple[object, ...]] = ContextVar("turnback_calls", default=())


class Work:
    """The jobs in thread pools, the tasks and the coroutines of one call."""

    def __init__(self) -> None:
        self._mark = object()
        self._earlier_jobs: list[object] = []
        self._unmarked_jobs: list[object] = []
        self._earlier_coroutines: list[CoroutineType[Any, Any, Any]] | None = None
        self._coroutines: list[weakref.ref[CoroutineType[Any, Any, Any]]] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def enter(self) -> None:
        """Claims what the current thread or task starts from now on."""
        _owners.set((*_owners.get(), self._mark))
        self._earlier_jobs = [job for job, _ in _pool_jobs()]
        self._earlier_coroutines = _unstarted_coroutines()
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        # Once other tasks have run, a new coroutine may be theirs.
        self._loop.call_soon(setattr, self, "_earlier_coroutines", None)

    def leave(self, *, was_cut_off: bool) -> None:
        """Claims no more. A block that `was_cut_off` also keeps the new jobs that have no owner."""
        _owners.set(tuple(mark for mark in _owners.get() if mark is not self._mark))
        if was_cut_off:
            unmarked = (job for job, context in _pool_jobs() if context is None)
            self._unmarked_jobs = [job for job in unmarked if job not in self._earlier_jobs]
        if (earlier := self._earlier_coroutines) is not None:
            new = (each for each in _unstarted_coroutines() if each not in earlier)
            self._coroutines = [weakref.ref(each) for each in new]
        self._earlier_jobs, self._earlier_coroutines = [], None

    def claim_threads_of(self, task: asyncio.Task[Any]) -> None:
        """Claims the jobs that another task, which is waiting, starts from now on."""
        if (context := _context_of(task)) is not None:
            context.run(_owners.set, (*context.get(_owners, ()), self._mark))

    def goes_on(self) -> bool:
        """Whether any of it has not finished. Any thread may ask."""
        # In the order in which one starts the other, so that no handover is missed.
        coroutines = (reference() for reference in self._coroutines)
        if any(each is not None and each.cr_frame is not None for each in coroutines):
            return True
        tasks = asyncio.all_tasks(self._loop) if self._loop and not self._loop.is_closed() else ()
        if any(self._owns(_context_of(task)) for task in tasks):
            return True
        return any(self._owns(owner) or job in self._unmarked_jobs for job, owner in _pool_jobs())

    def _owns(self, context: Context | None) -> bool:
        return context is not None and self._mark in context.get(_owners, ())


def _context_of(task: asyncio.Task[Any]) -> Context | None:
    """`Task.get_context` came only with Python 3.12."""
    return next((each for each in gc.get_referents(task) if isinstance(each, Context)), None)


def _unstarted_coroutines() -> list[CoroutineType[Any, Any, Any]]:
    """Those among the youngest objects, which are few."""
    young = gc.get_objects(0) + gc.get_objects(1)
    coroutines = (each for each in young if type(each) is CoroutineType)
    return [each for each in coroutines if inspect.getcoroutinestate(each) == inspect.CORO_CREATED]


def _pool_jobs() -> list[tuple[object, Context | None]]:
    """The running jobs of the standard library's and AnyIO's pools, each with its context."""
    stacks = sys._current_frames()
    jobs: list[tuple[object, Context | None]] = []
    for thread in threading.enumerate():
        if thread.name.startswith(OWN_THREADS) or thread is threading.current_thread():
            continue
        frame = stacks.get(thread.ident or 0)
        while frame:
            if job := _job_in(frame):
                jobs.append(job)
            frame = frame.f_back
    # It holds this very frame, and so would keep all the others alive.
    stacks.clear()
    return jobs


def _job_in(frame: FrameType) -> tuple[object, Context | None] | None:
    if frame.f_code.co_name not in ("run", "_run_job"):
        return None
    module = frame.f_globals.get("__name__")
    if module == "anyio._backends._asyncio":
        future, context = frame.f_locals.get("future"), frame.f_locals.get("context")
        is_at_work = future is not None and (future.cancelled() or not future.done())
        return (future, context) if is_at_work and isinstance(context, Context) else None
    item = frame.f_locals.get("self") if module == "concurrent.futures.thread" else None
    if item is None or not hasattr(item, "future") or item.future.done():
        return None
    # Python 3.14 keeps the function in `task`. It is `Context.run`, or a partial of that.
    function = item.task[0] if hasattr(item, "task") else item.fn
    context = getattr(getattr(function, "func", function), "__self__", None)
    return item.future, context if isinstance(context, Context) else None
