"""Finding the work that a tool has started and that outlives its block.

Python cannot stop a thread, so `asyncio.to_thread` goes on after its timeout. Threads and tasks
inherit a context variable, which tells whose they are. Audit events tell of new threads and
processes. What is read from the frames of other libraries may be missing or have any type.
"""

from __future__ import annotations

import asyncio
import functools
import gc
import inspect
import subprocess
import sys
import threading
import weakref
from concurrent.futures import Future
from contextvars import Context, ContextVar
from types import CoroutineType, FrameType
from typing import Any

OWN_THREADS = "turnback"
POOLS = ("concurrent.futures.", "anyio.")
THREAD_EVENTS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}
KILL_EVENTS = {"os.kill", "os.killpg"}
EVENTS = THREAD_EVENTS | KILL_EVENTS | {"subprocess.Popen"}

_owners: ContextVar[tuple[Work, ...]] = ContextVar("turnback_calls", default=())
# Such a job or thread is a parallel tool, and not the work of another call.
_with_own_calls: weakref.WeakSet[object] = weakref.WeakSet()


class Work:
    """The threads, jobs in thread pools, tasks, coroutines and processes of one call."""

    def __init__(self) -> None:
        _listen_to_audit_events()
        self._is_open = True
        self._has_killed = False
        self._threads: list[threading.Thread] = []
        self._processes: list[subprocess.Popen[Any]] = []
        self._earlier_threads: list[threading.Thread] = []
        self._earlier_jobs: list[object] = []
        self._unmarked_jobs: list[object] = []
        self._earlier_coroutines: list[CoroutineType[Any, Any, Any]] | None = None
        self._coroutines: list[weakref.ref[CoroutineType[Any, Any, Any]]] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def enter(self) -> None:
        """Claims what the current thread or task starts from now on."""
        _owners.set((*_owners.get(), self))
        _with_own_calls.add(threading.current_thread())
        _with_own_calls.update(job for job, _ in _jobs_in(inspect.currentframe()))
        self._earlier_threads = threading.enumerate()
        self._earlier_jobs = [job for job, _ in _pool_jobs()]
        self._earlier_coroutines = _unstarted_coroutines()
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        # Once other tasks have run, a new coroutine may be theirs.
        self._loop.call_soon(setattr, self, "_earlier_coroutines", None)

    def leave(self) -> None:
        """Claims no more, and keeps the new jobs that have no owner."""
        _owners.set(tuple(work for work in _owners.get() if work is not self))
        unmarked = (job for job, context in _pool_jobs() if context is None)
        self._unmarked_jobs = [job for job in unmarked if job not in self._earlier_jobs]
        if sys.version_info < (3, 12):
            # No audit event tells whose a thread is, so any new one may be this call's.
            threads = set(threading.enumerate()).difference(self._earlier_threads)
            self._threads = [thread for thread in threads if not _is_worker(thread)]
        if (earlier := self._earlier_coroutines) is not None:
            new = (each for each in _unstarted_coroutines() if each not in earlier)
            self._coroutines = [weakref.ref(each) for each in new]
        self._earlier_threads, self._earlier_jobs, self._earlier_coroutines = [], [], None

    def claim_threads_of(self, task: asyncio.Task[Any]) -> None:
        """Claims the jobs that another task, which is waiting, starts from now on."""
        if (context := _context_of(task)) is not None:
            context.run(_owners.set, (*context.get(_owners, ()), self))

    def goes_on(self, *, counts_background: bool = True) -> bool:
        """Whether any of it has not finished. Any thread may ask.

        The background is what may be meant to last, or be another's: tasks, plain threads, and
        jobs without an owner.
        """
        # In the order in which one starts the other, so that no handover is missed.
        coroutines = (reference() for reference in self._coroutines)
        if any(each is not None and each.cr_frame is not None for each in coroutines):
            return True
        if counts_background and self._background_goes_on():
            return True
        return any(self._owns(context) for _, context in _pool_jobs())

    def _background_goes_on(self) -> bool:
        tasks = asyncio.all_tasks(self._loop) if self._loop and not self._loop.is_closed() else ()
        jobs = (job for job, _ in _pool_jobs() if job not in _with_own_calls)
        return (
            any(self._owns(_context_of(task)) for task in tasks)
            or any(each.is_alive() and each not in _with_own_calls for each in self._threads)
            or any(job in self._unmarked_jobs for job in jobs)
        )

    def may_have_left_processes(self) -> bool:
        """Whether it has not waited for a process, or has killed one, whose children live on."""
        return self._has_killed or any(_is_unwaited(each) for each in self._processes)

    def close(self) -> None:
        """Lets go of it all. A task that lasts would keep it alive through its context."""
        self._is_open = False
        self._threads, self._processes, self._unmarked_jobs = [], [], []

    def note(self, event: str, args: tuple[Any, ...], source: object) -> None:
        """Takes in an audit event, which a method of `source` has raised."""
        if not self._is_open:
            return
        if event in KILL_EVENTS:
            # Signal 0 only asks whether the process exists.
            self._has_killed |= args[1:] != (0,)
        elif isinstance(source, subprocess.Popen):
            self._processes.append(source)
        elif isinstance(source, threading.Thread) and not _is_worker(source):
            self._threads.append(source)

    def _owns(self, context: Context | None) -> bool:
        return context is not None and self in context.get(_owners, ())


@functools.cache
def _listen_to_audit_events() -> None:
    def listen(event: str, args: tuple[Any, ...]) -> None:
        if event in EVENTS and (owners := _owners.get()):
            caller = sys._getframe().f_back
            for work in owners:
                work.note(event, args, caller.f_locals.get("self") if caller else None)

    sys.addaudithook(listen)


def _is_unwaited(process: subprocess.Popen[Any]) -> bool:
    """One that could not be started has no pid."""
    return process.pid is not None and process.returncode is None


def _is_worker(thread: threading.Thread) -> bool:
    """A pool's thread lives on when it is idle, so only its jobs count."""
    code = getattr(thread, "_target", None) or type(thread)
    is_in_pool = str(getattr(code, "__module__", "")).startswith(POOLS)
    return is_in_pool or thread.name.startswith(OWN_THREADS)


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
        jobs += _jobs_in(stacks.get(thread.ident or 0))
    # It holds this very frame, and so would keep all the others alive.
    stacks.clear()
    return jobs


def _jobs_in(frame: FrameType | None) -> list[tuple[object, Context | None]]:
    jobs = []
    while frame:
        if job := _job_in(frame):
            jobs.append(job)
        frame = frame.f_back
    return jobs


def _job_in(frame: FrameType) -> tuple[object, Context | None] | None:
    if frame.f_code.co_name not in ("run", "_run_job"):
        return None
    module = frame.f_globals.get("__name__")
    if module == "anyio._backends._asyncio":
        future, context = frame.f_locals.get("future"), frame.f_locals.get("context")
        is_at_work = asyncio.isfuture(future) and (future.cancelled() or not future.done())
        return (future, context) if is_at_work and isinstance(context, Context) else None
    item = frame.f_locals.get("self") if module == "concurrent.futures.thread" else None
    future = getattr(item, "future", None)
    if not isinstance(future, Future) or future.done():
        return None
    # Python 3.14 keeps the function in `task`. It is `Context.run`, or a partial of that.
    task = getattr(item, "task", None)
    function = task[0] if isinstance(task, tuple) and task else getattr(item, "fn", None)
    context = getattr(getattr(function, "func", function), "__self__", None)
    return future, context if isinstance(context, Context) else None
