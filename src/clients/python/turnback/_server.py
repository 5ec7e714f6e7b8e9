"""JSON-RPC with one `turnback serve`, which is started again whenever it has died."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import weakref
from typing import IO, Any, cast

from ._errors import Error

# With an id, these give the same answer a second time, and log nothing more.
NEED_AN_ID = {"turn.begin", "call.begin", "call.end"}
ONLY_READ = {"surface", "outline", "status", "log", "diff", "read"}
REPEATABLE = NEED_AN_ID | ONLY_READ | {"prepare", "turn.end"}
WRITE_FILES = {"undo", "redo", "revert", "restore"}
PATIENCE_AT_CLOSE = 5
PATIENCE_FOR_CALLS = 1

if sys.platform == "win32":
    CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    CREATION_FLAGS = 0


class Process:
    """One run of the server."""

    def __init__(self, words: list[str]) -> None:
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 - `stop` closes it
        try:
            # In a group of its own, so that Ctrl-C does not cut off a request.
            self._child = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                start_new_session=True,
                creationflags=CREATION_FLAGS,
            )
        except OSError as error:
            self._complaints.close()
            raise Error("unavailable", f"turnback cannot be started: {error}") from error
        self.stop = weakref.finalize(self, _stop, self._child, self._complaints, os.getpid())

    def is_running(self) -> bool:
        return self.stop.alive and self._child.poll() is None

    def exchange(self, line: bytes) -> bytes:
        requests, replies = cast("tuple[IO[bytes], ...]", (self._child.stdin, self._child.stdout))
        try:
            with contextlib.suppress(OSError):
                requests.write(line)
                requests.flush()
            reply = replies.readline()
        except BaseException:
            # The reply that nobody reads would be taken for the next one.
            self._child.kill()
            self.stop()
            raise
        if reply.endswith(b"\n"):
            return reply
        self._complaints.seek(0)
        complaint = self._complaints.read().decode(errors="replace").strip()
        self.stop()
        raise Error("unavailable", complaint or "turnback ended without an answer")


def _stop(child: subprocess.Popen[bytes], complaints: IO[bytes], owner: int) -> None:
    # A fork of this program must leave its parent's server alone.
    if os.getpid() != owner:
        return
    for stream in filter(None, (child.stdin, child.stdout, complaints)):
        with contextlib.suppress(OSError):
            stream.close()
    try:
        child.wait(PATIENCE_AT_CLOSE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


class Server:
    """Any thread may ask. Requests are answered one at a time."""

    def __init__(self, words: list[str]) -> None:
        self._words = words
        self._lock = threading.Lock()
        self._process: Process | None = None
        self._is_closed = False
        self.running_calls: set[str] = set()
        """The calls whose tools are known to be at work."""
        self.ending_calls: weakref.WeakValueDictionary[str, threading.Thread]
        self.ending_calls = weakref.WeakValueDictionary()
        """The threads that end calls whose work has outlived their block."""

    def _wait_for_ending_calls(self) -> None:
        """Gives those threads a moment, since that work may have just finished."""
        deadline = time.monotonic() + PATIENCE_FOR_CALLS
        for call in self.running_calls.copy():
            if thread := self.ending_calls.get(call):
                thread.join(max(deadline - time.monotonic(), 0))

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        is_forced = params.get("force") or params.get("dryRun")
        if method in WRITE_FILES and not is_forced:
            self._wait_for_ending_calls()
            if self.running_calls:
                running = "a tool, or a thread or task that it started, is still running"
                raise Error("busy", f"{running}; wait for it, or pass force=True")
        if method in NEED_AN_ID:
            params = {"requestId": uuid.uuid4().hex, **params}
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            text = json.dumps(request, default=_plain, allow_nan=False, ensure_ascii=False)
            line = text.encode(errors="backslashreplace") + b"\n"
        except (TypeError, ValueError, RecursionError) as error:
            raise Error("invalidInput", f"bad params for {method}: {error}") from error
        with self._lock:
            try:
                reply = json.loads(self._running().exchange(line))
            except Error:
                if method not in REPEATABLE:
                    raise
                reply = json.loads(self._running().exchange(line))
        if failure := reply.get("error"):
            raise Error(failure["data"]["kind"], failure["message"])
        return reply["result"]

    def _running(self) -> Process:
        if self._is_closed:
            raise Error("unavailable", "this session has been closed")
        if self._process is None or not self._process.is_running():
            self._process = Process(self._words)
        return self._process

    def close(self) -> None:
        self._wait_for_ending_calls()
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.stop()
