"""Recording one tool call, in such a way that the tool always runs."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from collections.abc import Mapping
from typing import Any

from . import _convert as convert
from . import protocol
from ._errors import Error
from ._server import Server
from ._unfinished import OWN_THREADS, Work

END_OF_OUTPUT = 8192
SECONDS_BETWEEN_LOOKS = 0.02
SECONDS_FOR_BACKGROUND = 3
logger = logging.getLogger("turnback")


class Call:
    """A tool call that is being recorded. It is the context manager that `Session.call` returns."""

    def __init__(self, server: Server, tool: str, options: Mapping[str, Any]) -> None:
        known = protocol.Call.__annotations__
        if unknown := sorted(options.keys() - known.keys()):
            raise TypeError(f"a call has no option {unknown[0]!r}; it has {', '.join(known)}")
        self.id = uuid.uuid4().hex
        self.begun: protocol.CallBegun | None = None
        self.ended: protocol.CallEnded | None = None
        """What the tool changed, once it has ended."""
        self.error: Error | None = None
        """Why the call could not be recorded. It is also logged to the logger "turnback"."""
        self.work = Work()
        """What the tool has started. The call does not end before that does."""
        self._server = server
        self._essentials = {"id": self.id, "tool": tool, "guarded": not options.get("detached")}
        self._begin: dict[str, Any] = {**options, **self._essentials}
        if (paths := options.get("paths")) is not None:
            self._begin["paths"] = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
        # A command that fails raises nothing, so only its exit code tells that tests passed.
        self._end: dict[str, Any] = {"status_unknown": _has_command(options.get("arguments"))}

    def __enter__(self) -> Call:
        try:
            self.begin()
        except BaseException:
            self.end(failed=True)
            raise
        self.work.enter()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.work.leave()
        self.end(failed=error is not None, cut_off=is_cut_off(error))

    def report(
        self,
        result: object = None,
        /,
        *,
        exit_code: int | None = None,
        output: str | bytes | None = None,
    ) -> None:
        """Says how the tool's command ended, which tells whether tests have passed.

        `result` is what the tool returned: its output, or an object or mapping that holds its
        output and exit code, as a `subprocess.CompletedProcess` does.
        """
        if exit_code is None:
            codes = _fields_of(result, "returncode", "exit_code", "exitCode")
            exit_code = next((code for code in codes if isinstance(code, int)), None)
        if exit_code is not None:
            self._end.update(failed=exit_code != 0, status_unknown=False)
        streams = [result, *_fields_of(result, "stderr", "stdout", "output", "content"), output]
        if tails := [_tail_of(each) for each in streams if isinstance(each, (str, bytes))]:
            self._end["output"] = "\n".join(tails)

    def left_running(self, pid: int) -> None:
        """Names a background process for undo to stop."""
        self._end.setdefault("jobs", []).append({"pid": pid})

    def begin(self) -> None:
        """Records the workspace. The context manager calls this."""
        self._server.running_calls.add(self.id)
        try:
            self.begun = convert.result(protocol.CallBegun, self._ask_to_begin())
        except Error as error:
            self._fail(error)
        if self.begun and self.begun.failure:
            self._fail(Error("io", self.begun.failure))

    def _ask_to_begin(self) -> Any:
        while True:
            try:
                return self._server.ask("call.begin", convert.params(self._begin))
            except Error as error:
                # The changes matter more than the call's description.
                if error.kind == "invalidInput" and "arguments" in self._begin:
                    del self._begin["arguments"]
                elif error.kind == "invalidInput" and self._begin != self._essentials:
                    logger.warning("a call is recorded without its options: %s", error)
                    self._begin = self._essentials
                else:
                    raise

    def end(self, *, failed: bool = False, cut_off: bool = False) -> None:
        """Records what the tool changed, now or when its work ends. The context manager calls this.

        If the tool was `cut_off` and none of its work is found here, turnback looks for it.
        """
        if failed:
            self._end["failed"] = True
        if not self.work.goes_on():
            self._send_end(may_run_on=cut_off)
            return
        waiter = threading.Thread(None, self._end_later, OWN_THREADS, [cut_off], daemon=True)
        waiter.start()
        self._server.ending_calls[self.id] = waiter

    def _end_later(self, cut_off: bool) -> None:
        # What a tool leaves in good order may be meant to last, and must not block undo for ever.
        deadline = time.monotonic() + SECONDS_FOR_BACKGROUND
        while self.work.goes_on(counts_background=cut_off or time.monotonic() < deadline):
            time.sleep(SECONDS_BETWEEN_LOOKS)
        self._send_end(may_run_on=self.work.goes_on())

    def _send_end(self, *, may_run_on: bool) -> None:
        self._end["may_run_on"] = may_run_on or self.work.may_have_left_processes()
        self.work.close()
        try:
            if self.begun:
                ended = self._server.ask("call.end", convert.params({"id": self.id, **self._end}))
                self.ended = convert.result(protocol.CallEnded, ended)
        except Error as error:
            self._fail(error)
        finally:
            self.let_go()

    def let_go(self) -> None:
        """Stops holding up undo, and leaves the call for the next turn or undo to close."""
        self._server.running_calls.discard(self.id)

    def _fail(self, error: Error) -> None:
        self.error = error
        logger.warning("undo may miss the changes of a call to %r: %s", self._begin["tool"], error)


def is_cut_off(error: BaseException | None) -> bool:
    """Whether it is a cancellation, an interrupt or one of the libraries' many timeouts."""
    if error is None:
        return False
    return not isinstance(error, Exception) or "Timeout" in type(error).__name__


def _has_command(arguments: object) -> bool:
    if isinstance(arguments, Mapping):
        return "command" in arguments or "cmd" in arguments
    return isinstance(arguments, (str, list, tuple))


def _fields_of(result: object, *names: str) -> list[object]:
    if isinstance(result, Mapping):
        return [result.get(name) for name in names]
    return [getattr(result, name, None) for name in names]


def _tail_of(stream: str | bytes) -> str:
    tail = stream[-END_OF_OUTPUT:]
    return tail.decode(errors="replace") if isinstance(tail, bytes) else tail
