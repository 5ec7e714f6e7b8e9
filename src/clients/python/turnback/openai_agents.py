"""Undo of files and conversation for the OpenAI Agents SDK, which you install yourself.

    async with await Chat.open(".", "chat-42") as chat:
        await Runner.run(agent, "tidy up", session=chat, hooks=chat.hooks)
        await chat.undo()
"""

from __future__ import annotations

import inspect
from typing import Any

from agents import Agent, RunContextWrapper, RunHooks, SessionSettings, TResponseInputItem
from agents.lifecycle import RunHooksBase

from ._async import AsyncSession
from ._call import logger
from ._errors import Error
from ._openai_tools import ToolHooks
from ._session import Session, has_message, is_prompt, message_in, note_for_model

NO_HOOKS = "pass hooks=chat.hooks with session=chat, or undo cannot take back the tools' changes"
TOO_LONG = "The tool ran, but its result was too long to keep."


class Chat(AsyncSession):
    """A turnback session that is also a session of the SDK. Pass `hooks` to each run too."""

    session_settings: SessionSettings | None = None

    def __init__(self, blocking: Session) -> None:
        super().__init__(blocking)
        self.session_id = blocking.session_id
        self._hooks = Hooks(self)
        self.hooks: RunHooks[Any] = self._hooks

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if _is_in_run_without_hooks():
            raise Error("invalidInput", NO_HOOKS)
        items = await self.messages()
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        batch: list[dict[str, Any]] = [dict(item) for item in items]
        prompts = [_text_of(item["content"]) for item in batch if item.get("role") == "user"]
        note = None
        for item in batch:
            is_input = item.get("role") in ("user", "developer", "system")
            if is_input and prompts:
                # All the input of a run is one turn.
                note = note_for_model(await self.begin_turn(prompts[-1], content=item))
                self._hooks.note = None
                prompts = []
            elif is_input:
                await self.append("user/message", item)
            elif str(item.get("type")).endswith("_output"):
                await self._add_result(item)
            else:
                await self.append("assistant/message", item)
        if note:
            self._hooks.note = {"role": "user", "content": note}
            await self.append("user/message", self._hooks.note)

    async def _add_result(self, item: dict[str, Any]) -> None:
        if not self._hooks.has_seen_tool and _hooks_of_run() not in (None, self.hooks):
            logger.warning("a tool has run unrecorded; have your hooks call those of chat.hooks")
        try:
            await self.append("tool/result", item)
        except Error as error:
            if error.kind != "invalidInput":
                raise
            await self.append("tool/result", {**item, "output": TOO_LONG})

    async def pop_item(self) -> TResponseInputItem | None:
        """Hides the last item. No file changes."""
        events = [event for event in await self.surface() if has_message(event)]
        if not events:
            return None
        last = events[-1]
        if is_prompt(last):
            await self.undo(seq=last.seq, keep_files=True, keep_jobs=True)
        else:
            await self._hide(last.seq, last.seq)
        item: TResponseInputItem = message_in(last)
        return item

    async def clear_session(self) -> None:
        """Hides all items. No file changes, and `revert` can still take back a turn's files."""
        if events := await self.surface():
            await self._hide(events[0].seq, events[-1].seq)

    async def _hide(self, start: int, end: int) -> None:
        span = {"op": "replace", "start": start, "end": end}
        await self.request("append", {"type": "assistant/message", "data": None, "surfaceOp": span})


class Hooks(ToolHooks):
    """Also tells the model what an undo has left."""

    note: TResponseInputItem | None = None
    """It is stored, but the run that began its turn had read the conversation before that."""

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        prompts = [at for at, item in enumerate(input_items) if item.get("role") == "user"]
        if self.note and prompts and input_items[prompts[-1]] != self.note:
            input_items.insert(prompts[-1] + 1, self.note)


def _hooks_of_run() -> object:
    """The hooks of the SDK's run that is calling, if one is. A session is not told of them."""
    frame = inspect.currentframe()
    while frame:
        is_in_sdk = frame.f_globals.get("__name__", "").startswith("agents.")
        if is_in_sdk and isinstance(hooks := frame.f_locals.get("hooks"), RunHooksBase):
            return hooks
        frame = frame.f_back
    return None


def _is_in_run_without_hooks() -> bool:
    """The SDK gives such a run the base class, which does nothing."""
    return type(_hooks_of_run()) is RunHooksBase


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)
