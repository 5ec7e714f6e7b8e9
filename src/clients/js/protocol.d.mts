// Generated from the Rust types by `UPDATE_CLIENT_TYPES=1 cargo test client_types`.

export interface Methods {
  "prepare": { params: Prepare; result: Prepared };
  "turn.begin": { params: Prompt; result: TurnBegun };
  "turn.end": { params: EndTurn; result: TurnEnded };
  "call.begin": { params: Call; result: CallBegun };
  "call.end": { params: End; result: CallEnded };
  "append": { params: NewEvent; result: Appended };
  "surface": { params: GetSurface; result: Events };
  "outline": { params: GetOutline; result: Outline };
  "status": { params: GetStatus; result: Status };
  "coverage": { params: GetCoverage; result: Coverage };
  "log": { params: ListLog; result: Logged };
  "sessions": { params: ListSessions; result: Sessions };
  "undo": { params: Undo; result: Outcome };
  "redo": { params: Redo; result: Outcome };
  "revert": { params: Revert; result: Outcome };
  "restore": { params: Restore; result: Outcome };
  "diff": { params: Diff; result: FileDiffs };
  "read": { params: ReadVersion; result: Bytes };
  "resume": { params: Resume; result: Resumed };
}

/** Asks for `Session::prepare`. */
export interface Prepare {
}

/** The user message that begins a turn. Any string converts into one. */
export interface Prompt {
  text: string;
  id?: string | null;
  content?: Json | null;
  origin?: Origin | null;
  endedJobs?: string[] | null;
  /** See `Request::repeatable`. */
  requestId?: string | null;
}

/** Where a prompt comes from, if not from the person. */
export type Origin = "notification" | "unseen";

/** Asks for `Session::end_turn`. */
export interface EndTurn {
}

/** A tool call that is about to run. By default it may change anything in the workspace. */
export interface Call {
  id: string;
  tool?: string | null;
  kind?: ToolKind | null;
  arguments?: Json | null;
  paths?: string[] | null;
  folder?: string | null;
  readOnly?: boolean | null;
  turn?: TurnSeq | null;
  detached?: boolean | null;
  agent?: number | null;
  prompt?: string | null;
  subagent?: string | null;
  mayOutlastTurn?: boolean | null;
  /** The caller is sure to end the call. Until then undo is busy, and no prompt closes the call. If there is no turn, one is begun. */
  guarded?: boolean | null;
  /** See `Request::repeatable`. */
  requestId?: string | null;
}

/** What a tool does, whatever its agent calls it. */
export type ToolKind = "read" | "edit" | "shell" | "other";

/** Names a turn by the number of the user message that began it. */
export type TurnSeq = number;

/** How a call ended. By default it succeeded and left nothing running. A call's id converts into one. */
export interface End {
  id: string;
  failed?: boolean | null;
  statusUnknown?: boolean | null;
  refused?: boolean | null;
  durationMs?: number | null;
  output?: string | null;
  jobs?: Job[] | null;
  mayRunOn?: boolean | null;
  command?: string | null;
  folder?: string | null;
  /** See `Request::repeatable`. */
  requestId?: string | null;
}

/** An event for `Session::append`. */
export interface NewEvent {
  type: string;
  data: Json;
  surfaceOp?: SurfaceOp | null;
  sourceEventSeqs?: EventSeq[] | null;
  ignorable?: boolean | null;
}

/** An event's number. Events count from 0, without gaps. */
export type EventSeq = number;

/** Asks for `Session::surface`. */
export interface GetSurface {
}

/** Asks for `Session::outline`. */
export interface GetOutline {
}

/** Asks for `Session::status`. */
export interface GetStatus {
}

/** Asks for the `Coverage`. */
export interface GetCoverage {
}

/** Asks for the turns, a file's versions, or all events. */
export interface ListLog {
  path?: string | null;
  events?: boolean | null;
  limit?: number | null;
  before?: TurnSeq | null;
  search?: string | null;
  all?: boolean | null;
}

/** Asks for `Session::sessions`. */
export interface ListSessions {
}

/** Takes back a turn and all later ones: their messages, their file changes and their background jobs. */
export interface Undo {
  seq?: TurnSeq | null;
  id?: string | null;
  keepFiles?: boolean | null;
  keepContext?: boolean | null;
  keepJobs?: boolean | null;
  git?: GitChoice | null;
  also?: string[] | null;
  dryRun?: boolean | null;
  onConflict?: OnConflict | null;
  keep?: string[] | null;
  force?: boolean | null;
  plan?: string | null;
}

/** Takes back the newest undo, or brings back the files of any undone turn. */
export interface Redo {
  seq?: EventSeq | null;
  dryRun?: boolean | null;
  onConflict?: OnConflict | null;
  keep?: string[] | null;
  force?: boolean | null;
  plan?: string | null;
}

/** Takes back some file changes and keeps later work. It hides no message, and is a turn of its own. */
export interface Revert {
  seq?: EventSeq | null;
  after?: EventSeq | null;
  toGreen?: boolean | null;
  paths?: string[] | null;
  git?: GitChoice | null;
  dryRun?: boolean | null;
  onConflict?: OnConflict | null;
  keep?: string[] | null;
  force?: boolean | null;
  plan?: string | null;
}

/** Brings back an earlier version of some paths, whoever changed them since. It is a turn of its own. A folder loses what has been added to it since. */
export interface Restore {
  before?: EventSeq | null;
  paths?: string[] | null;
  dryRun?: boolean | null;
  onConflict?: OnConflict | null;
  keep?: string[] | null;
  force?: boolean | null;
  plan?: string | null;
}

/** Which changes to show. By default, those of the last turn that changed a file. */
export interface Diff {
  seq?: EventSeq | null;
  through?: TurnSeq | null;
  paths?: string[] | null;
  binary?: boolean | null;
  stat?: boolean | null;
  context?: number | null;
}

/** Asks for `Session::read_before`, of at most 64 MiB. */
export interface ReadVersion {
  path: string;
  before: EventSeq;
}

/** Asks about the unfinished sessions of the workspace. By default, it lists them. */
export interface Resume {
  id?: string | null;
  dismiss?: boolean | null;
}

/** The class of an `Error`. In JSON, its camel-case name is the error's `kind`. */
export type ErrorKind = "io" | "invalidInput" | "settings" | "noSession" | "ambiguousSession" | "noTurn" | "compacted" | "unknownCall" | "callOpen" | "notRecorded" | "busy" | "stale" | "damaged" | "newerFormat";

/** The first snapshot has been taken. */
export interface Prepared {
}

/** The result of `Session::begin_turn`. */
export interface TurnBegun {
  /** The seq of the turn's user message, which names the turn. */
  seq: number;
  /** The files that undo, redo, revert and restore have left changed since the previous prompt. A `.git` stands for its repository's state. A host that cannot rewind its context should tell the model of them. */
  undone: string[];
  /** Those of them that another session put back. Every host should tell the model of these. */
  undoneElsewhere?: string[];
  /** What the undos since the previous prompt have left of the agent's work, in words: a commit, an unrecorded file, installed packages, a job. Every host should tell the model of these. */
  stayed?: string[];
  /** Things the person should know. */
  warnings: string[];
  /** The same warnings, each with its kind. */
  notices: Notice[];
}

/** A warning, with a kind that programs can match on. */
export interface Notice {
  /** What it is about. */
  kind: NoticeKind;
  /** In words, for a person. */
  message: string;
}

/** What a `Notice` is about. */
export type NoticeKind = "settings" | "notRecording" | "nothingRecorded" | "rootMissing" | "outsideRoot" | "pathNotRecorded" | "notSaved" | "captureFailed" | "callClosed" | "gitIndexUnreadable" | "headMoved" | "gitStays" | "gitKept" | "onRemote" | "buildsOnUndone" | "jobNotStopped" | "jobsStopped" | "rollbackIncomplete" | "overBudget" | "cleanupFailed" | "hookFailed" | "hooksOutdated" | "otherWorktree" | "other";

/** The result of `Session::end_turn`. */
export interface TurnEnded {
  /** Things the person should know. */
  warnings?: string[];
  /** The same warnings, each with its kind. */
  notices?: Notice[];
}

/** The result of `Session::begin_call`. */
export interface CallBegun {
  /** The seq of its `call/begin`, which names it in a diff or a revert. */
  seq: number;
  /** Whether the state before the call is durably recorded, declared paths included. */
  protected: boolean;
  /** Set if nothing at all of the call's work can be undone: the capture failed, or the call starts in a git worktree that cannot be recorded. A host that shows no other warning should show this one. */
  failure: string | null;
  /** Why it is not protected, and anything else the person should know. */
  warnings: string[];
  /** The same warnings, each with its kind. */
  notices: Notice[];
}

/** The result of `Session::end_call`. */
export interface CallEnded {
  /** The recorded files and links that the call changed. */
  changed: string[];
  /** The folders that it made or removed, or whose permissions it changed. The root is `.`. */
  folders: string[];
  /** The files at a call's targets beyond the recorded workspace, which protection covers. A path outside the root is absolute. */
  outside?: string[];
  /** What the call changed that undo cannot take back. */
  unprotected: PathNote[];
  /** Things the person should know. */
  warnings: string[];
  /** The same warnings, each with its kind. */
  notices: Notice[];
}

/** A path, and why it is listed as a conflict or as unprotected. */
export interface PathNote {
  /** Relative to the root. A path outside it is absolute. */
  path: string;
  /** In words, for a person. */
  reason: string;
  /** The same, for a program. */
  kind: PathNoteKind;
  /** It is a conflict about a repository's state, and the path is that repository's `.git`. */
  inGit?: boolean;
}

/** Why a `PathNote` lists its path. */
export type PathNoteKind = "changedSince" | "renamed" | "doubt" | "obstructed" | "versionLost" | "ignored" | "regenerable" | "outside" | "database" | "inUse" | "excluded" | "tooLarge" | "unreadable" | "special" | "git" | "gitBlocked" | "store" | "onlyCopy" | "captureFailed" | "reservedName" | "notPermitted" | "other";

/** The result of appending an event. */
export interface Appended {
  /** The event's number. */
  seq: number;
}

/** Some events of the log. */
export interface Events {
  /** In order. */
  events: Event[];
}

/** An event in the log. */
export interface Event {
  /** Its type, such as `user/message`. */
  type: string;
  /** Its number, from 0 and without gaps. */
  seq: number;
  /** Milliseconds since 1970. */
  time: number;
  /** What it says. */
  data: Json;
  /** For a message, how it entered the surface. */
  surfaceOp?: SurfaceOp | null;
  /** For a replacement, the messages that it replaced. */
  sourceEventSeqs?: number[] | null;
  /** Whether a reader that does not know the type may skip it. */
  ignorable?: boolean;
  /** For a tool's result: it came after its turn was undone, so only a redo shows it. */
  late?: boolean;
}

/** Any JSON value. The default is `null`. A value that is recorded may nest 100 levels deep. */
export type Json = unknown;

/** How a message enters the surface. */
export type SurfaceOp = "append" | { op: "replace"; start: number; end: number; };

/** The result of `GetOutline`. */
export interface Outline {
  /** Oldest first. */
  turns: TurnOutline[];
}

/** Where a turn stands, without what it did. See `Session::outline`. */
export interface TurnOutline {
  /** The seq of its user message. */
  seq: number;
  /** The host's id for that message. */
  id: string | null;
  /** Whether it is undone. */
  state: TurnState;
  /** Whether an undo has taken its messages off the surface. One of the files alone does not. */
  isHidden: boolean;
}

/** Where a turn stands. */
export type TurnState = "visible" | "compacted" | "undone" | "discarded";

/** The result of `Session::status`. */
export interface Status {
  /** The session's id. */
  session: string;
  /** The workspace's folder. */
  root: string;
  /** The folder that holds the log and the recorded files, once something is recorded. */
  store: string;
  /** The seqs of the messages that the model sees, in order. */
  surface: number[];
  /** The seqs of the undos that can be redone, oldest first. */
  activeRewinds: number[];
  /** The ids of the calls that have not ended. */
  openCalls: string[];
  /** How many events the log holds. */
  eventCount: number;
  /** About how many files are recorded. */
  files: number;
  /** Whether this process follows the workspace through file events, rather than by sweeping it. */
  watching: boolean;
  /** Things the person should know. */
  warnings: string[];
  /** The same warnings, each with its kind. */
  notices: Notice[];
}

/** The result of `Session::coverage`. It is about the ignored and large files of the workspace, apart from those that a tool can make again. */
export interface Coverage {
  /** Whether protection is on. */
  protect: boolean;
  /** How much of those files it records. */
  budgetBytes: number;
  /** How much it saves of one call's targets. */
  capBytes: number;
  /** How many of the files fit the budget, whether it is on or not. */
  files: number;
  /** Their total size. */
  bytes: number;
  /** How many are not recorded as things are. */
  uncoveredFiles: number;
  /** Their total size. */
  uncoveredBytes: number;
  /** Up to 20 of those that look valuable. */
  valuable: UncoveredFile[];
}

/** A file that undo could not bring back. */
export interface UncoveredFile {
  /** Relative to the root. */
  path: string;
  /** Its size. */
  bytes: number;
  /** Why it looks valuable. */
  kind: Worth;
}

/** What makes a file look valuable. */
export type Worth = "secret" | "database" | "large";

/** The result of `ListLog`. */
export type Logged = TurnPage | { versions: Version[]; } | Events;

/** The result of `Session::turn_page`. */
export interface TurnPage {
  /** Oldest first. */
  turns: TurnInfo[];
  /** If there are earlier turns, the seq to pass to `Page::before` for them. */
  earlier?: number | null;
}

/** A turn, with what it did. */
export interface TurnInfo {
  /** The id of its session. */
  session: string;
  /** The seq of its user message. */
  seq: number;
  /** The host's id for that message. */
  id: string | null;
  /** The prompt. */
  text: string;
  /** When it began, in milliseconds since 1970. */
  time: number;
  /** Whether the model still sees it. */
  state: TurnState;
  /** Its net changes to files and links. */
  files: FileChange[];
  /** Its net changes to folders. */
  folders: FileChange[];
  /** What it changed that undo cannot take back. */
  unprotected: PathNote[];
  /** The files at a call's targets beyond the recorded workspace, which protection covers. A path outside the root is absolute. */
  outside?: FileChange[];
  /** What it did in git. */
  git?: GitWork[];
  /** Its calls, in the order in which they began. */
  calls: CallInfo[];
}

/** What happened to a file, link or folder. */
export interface FileChange {
  /** Relative to the root. In another workspace that does not lie below the root, it is absolute. */
  path: string;
  /** What happened. */
  action: Action;
}

/** A kind of change. */
export type Action = "create" | "modify" | "delete" | "rename";

/** What was done in one repository. */
export interface GitWork {
  /** Its `.git`, relative to the root. */
  path: string;
  /** In words, such as `switched from main to stable` and `made 2 commits on stable`. */
  did: string[];
  /** How many commits were made. */
  commits: number;
  /** Nothing else was done. */
  onlyCommits: boolean;
  /** The id of the newest commit that was made on each branch. */
  lastCommits?: string[];
}

/** A tool call. */
export interface CallInfo {
  /** The seq of its `call/begin`, which names it in a diff or a revert. */
  seq: number;
  /** The host's id for it. */
  id: string;
  /** The tool's name. */
  tool: string | null;
  /** Its arguments, in at most 200 characters. */
  summary: string;
  /** When it began, in milliseconds since 1970. */
  time: number;
  /** How it ended. */
  status: CallStatus;
  /** How many files and links it changed. */
  changes: number;
  /** How its tests ended, if it ran any. */
  tests?: TestResult | null;
  /** The checkpoint that it reached. */
  checkpoint: Checkpoint | null;
}

/** How a call ended. */
export type CallStatus = "open" | "succeeded" | "failed" | "unknown" | "refused" | "abandoned";

/** How a run of tests ended. */
export type TestResult = "passed" | "failed" | "unknown";

/** A point worth returning to. */
export interface Checkpoint {
  /** What was reached. */
  kind: CheckpointKind;
  /** The seq of the `call/end` that reached it. */
  seq: number;
  /** When, in milliseconds since 1970. */
  time: number;
  /** The call's tool. */
  tool: string | null;
  /** The call's arguments, in at most 200 characters. */
  summary: string;
}

/** What a checkpoint marks. */
export type CheckpointKind = "test-pass" | "edit-burst";

/** One change to a file. Its `seq` names it in a diff or a revert, and restoring before it brings back what it replaced. */
export interface Version {
  /** The id of the session that recorded it. */
  session: string;
  /** The event that recorded the change. */
  seq: number;
  /** When it was recorded, in milliseconds since 1970. */
  time: number;
  /** Relative to the root. */
  path: string;
  /** It is a folder that came or went empty, or got other permissions. */
  isFolder?: boolean;
  /** What happened. */
  action: Action;
  /** Who did it. */
  by: Author;
  /** If a revert of one turn or call did it, the number of that turn or call. */
  reverts?: number | null;
  /** The turn that it belongs to. */
  turn: number | null;
  /** That turn's prompt, in at most 200 characters. */
  prompt: string | null;
  /** The size of the file that it replaced, if that is recorded. */
  sizeBefore: number | null;
  /** The size of the file that it left, if that is recorded. */
  sizeAfter: number | null;
}

/** Who made a `Version`. */
export type Author = "agent" | "person" | "undo" | "redo" | "revert" | "restore";

/** The result of `ListSessions`. */
export interface Sessions {
  /** The last used first. */
  sessions: SessionInfo[];
}

/** A stored session. */
export interface SessionInfo {
  /** Its id; empty if its log cannot be read. */
  session: string;
  /** A start of that id that names no other listed session. */
  name: string;
  /** The agent that recorded it, as `install` names it. Only the command fills this in. */
  agent: string | null;
  /** Its first prompt, in at most 200 characters. */
  firstPrompt: string | null;
  /** Its workspace's folder; empty if its log cannot be read. */
  root: string;
  /** The folder that holds it. */
  store: string;
  /** The size of that folder. */
  bytes: number;
  /** How much of that no other session shares. */
  ownBytes: number;
  /** When it last recorded anything, in milliseconds since 1970. */
  lastUsed: number;
}

/** What an undo, redo, revert or restore did, or would do. */
export interface Outcome {
  /** Whether anything was done. */
  status: OutcomeStatus;
  /** The session's id. */
  session: string;
  /** The event appended: `surface/rewind` by undo, `surface/restore` by redo, and else the new turn. */
  seq: number | null;
  /** The turns hidden, shown again or reverted. */
  turns: TurnRef[];
  /** Set if it concerns only this call of the turn. */
  call?: number | null;
  /** Set if it completes the undo with this seq, and takes no further turn. */
  completes?: number | null;
  /** Where an undo or a redo finds no file to write: the turn that the person may mean. */
  suggestion?: Suggestion | null;
  /** The files and links written or deleted. */
  files: FileChange[];
  /** The folders made or removed, or given other permissions. The root is `.`. */
  folders: FileChange[];
  /** What is renamed. `files` and `folders` list it too, as deleted and created. */
  moved?: Moved[];
  /** The files at a call's targets outside the recorded workspace, which protection covers. A path outside the root is absolute. */
  outside?: FileChange[];
  /** The work in git that is taken back, or that a redo brings back. */
  git?: GitWork[];
  /** After an undo: each recorded file, link and folder that still differs from before its first turn, apart from the conflicts that were kept. The action is what has happened to it since. */
  left?: FileChange[];
  /** The paths in `left` that are the logs of an earlier turn's jobs, and so no news. */
  jobLogs?: string[];
  /** The paths in `left` that an earlier turn's job or subagent has changed. */
  earlierWork?: string[];
  /** The paths whose later changes could not be merged, or that may not be the agent's. */
  conflicts: PathNote[];
  /** The lines behind those conflicts: up to 5 places in each file, and about 100 in all. */
  clashes?: Clash[];
  /** What would let it go ahead. Set exactly if conflicts have stopped it or, in a preview, would. */
  choices?: ConflictChoices | null;
  /** What the turns changed that cannot be taken back. */
  unprotected: PathNote[];
  /** The processes stopped, and the jobs that the host should stop. */
  jobs: Job[];
  /** Things the person should know. */
  warnings: string[];
  /** The same warnings, each with its kind. */
  notices: Notice[];
  /** A token for exactly this plan. */
  plan: string | null;
}

/** Whether an operation was carried out. */
export type OutcomeStatus = "done" | "nothing" | "preview" | "conflict";

/** Names a turn. */
export interface TurnRef {
  /** The seq of its user message. */
  seq: number;
  /** The host's id for that message. */
  id: string | null;
  /** The prompt. */
  text: string;
}

/** A turn that the person may mean, in any session of the workspace. */
export interface Suggestion {
  /** The id of its session. */
  session: string;
  /** The seq of its user message. */
  seq: number;
  /** The prompt. */
  text: string;
  /** When it began, in milliseconds since 1970. */
  time: number;
  /** Whether it is undone. */
  state: TurnState;
}

/** A file, link or folder that is renamed, with all that lies in it. */
export interface Moved {
  /** Its path before the operation. */
  from: string;
  /** Its path afterwards. */
  to: string;
  /** The paths at or below those two that are also written or deleted. */
  written: string[];
}

/** Lines that were changed again after the change that is to be taken back. */
export interface Clash {
  /** Relative to the root. */
  path: string;
  /** Where they start in the file as it was found, counting from 1. */
  line: number;
  /** What is there now. */
  current: string;
  /** What the operation would put there. */
  wanted: string;
}

/** The choices that would settle the conflicts of an `Outcome`. One that is known to be refused is left out. */
export interface ConflictChoices {
  /** Values for `Undo::git` or `Revert::git`. Empty if git needs no choice, and for a redo. */
  git: GitChoice[];
  /** Values for `Undo::on_conflict` and the like. Each one settles all conflicts, except the question about git. */
  onConflict: OnConflict[];
}

/** What undo and revert do about the turns' work in git. */
export type GitChoice = "keep" | "undo";

/** What to do with a path whose later changes cannot be kept through a merge. */
export type OnConflict = "fail" | "keep" | "overwrite" | "markers";

/** A background job. */
export type Job = { pid: number; command?: string | null; } | { id: string; };

/** The result of a `Diff`. */
export interface FileDiffs {
  /** Sorted by path. */
  files: FileDiff[];
  /** The turn that was chosen, if none was named. */
  turn?: TurnRef | null;
}

/** How one file or link changed. */
export interface FileDiff {
  /** Relative to the root. */
  path: string;
  /** Its earlier path, if it was renamed. */
  from: string | null;
  /** What happened. */
  action: Action;
  /** It is not text or is larger than 16 MiB, so no lines are counted. With `Diff::binary`, any file that is not UTF-8 is binary. */
  binary: boolean;
  /** Lines added. */
  added: number;
  /** Lines removed. */
  removed: number;
  /** Its part of a unified diff in git's format. */
  patch: string;
  /** The root of the other workspace that holds it, if one does. A revert here does not reach it. */
  workspace?: string | null;
}

/** The result of `ReadVersion`. */
export interface Bytes {
  /** The file's bytes, or the link's target. */
  base64: string;
}

/** The result of `Resume`. */
export type Resumed = { sessions: Resumable[]; } | Resumable | { session: string; };

/** An unfinished session that reached a checkpoint lately. */
export interface Resumable {
  /** Its id. */
  session: string;
  /** Its newest checkpoints, at most three, oldest first. */
  checkpoints: Checkpoint[];
  /** What to tell a fresh session, in at most 500 characters. */
  summary: string;
}
