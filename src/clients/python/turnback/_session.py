"""A session, for programs that do not use asyncio."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _convert as convert
from . import protocol
from ._call import Call
from ._program import find_binary
from ._server import Server

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

MAX_TOLD = 20
NO_PROMPT = "turnback-no-prompt"
T = TypeVar("T")
AnyPath = str | os.PathLike[str]
MessageType = Literal["user/message", "assistant/message", "tool/result"]


class Session:
    """One conversation in one workspace. Any thread may use it."""

    def __init__(self, server: Server, session_id: str, folder: str) -> None:
        self.session_id = session_id
        self.folder = folder
        """The folder from which relative paths start."""
        self._server = server

    @classmethod
    def open(cls, folder: AnyPath, session: str, *, binary: AnyPath | None = None) -> Self:
        """Opens the session with this id in the workspace around `folder`, or a new one."""
        program = os.fspath(binary or find_binary())
        start = os.path.abspath(folder)
        words = [program, "-C", start, f"--session={session}", "serve"]
        opened = cls(Server(words), session, start)
        opened.status()
        return opened

    def close(self) -> None:
        """Ends turnback's process. What it has recorded stays."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def request(self, method: str, params: Mapping[str, Any] | None = None) -> Any:
        """Any method of `turnback serve`, with its params and result as plain JSON."""
        return self._server.ask(method, dict(params or {}))

    def _ask(self, kind: type[T], method: str, params: Mapping[str, object]) -> T:
        return convert.result(kind, self.request(method, convert.params(params)))

    def prepare(self) -> None:
        """Takes the first snapshot now, so that the first turn need not wait for it."""
        self.request("prepare")

    def begin_turn(self, text: str, **options: Unpack[protocol.Prompt]) -> protocol.TurnBegun:
        """Begins a turn. `messages` gives back `content`, if that is set."""
        return self._ask(protocol.TurnBegun, "turn.begin", {"text": text, **options})

    def end_turn(self) -> protocol.TurnEnded:
        """Ends the turn, and closes its open calls. The next turn would do so too."""
        return self._ask(protocol.TurnEnded, "turn.end", {})

    def call(self, tool: str, **options: Unpack[protocol.Call]) -> Call:
        """Records what a `with` block changes. It always runs; an exception marks it as failed."""
        return Call(self._server, tool, options)

    def shell(self, command: str | Sequence[str], **options: Unpack[protocol.Call]) -> Call:
        """A `call` whose block runs this command line, or this program with its arguments."""
        described: protocol.Call = {"kind": "shell", "arguments": {"command": command}}
        return self.call("shell", **(described | options))

    def edit(self, path: AnyPath, *others: AnyPath, **options: Unpack[protocol.Call]) -> Call:
        """A `call` whose block changes only these files or folders."""
        paths = [os.fspath(each) for each in (path, *others)]
        described: protocol.Call = {"kind": "edit", "paths": paths}
        return self.call("edit", **(described | options))

    def append(self, kind: MessageType, message: object) -> int:
        """Adds a message in your own form to the conversation, and returns its seq."""
        return self._ask(protocol.Appended, "append", {"type": kind, "data": message}).seq

    def surface(self) -> list[protocol.Event]:
        """The events that the model should see."""
        return self._ask(protocol.Events, "surface", {}).events

    def messages(self) -> list[Any]:
        """The conversation without the undone turns, each message as it was given."""
        return [message_in(event) for event in self.surface() if has_message(event)]

    def outline(self) -> list[protocol.TurnOutline]:
        """Which turns are hidden, for a program that keeps the conversation itself."""
        return self._ask(protocol.Outline, "outline", {}).turns

    def undo(self, **options: Unpack[protocol.Undo]) -> protocol.Outcome:
        """Takes back the last turn, or the turn `seq` and all later ones."""
        return self._ask(protocol.Outcome, "undo", options)

    def redo(self, **options: Unpack[protocol.Redo]) -> protocol.Outcome:
        """Takes back the newest undo, or brings back the files of the undone turn `seq`."""
        return self._ask(protocol.Outcome, "redo", options)

    def revert(self, **options: Unpack[protocol.Revert]) -> protocol.Outcome:
        """Takes back the files of one turn or call, and keeps later work."""
        return self._ask(protocol.Outcome, "revert", options)

    def restore(self, **options: Unpack[protocol.Restore]) -> protocol.Outcome:
        """Brings back `paths` as they were just `before` an event."""
        return self._ask(protocol.Outcome, "restore", options)

    def diff(self, **options: Unpack[protocol.Diff]) -> list[protocol.FileDiff]:
        """What a turn or call changed; by default the last turn that changed a file."""
        return self._ask(protocol.FileDiffs, "diff", options).files

    def read(self, path: AnyPath, before: int) -> bytes:
        """A file as it was just before an event."""
        version = self._ask(protocol.Bytes, "read", {"path": path, "before": before})
        return base64.b64decode(version.base64)

    def turns(self, *, limit: int | None = None) -> list[protocol.TurnInfo]:
        """The turns, or the newest of them, oldest first."""
        return self._ask(protocol.TurnPage, "log", {"limit": limit}).turns

    def versions(self, path: AnyPath) -> list[protocol.Version]:
        """The changes to a file or folder, oldest first."""
        versions = self.request("log", {"path": path})["versions"]
        return convert.result(list[protocol.Version], versions)

    def status(self) -> protocol.Status:
        """Where the session stands."""
        return self._ask(protocol.Status, "status", {})


def note_for_model(turn: protocol.TurnBegun) -> str | None:
    """What a model whose conversation is rewound must still be told as this turn begins."""
    lists = {
        "These files are no longer as you left them, so read them again before you rely on them": (
            turn.undone_elsewhere
        ),
        "This part of the undone work was not taken back, and is still in effect": turn.stayed,
    }
    notes = [f"{lead}: {_first_few(items)}" for lead, items in lists.items() if items]
    lead = "The user has undone earlier changes with turnback."
    return " ".join([lead, *notes]) if notes else None


def _first_few(items: list[str]) -> str:
    named = json.dumps(items[:MAX_TOLD], ensure_ascii=False)
    return named if len(items) <= MAX_TOLD else f"{named} and {len(items) - MAX_TOLD} more"


def is_prompt(event: protocol.Event) -> bool:
    source = event.data.get("source") if isinstance(event.data, dict) else None
    is_from_user = isinstance(source, dict) and source.get("kind") == "user"
    return event.type == "user/message" and is_from_user


def has_message(event: protocol.Event) -> bool:
    """A turn that was begun for a call without a prompt has none."""
    return event.data is not None and not (is_prompt(event) and event.data.get("id") == NO_PROMPT)


def message_in(event: protocol.Event) -> Any:
    if not is_prompt(event):
        return event.data
    return event.data.get("content") or {"role": "user", "content": event.data.get("text", "")}
