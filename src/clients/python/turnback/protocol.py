"""Generated from the Rust types by `UPDATE_CLIENT_TYPES=1 cargo test client_types`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict


class Prepare(TypedDict, total=False):
    """Asks for `Session::prepare`."""


class Prompt(TypedDict, total=False):
    """The user message that begins a turn. Any string converts into one."""

    id: str | None
    content: Json | None
    origin: Origin | None
    ended_jobs: list[str] | None
    request_id: str | None


class EndTurn(TypedDict, total=False):
    """Asks for `Session::end_turn`."""


class Call(TypedDict, total=False):
    """A tool call that is about to run. By default it may change anything in the workspace."""

    kind: ToolKind | None
    arguments: Json | None
    paths: list[str] | None
    folder: str | None
    read_only: bool | None
    turn: TurnSeq | None
    detached: bool | None
    agent: int | None
    prompt: str | None
    subagent: str | None
    may_outlast_turn: bool | None
    guarded: bool | None
    request_id: str | None


class End(TypedDict, total=False):
    """How a call ended. By default it succeeded and left nothing running. A call's id converts into one."""

    failed: bool | None
    status_unknown: bool | None
    refused: bool | None
    duration_ms: int | None
    output: str | None
    jobs: list[Job] | None
    may_run_on: bool | None
    command: str | None
    folder: str | None
    request_id: str | None


class NewEvent(TypedDict, total=False):
    """An event for `Session::append`."""

    surface_op: SurfaceOp | None
    source_event_seqs: list[EventSeq] | None
    ignorable: bool | None


class GetSurface(TypedDict, total=False):
    """Asks for `Session::surface`."""


class GetOutline(TypedDict, total=False):
    """Asks for `Session::outline`."""


class GetStatus(TypedDict, total=False):
    """Asks for `Session::status`."""


class GetCoverage(TypedDict, total=False):
    """Asks for the `Coverage`."""


class ListLog(TypedDict, total=False):
    """Asks for the turns, a file's versions, or all events."""

    path: str | None
    events: bool | None
    limit: int | None
    before: TurnSeq | None
    search: str | None
    all: bool | None


class ListSessions(TypedDict, total=False):
    """Asks for `Session::sessions`."""


class Undo(TypedDict, total=False):
    """Takes back a turn and all later ones: their messages, their file changes and their background jobs."""

    seq: TurnSeq | None
    id: str | None
    keep_files: bool | None
    keep_context: bool | None
    keep_jobs: bool | None
    git: GitChoice | None
    also: list[str] | None
    dry_run: bool | None
    on_conflict: OnConflict | None
    keep: list[str] | None
    force: bool | None
    plan: str | None


class Redo(TypedDict, total=False):
    """Takes back the newest undo, or brings back the files of any undone turn."""

    seq: EventSeq | None
    dry_run: bool | None
    on_conflict: OnConflict | None
    keep: list[str] | None
    force: bool | None
    plan: str | None


class Revert(TypedDict, total=False):
    """Takes back some file changes and keeps later work. It hides no message, and is a turn of its own."""

    seq: EventSeq | None
    after: EventSeq | None
    to_green: bool | None
    paths: list[str] | None
    git: GitChoice | None
    dry_run: bool | None
    on_conflict: OnConflict | None
    keep: list[str] | None
    force: bool | None
    plan: str | None


class Restore(TypedDict, total=False):
    """Brings back an earlier version of some paths, whoever changed them since. It is a turn of its own. A folder loses what has been added to it since."""

    before: EventSeq | None
    paths: list[str] | None
    dry_run: bool | None
    on_conflict: OnConflict | None
    keep: list[str] | None
    force: bool | None
    plan: str | None


class Diff(TypedDict, total=False):
    """Which changes to show. By default, those of the last turn that changed a file."""

    seq: EventSeq | None
    through: TurnSeq | None
    paths: list[str] | None
    binary: bool | None
    stat: bool | None
    context: int | None


class ReadVersion(TypedDict, total=False):
    """Asks for `Session::read_before`, of at most 64 MiB."""


class Resume(TypedDict, total=False):
    """Asks about the unfinished sessions of the workspace. By default, it lists them."""

    id: str | None
    dismiss: bool | None


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """The first snapshot has been taken."""


@dataclass(frozen=True, kw_only=True)
class TurnBegun:
    """The result of `Session::begin_turn`."""

    seq: int
    """The seq of the turn's user message, which names the turn."""
    undone: list[str]
    """The files that undo, redo, revert and restore have left changed since the previous prompt. A `.git` stands for its repository's state. A host that cannot rewind its context should tell the model of them."""
    undone_elsewhere: list[str] = field(default_factory=list)
    """Those of them that another session put back. Every host should tell the model of these."""
    stayed: list[str] = field(default_factory=list)
    """What the undos since the previous prompt have left of the agent's work, in words: a commit, an unrecorded file, installed packages, a job. Every host should tell the model of these."""
    warnings: list[str]
    """Things the person should know."""
    notices: list[Notice]
    """The same warnings, each with its kind."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    """A warning, with a kind that programs can match on."""

    kind: NoticeKind
    """What it is about."""
    message: str
    """In words, for a person."""


@dataclass(frozen=True, kw_only=True)
class TurnEnded:
    """The result of `Session::end_turn`."""

    warnings: list[str] = field(default_factory=list)
    """Things the person should know."""
    notices: list[Notice] = field(default_factory=list)
    """The same warnings, each with its kind."""


@dataclass(frozen=True, kw_only=True)
class CallBegun:
    """The result of `Session::begin_call`."""

    seq: int
    """The seq of its `call/begin`, which names it in a diff or a revert."""
    protected: bool
    """Whether the state before the call is durably recorded, declared paths included."""
    failure: str | None
    """Set if nothing at all of the call's work can be undone: the capture failed, or the call starts in a git worktree that cannot be recorded. A host that shows no other warning should show this one."""
    warnings: list[str]
    """Why it is not protected, and anything else the person should know."""
    notices: list[Notice]
    """The same warnings, each with its kind."""


@dataclass(frozen=True, kw_only=True)
class CallEnded:
    """The result of `Session::end_call`."""

    changed: list[str]
    """The recorded files and links that the call changed."""
    folders: list[str]
    """The folders that it made or removed, or whose permissions it changed. The root is `.`."""
    outside: list[str] = field(default_factory=list)
    """The files at a call's targets beyond the recorded workspace, which protection covers. A path outside the root is absolute."""
    unprotected: list[PathNote]
    """What the call changed that undo cannot take back."""
    warnings: list[str]
    """Things the person should know."""
    notices: list[Notice]
    """The same warnings, each with its kind."""


@dataclass(frozen=True, kw_only=True)
class PathNote:
    """A path, and why it is listed as a conflict or as unprotected."""

    path: str
    """Relative to the root. A path outside it is absolute."""
    reason: str
    """In words, for a person."""
    kind: PathNoteKind
    """The same, for a program."""
    in_git: bool = False
    """It is a conflict about a repository's state, and the path is that repository's `.git`."""


@dataclass(frozen=True, kw_only=True)
class Appended:
    """The result of appending an event."""

    seq: int
    """The event's number."""


@dataclass(frozen=True, kw_only=True)
class Events:
    """Some events of the log."""

    events: list[Event]
    """In order."""


@dataclass(frozen=True, kw_only=True)
class Event:
    """An event in the log."""

    type: str
    """Its type, such as `user/message`."""
    seq: int
    """Its number, from 0 and without gaps."""
    time: int
    """Milliseconds since 1970."""
    data: Json
    """What it says."""
    surface_op: SurfaceOp | None = None
    """For a message, how it entered the surface."""
    source_event_seqs: list[int] | None = None
    """For a replacement, the messages that it replaced."""
    ignorable: bool = False
    """Whether a reader that does not know the type may skip it."""
    late: bool = False
    """For a tool's result: it came after its turn was undone, so only a redo shows it."""


@dataclass(frozen=True, kw_only=True)
class Outline:
    """The result of `GetOutline`."""

    turns: list[TurnOutline]
    """Oldest first."""


@dataclass(frozen=True, kw_only=True)
class TurnOutline:
    """Where a turn stands, without what it did. See `Session::outline`."""

    seq: int
    """The seq of its user message."""
    id: str | None
    """The host's id for that message."""
    state: TurnState
    """Whether it is undone."""
    is_hidden: bool
    """Whether an undo has taken its messages off the surface. One of the files alone does not."""


@dataclass(frozen=True, kw_only=True)
class Status:
    """The result of `Session::status`."""

    session: str
    """The session's id."""
    root: str
    """The workspace's folder."""
    store: str
    """The folder that holds the log and the recorded files, once something is recorded."""
    surface: list[int]
    """The seqs of the messages that the model sees, in order."""
    active_rewinds: list[int]
    """The seqs of the undos that can be redone, oldest first."""
    open_calls: list[str]
    """The ids of the calls that have not ended."""
    event_count: int
    """How many events the log holds."""
    files: int
    """About how many files are recorded."""
    watching: bool
    """Whether this process follows the workspace through file events, rather than by sweeping it."""
    warnings: list[str]
    """Things the person should know."""
    notices: list[Notice]
    """The same warnings, each with its kind."""


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """The result of `Session::coverage`. It is about the ignored and large files of the workspace, apart from those that a tool can make again."""

    protect: bool
    """Whether protection is on."""
    budget_bytes: int
    """How much of those files it records."""
    cap_bytes: int
    """How much it saves of one call's targets."""
    files: int
    """How many of the files fit the budget, whether it is on or not."""
    bytes: int
    """Their total size."""
    uncovered_files: int
    """How many are not recorded as things are."""
    uncovered_bytes: int
    """Their total size."""
    valuable: list[UncoveredFile]
    """Up to 20 of those that look valuable."""


@dataclass(frozen=True, kw_only=True)
class UncoveredFile:
    """A file that undo could not bring back."""

    path: str
    """Relative to the root."""
    bytes: int
    """Its size."""
    kind: Worth
    """Why it looks valuable."""


@dataclass(frozen=True, kw_only=True)
class TurnPage:
    """The result of `Session::turn_page`."""

    turns: list[TurnInfo]
    """Oldest first."""
    earlier: int | None = None
    """If there are earlier turns, the seq to pass to `Page::before` for them."""


@dataclass(frozen=True, kw_only=True)
class TurnInfo:
    """A turn, with what it did."""

    session: str
    """The id of its session."""
    seq: int
    """The seq of its user message."""
    id: str | None
    """The host's id for that message."""
    text: str
    """The prompt."""
    time: int
    """When it began, in milliseconds since 1970."""
    state: TurnState
    """Whether the model still sees it."""
    files: list[FileChange]
    """Its net changes to files and links."""
    folders: list[FileChange]
    """Its net changes to folders."""
    unprotected: list[PathNote]
    """What it changed that undo cannot take back."""
    outside: list[FileChange] = field(default_factory=list)
    """The files at a call's targets beyond the recorded workspace, which protection covers. A path outside the root is absolute."""
    git: list[GitWork] = field(default_factory=list)
    """What it did in git."""
    calls: list[CallInfo]
    """Its calls, in the order in which they began."""


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """What happened to a file, link or folder."""

    path: str
    """Relative to the root. In another workspace that does not lie below the root, it is absolute."""
    action: Action
    """What happened."""


@dataclass(frozen=True, kw_only=True)
class GitWork:
    """What was done in one repository."""

    path: str
    """Its `.git`, relative to the root."""
    did: list[str]
    """In words, such as `switched from main to stable` and `made 2 commits on stable`."""
    commits: int
    """How many commits were made."""
    only_commits: bool
    """Nothing else was done."""
    last_commits: list[str] = field(default_factory=list)
    """The id of the newest commit that was made on each branch."""


@dataclass(frozen=True, kw_only=True)
class CallInfo:
    """A tool call."""

    seq: int
    """The seq of its `call/begin`, which names it in a diff or a revert."""
    id: str
    """The host's id for it."""
    tool: str | None
    """The tool's name."""
    summary: str
    """Its arguments, in at most 200 characters."""
    time: int
    """When it began, in milliseconds since 1970."""
    status: CallStatus
    """How it ended."""
    changes: int
    """How many files and links it changed."""
    tests: TestResult | None = None
    """How its tests ended, if it ran any."""
    checkpoint: Checkpoint | None
    """The checkpoint that it reached."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A point worth returning to."""

    kind: CheckpointKind
    """What was reached."""
    seq: int
    """The seq of the `call/end` that reached it."""
    time: int
    """When, in milliseconds since 1970."""
    tool: str | None
    """The call's tool."""
    summary: str
    """The call's arguments, in at most 200 characters."""


@dataclass(frozen=True, kw_only=True)
class Version:
    """One change to a file. Its `seq` names it in a diff or a revert, and restoring before it brings back what it replaced."""

    session: str
    """The id of the session that recorded it."""
    seq: int
    """The event that recorded the change."""
    time: int
    """When it was recorded, in milliseconds since 1970."""
    path: str
    """Relative to the root."""
    is_folder: bool = False
    """It is a folder that came or went empty, or got other permissions."""
    action: Action
    """What happened."""
    by: Author
    """Who did it."""
    reverts: int | None = None
    """If a revert of one turn or call did it, the number of that turn or call."""
    turn: int | None
    """The turn that it belongs to."""
    prompt: str | None
    """That turn's prompt, in at most 200 characters."""
    size_before: int | None
    """The size of the file that it replaced, if that is recorded."""
    size_after: int | None
    """The size of the file that it left, if that is recorded."""


@dataclass(frozen=True, kw_only=True)
class Sessions:
    """The result of `ListSessions`."""

    sessions: list[SessionInfo]
    """The last used first."""


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """A stored session."""

    session: str
    """Its id; empty if its log cannot be read."""
    name: str
    """A start of that id that names no other listed session."""
    agent: str | None
    """The agent that recorded it, as `install` names it. Only the command fills this in."""
    first_prompt: str | None
    """Its first prompt, in at most 200 characters."""
    root: str
    """Its workspace's folder; empty if its log cannot be read."""
    store: str
    """The folder that holds it."""
    bytes: int
    """The size of that folder."""
    own_bytes: int
    """How much of that no other session shares."""
    last_used: int
    """When it last recorded anything, in milliseconds since 1970."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What an undo, redo, revert or restore did, or would do."""

    status: OutcomeStatus
    """Whether anything was done."""
    session: str
    """The session's id."""
    seq: int | None
    """The event appended: `surface/rewind` by undo, `surface/restore` by redo, and else the new turn."""
    turns: list[TurnRef]
    """The turns hidden, shown again or reverted."""
    call: int | None = None
    """Set if it concerns only this call of the turn."""
    completes: int | None = None
    """Set if it completes the undo with this seq, and takes no further turn."""
    suggestion: Suggestion | None = None
    """Where an undo or a redo finds no file to write: the turn that the person may mean."""
    files: list[FileChange]
    """The files and links written or deleted."""
    folders: list[FileChange]
    """The folders made or removed, or given other permissions. The root is `.`."""
    moved: list[Moved] = field(default_factory=list)
    """What is renamed. `files` and `folders` list it too, as deleted and created."""
    outside: list[FileChange] = field(default_factory=list)
    """The files at a call's targets outside the recorded workspace, which protection covers. A path outside the root is absolute."""
    git: list[GitWork] = field(default_factory=list)
    """The work in git that is taken back, or that a redo brings back."""
    left: list[FileChange] = field(default_factory=list)
    """After an undo: each recorded file, link and folder that still differs from before its first turn, apart from the conflicts that were kept. The action is what has happened to it since."""
    job_logs: list[str] = field(default_factory=list)
    """The paths in `left` that are the logs of an earlier turn's jobs, and so no news."""
    earlier_work: list[str] = field(default_factory=list)
    """The paths in `left` that an earlier turn's job or subagent has changed."""
    conflicts: list[PathNote]
    """The paths whose later changes could not be merged, or that may not be the agent's."""
    clashes: list[Clash] = field(default_factory=list)
    """The lines behind those conflicts: up to 5 places in each file, and about 100 in all."""
    choices: ConflictChoices | None = None
    """What would let it go ahead. Set exactly if conflicts have stopped it or, in a preview, would."""
    unprotected: list[PathNote]
    """What the turns changed that cannot be taken back."""
    jobs: list[Job]
    """The processes stopped, and the jobs that the host should stop."""
    warnings: list[str]
    """Things the person should know."""
    notices: list[Notice]
    """The same warnings, each with its kind."""
    plan: str | None
    """A token for exactly this plan."""


@dataclass(frozen=True, kw_only=True)
class TurnRef:
    """Names a turn."""

    seq: int
    """The seq of its user message."""
    id: str | None
    """The host's id for that message."""
    text: str
    """The prompt."""


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A turn that the person may mean, in any session of the workspace."""

    session: str
    """The id of its session."""
    seq: int
    """The seq of its user message."""
    text: str
    """The prompt."""
    time: int
    """When it began, in milliseconds since 1970."""
    state: TurnState
    """Whether it is undone."""


@dataclass(frozen=True, kw_only=True)
class Moved:
    """A file, link or folder that is renamed, with all that lies in it."""

    from_: str
    """Its path before the operation."""
    to: str
    """Its path afterwards."""
    written: list[str]
    """The paths at or below those two that are also written or deleted."""


@dataclass(frozen=True, kw_only=True)
class Clash:
    """Lines that were changed again after the change that is to be taken back."""

    path: str
    """Relative to the root."""
    line: int
    """Where they start in the file as it was found, counting from 1."""
    current: str
    """What is there now."""
    wanted: str
    """What the operation would put there."""


@dataclass(frozen=True, kw_only=True)
class ConflictChoices:
    """The choices that would settle the conflicts of an `Outcome`. One that is known to be refused is left out."""

    git: list[GitChoice]
    """Values for `Undo::git` or `Revert::git`. Empty if git needs no choice, and for a redo."""
    on_conflict: list[OnConflict]
    """Values for `Undo::on_conflict` and the like. Each one settles all conflicts, except the question about git."""


@dataclass(frozen=True, kw_only=True)
class FileDiffs:
    """The result of a `Diff`."""

    files: list[FileDiff]
    """Sorted by path."""
    turn: TurnRef | None = None
    """The turn that was chosen, if none was named."""


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    """How one file or link changed."""

    path: str
    """Relative to the root."""
    from_: str | None
    """Its earlier path, if it was renamed."""
    action: Action
    """What happened."""
    binary: bool
    """It is not text or is larger than 16 MiB, so no lines are counted. With `Diff::binary`, any file that is not UTF-8 is binary."""
    added: int
    """Lines added."""
    removed: int
    """Lines removed."""
    patch: str
    """Its part of a unified diff in git's format."""
    workspace: str | None = None
    """The root of the other workspace that holds it, if one does. A revert here does not reach it."""


@dataclass(frozen=True, kw_only=True)
class Bytes:
    """The result of `ReadVersion`."""

    base64: str
    """The file's bytes, or the link's target."""


@dataclass(frozen=True, kw_only=True)
class Resumable:
    """An unfinished session that reached a checkpoint lately."""

    session: str
    """Its id."""
    checkpoints: list[Checkpoint]
    """Its newest checkpoints, at most three, oldest first."""
    summary: str
    """What to tell a fresh session, in at most 500 characters."""


Origin: TypeAlias = Literal["notification", "unseen"]
ToolKind: TypeAlias = Literal["read", "edit", "shell", "other"]
TurnSeq: TypeAlias = int
EventSeq: TypeAlias = int
ErrorKind: TypeAlias = Literal["io", "invalidInput", "settings", "noSession", "ambiguousSession", "noTurn", "compacted", "unknownCall", "callOpen", "notRecorded", "busy", "stale", "damaged", "newerFormat"]
NoticeKind: TypeAlias = Literal["settings", "notRecording", "nothingRecorded", "rootMissing", "outsideRoot", "pathNotRecorded", "notSaved", "captureFailed", "callClosed", "gitIndexUnreadable", "headMoved", "gitStays", "gitKept", "onRemote", "buildsOnUndone", "jobNotStopped", "jobsStopped", "rollbackIncomplete", "overBudget", "cleanupFailed", "hookFailed", "hooksOutdated", "otherWorktree", "other"]
PathNoteKind: TypeAlias = Literal["changedSince", "renamed", "doubt", "obstructed", "versionLost", "ignored", "regenerable", "outside", "database", "inUse", "excluded", "tooLarge", "unreadable", "special", "git", "gitBlocked", "store", "onlyCopy", "captureFailed", "reservedName", "notPermitted", "other"]
Json: TypeAlias = Any
SurfaceOp: TypeAlias = Literal["append"] | dict[str, Any]
TurnState: TypeAlias = Literal["visible", "compacted", "undone", "discarded"]
Worth: TypeAlias = Literal["secret", "database", "large"]
Logged: TypeAlias = TurnPage | dict[str, Any] | Events
Action: TypeAlias = Literal["create", "modify", "delete", "rename"]
CallStatus: TypeAlias = Literal["open", "succeeded", "failed", "unknown", "refused", "abandoned"]
TestResult: TypeAlias = Literal["passed", "failed", "unknown"]
CheckpointKind: TypeAlias = Literal["test-pass", "edit-burst"]
Author: TypeAlias = Literal["agent", "person", "undo", "redo", "revert", "restore"]
OutcomeStatus: TypeAlias = Literal["done", "nothing", "preview", "conflict"]
GitChoice: TypeAlias = Literal["keep", "undo"]
OnConflict: TypeAlias = Literal["fail", "keep", "overwrite", "markers"]
Job: TypeAlias = dict[str, Any]
Resumed: TypeAlias = dict[str, Any] | Resumable | dict[str, Any]
