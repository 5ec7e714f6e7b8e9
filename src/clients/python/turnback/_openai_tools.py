"""Recording the tools of the OpenAI Agents SDK.

Its hooks say neither what its own shell and patch tools are asked to do, nor how they ended, and no
hook follows a tool that is cancelled. So these are read from the SDK's task that awaits the hook.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

from agents import Agent, RunContextWrapper, RunHooks, Tool

from . import protocol
from ._async import AsyncSession
from ._call import Call, logger

# The SDK hands the model this in place of a tool's exception.
TOOL_ERROR = "An error occurred while running the tool"


@dataclass
class Runner:
    """Where the SDK runs a tool. Only its own tools have the frame, with `call` in it."""

    task: asyncio.Task[Any] | None = None
    frame: FrameType | None = None


class ToolHooks(RunHooks[Any]):
    """Records each local tool's changes."""

    def __init__(self, session: AsyncSession) -> None:
        self._session = session
        self._open: dict[object, tuple[Call, Runner]] = {}
        self.has_seen_tool = False

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        self.has_seen_tool = True
        runner = Runner()
        options: protocol.Call = {"arguments": _arguments_in(context)}
        with _reading_the_sdk():
            runner = _runner_of(context, tool)
            if runner.frame:
                request = _plain(runner.frame.f_locals["call"].tool_call)
                options = _describe(request, self._session.blocking.folder)
        # Without its task the call may never end, so it must not hold up undo.
        options["detached"] = runner.task is None
        call = self._session.blocking.call(tool.name, **options)
        key = _key_of(context, tool)
        self._open[key] = call, runner
        try:
            await self._session.in_order(call.begin)
        finally:
            if runner.task:
                call.work.claim_threads_of(runner.task)
                runner.task.add_done_callback(lambda task: self._cut_off(key, call, task))
            else:
                self._session.soon(call.let_go)

    def _cut_off(self, key: object, call: Call, task: asyncio.Task[Any]) -> None:
        """Ends the call of a tool that was cancelled, or whose exception has ended the run."""
        if key in self._open and self._open[key][0] is call:
            del self._open[key]
            self._session.soon(lambda: call.end(failed=True, cut_off=task.cancelled()))

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        if not (found := self._open.pop(_key_of(context, tool), None)):
            return
        call, runner = found
        call.report(result)
        failed = isinstance(result, str) and result.startswith(TOOL_ERROR)
        timed_out = False
        with _reading_the_sdk():
            if runner.frame and (item := runner.frame.f_locals.get("output_item")):
                commands = item.raw_item.get("shell_output", [])
                # A plain text from the executor gets an outcome that is made up, and is no mapping.
                ends = [each["outcome"] for each in commands if isinstance(each["outcome"], dict)]
                timed_out = any(end["type"] == "timeout" for end in ends)
                failed = timed_out or item.raw_item.get("status") == "failed"
                codes = [code for each in commands if (code := each.get("exit_code")) is not None]
                call.report(exit_code=max(codes, key=abs, default=None))
        await self._session.in_order(lambda: call.end(failed=failed, cut_off=timed_out))


@contextlib.contextmanager
def _reading_the_sdk() -> Iterator[None]:
    """Another version may be built otherwise. The tool must still run, and be recorded."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        logger.warning("a call is recorded without details from this version of the SDK: %r", error)


def _describe(request: Mapping[str, Any], folder: str) -> protocol.Call:
    """The call for what the model has asked of one of the SDK's own tools."""
    action = request.get("action") or {}
    if "commands" in action:
        return {"kind": "shell", "arguments": {"command": "\n".join(action["commands"])}}
    if "command" in action:
        arguments = {"command": shlex.join(action["command"])}
        return {"kind": "shell", "arguments": arguments, "folder": action.get("working_directory")}
    operations = request.get("operations") or list(filter(None, [request.get("operation")]))
    if not operations:
        return {}
    paths = [path for each in operations for path in (each["path"], each.get("move_to")) if path]
    # An editor may have a root of its own, and wrong paths would make its changes the person's.
    old = [each["path"] for each in operations if each["type"] != "create_file"]
    are_here = bool(old) and all(os.path.lexists(os.path.join(folder, path)) for path in old)
    return {"kind": "edit", "arguments": {"paths": paths}, "paths": paths if are_here else None}


def _plain(request: Any) -> Mapping[str, Any]:
    return request if isinstance(request, Mapping) else dict(request.model_dump(warnings=False))


def _runner_of(context: RunContextWrapper[Any], tool: Tool) -> Runner:
    """A hook has a task of its own. The tool's task is the other one with its context."""
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        if hasattr(context, "tool_call_id"):
            values = [value for frame in task.get_stack() for value in frame.f_locals.values()]
            if any(value is context for value in values):
                return Runner(task)
            continue
        for frame in reversed(list(_frames_of(task))):
            if frame.f_globals.get("__name__") != "agents.run_internal.tool_actions":
                continue
            call = frame.f_locals.get("call")
            is_this_tool = any(value is tool for value in getattr(call, "__dict__", {}).values())
            if is_this_tool and frame.f_locals.get("context_wrapper") is context:
                return Runner(task, frame)
    return Runner()


def _frames_of(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    """The frames of a waiting task, outermost first."""
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _key_of(context: RunContextWrapper[Any], tool: Tool) -> object:
    """Only function tools have a context for each call, and only they run side by side."""
    return id(context), id(tool)


def _arguments_in(context: RunContextWrapper[Any]) -> object:
    text = getattr(context, "tool_arguments", None) or "null"
    try:
        return json.loads(text)
    except ValueError:
        return {"input": text}
