"""A session for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from ._call import Call, is_cut_off
from ._session import AnyPath, Session
from ._unfinished import OWN_THREADS

if TYPE_CHECKING:
    from typing_extensions import Self

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(
    method: Callable[Concatenate[Session, P], T],
) -> Callable[Concatenate[AsyncSession, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def in_thread(self: AsyncSession, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.in_order(lambda: method(self.blocking, *args, **kwargs))

    return in_thread


def _entered_in_order(
    method: Callable[Concatenate[Session, P], Call],
) -> Callable[Concatenate[AsyncSession, P], contextlib.AbstractAsyncContextManager[Call]]:
    @functools.wraps(method)
    @contextlib.asynccontextmanager
    async def block(
        self: AsyncSession, /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncIterator[Call]:
        call = method(self.blocking, *args, **kwargs)
        error: BaseException | None = None
        try:
            await self.in_order(call.begin)
            call.work.enter()
            yield call
        except BaseException as raised:
            error = raised
            raise
        finally:
            failed, cut_off = error is not None, is_cut_off(error)
            call.work.leave()
            await self.in_order(lambda: call.end(failed=failed, cut_off=cut_off))

    return block


class AsyncSession:
    """`Session` with methods to await: `async with await AsyncSession.open(…) as session`."""

    def __init__(self, blocking: Session) -> None:
        self.blocking = blocking
        self._worker: ThreadPoolExecutor | None = ThreadPoolExecutor(1, OWN_THREADS)

    @classmethod
    async def open(cls, folder: AnyPath, session: str, *, binary: AnyPath | None = None) -> Self:
        """Opens the session with this id in the workspace around `folder`, or a new one."""
        return cls(await asyncio.to_thread(Session.open, folder, session, binary=binary))

    async def in_order(self, work: Callable[[], T]) -> T:
        """Runs `work` after all that was asked earlier. Cancelling the wait does not stop it."""
        if self._worker is None:
            return work()
        return await asyncio.shield(asyncio.wrap_future(self._worker.submit(work)))

    def soon(self, work: Callable[[], object]) -> None:
        """Runs `work` after all that was asked earlier, and does not wait for it."""
        if self._worker:
            self._worker.submit(work)

    async def close(self) -> None:
        """Ends turnback's process. What it has recorded stays."""
        await self.in_order(self.blocking.close)
        if self._worker:
            self._worker.shutdown(wait=False)
            self._worker = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    call = _entered_in_order(Session.call)
    shell = _entered_in_order(Session.shell)
    edit = _entered_in_order(Session.edit)

    request = _awaitable(Session.request)
    prepare = _awaitable(Session.prepare)
    begin_turn = _awaitable(Session.begin_turn)
    end_turn = _awaitable(Session.end_turn)
    append = _awaitable(Session.append)
    surface = _awaitable(Session.surface)
    messages = _awaitable(Session.messages)
    outline = _awaitable(Session.outline)
    undo = _awaitable(Session.undo)
    redo = _awaitable(Session.redo)
    revert = _awaitable(Session.revert)
    restore = _awaitable(Session.restore)
    diff = _awaitable(Session.diff)
    read = _awaitable(Session.read)
    turns = _awaitable(Session.turns)
    versions = _awaitable(Session.versions)
    status = _awaitable(Session.status)
