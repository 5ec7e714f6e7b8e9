//! The table of event types, and an event as a line of JSON.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::call::{CallBegin, CallEnd, JobsEnd, Rewritten, Unrecorded};
use super::git::{Applied, GitSeen, Intent, Kept};
use super::link::Link;
use super::message_head::what_turnback_reads;
use super::outside::Outside;
use super::revision::Revision;
use super::stayed::Stayed;
use super::surface_op::SurfaceOp;
use crate::model::{
    Change, Entry, EventSeq, GitChoice, Joint, Micros, Millis, Notice, ObjectId, Protection,
    RelPath, Scope, TurnSeq,
};
use crate::store::Extent;

pub const USER_MESSAGE: &str = "user/message";
pub const TOOL_RESULT: &str = "tool/result";
pub const MESSAGE_TYPES: [&str; 3] = [USER_MESSAGE, "assistant/message", TOOL_RESULT];
/// turnback's own events start with these, now and in later versions.
pub const OWN_PREFIXES: [&str; 5] = ["surface/", "workspace/", "call/", "turn/", "turnback/"];

/// The first line of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "type", rename = "turnback/session")]
pub struct Header {
    pub log_version: u32,
    pub store_version: u32,
    pub id: String,
    pub root: String,
    /// If the root is a subfolder of a git worktree: how many folders further up its top is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree_above: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub seq: EventSeq,
    pub time: Millis,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub kind: String,
    pub data: Value,
    pub op: SurfaceOp,
    pub sources: Option<Vec<EventSeq>>,
    /// It belongs to a turn that was undone before it came, and stays hidden with that turn.
    pub late: bool,
}

impl Message {
    /// A user message that goes at the end of the surface.
    pub fn from_user(data: Value) -> Self {
        Self {
            kind: USER_MESSAGE.into(),
            data,
            op: SurfaceOp::Append,
            sources: None,
            late: false,
        }
    }

    pub fn starts_turn(&self) -> bool {
        self.kind == USER_MESSAGE && self.data["source"]["kind"] == "user"
    }

    /// Whether turnback wrote it, for a revert, a restore, or work that no prompt was seen for.
    pub fn is_from_turnback(&self) -> bool {
        self.data["source"]["via"] == "turnback"
    }

    /// The host's id for it.
    pub fn id(&self) -> Option<&str> {
        self.data["id"].as_str()
    }

    /// The `requestId` of the request that logged it.
    pub fn request(&self) -> Option<&str> {
        self.data["source"]["turnbackRequest"].as_str()
    }

    /// The prompt: `text`, or else the text in `content`, as model interfaces shape it.
    pub fn text(&self) -> String {
        let content = &self.data["content"];
        if let Some(text) = self.data["text"].as_str().or(content.as_str()) {
            return text.into();
        }
        let blocks = content.as_array().into_iter().flatten();
        let texts: Vec<&str> = blocks.filter_map(|block| block["text"].as_str()).collect();
        texts.join("\n")
    }
}

/// An undo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewind {
    pub start: TurnSeq,
    pub end: EventSeq,
    /// Empty if only the files go back.
    pub shadowed_seqs: Vec<EventSeq>,
    /// The undo that this one completes. It then takes no turn of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completes: Option<EventSeq>,
    /// What was chosen about git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitChoice>,
    #[serde(default, skip_serializing_if = "Stayed::is_empty")]
    pub stayed: Stayed,
    /// The commands of the jobs that it stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<String>,
    /// Set if it spans several workspaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joint: Option<Joint>,
}

impl Rewind {
    /// Completes the undo at the event `undo`, which took the turns from `start` on.
    pub fn completing(undo: EventSeq, start: TurnSeq) -> Self {
        Self {
            start,
            end: EventSeq(start.0),
            completes: Some(undo),
            ..Self::default()
        }
    }

    /// The same undo, with its messages left visible.
    pub fn of_files_alone(self) -> Self {
        Self {
            shadowed_seqs: Vec::new(),
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    pub rewind_seq: EventSeq,
    /// Set if it spans several workspaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joint: Option<Joint>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: ObjectId,
    pub root: Entry,
    pub files: u64,
    /// The total size of those files.
    pub bytes: u64,
    /// Every pack of the store.
    pub packs: Vec<Extent>,
    /// Some of its folders are unseen.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub partial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expired {
    /// The contents that only earlier events name need not be kept.
    pub before: EventSeq,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeSet {
    pub changes: Vec<Change>,
    /// Entries that are as they were, but in a new inode or with another number of names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renewed: Vec<(RelPath, Entry)>,
    /// The pack that grew to hold their objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Extent>,
    /// None of them was made later than this.
    pub until: Micros,
}

impl ChangeSet {
    /// What is at each of its paths afterwards.
    pub fn entries(&self) -> impl Iterator<Item = (&RelPath, &Entry)> {
        let changed = self.changes.iter();
        let changed = changed.map(|change| (&change.path, &change.after));
        changed.chain(self.renewed.iter().map(|(path, entry)| (path, entry)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub reason: String,
}

/// Only in format 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub head: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RolledBack {
    /// Paths that were edited after the crash, and so were left as they are.
    pub left: Vec<RelPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    /// Objects that are gone for good.
    pub lost: Vec<ObjectId>,
    /// Every pack of the store.
    pub packs: Vec<Extent>,
}

/// The newest turn goes on under another id of the host's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continue {
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clock {
    /// How far the clock has been set back in all, in milliseconds.
    pub offset: i64,
}

/// From here on, the session is in these formats, whatever its header says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    pub log_version: u32,
    pub store_version: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Empty {}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<T, D> {
    #[serde(rename = "type")]
    kind: T,
    seq: EventSeq,
    time: Millis,
    data: D,
    #[serde(skip_serializing_if = "Option::is_none")]
    surface_op: Option<SurfaceOp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_event_seqs: Option<Vec<EventSeq>>,
    #[serde(default, skip_serializing_if = "Not::not")]
    ignorable: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    late: bool,
}

/// Why a line is no event.
#[derive(Debug, thiserror::Error)]
pub enum BadLine {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("an event has the unknown type {0:?}")]
    Unknown(String),
}

/// Defines [`Body`], with its reading and writing, from the table of event types below.
macro_rules! bodies {
    ($($kind:literal => $variant:ident($data:ty),)*) => {
        #[derive(Clone, Debug)]
        pub enum Body {
            Message(Message),
            /// A host's own event. Its data is written, and not read back.
            Ignorable { kind: String, data: Value },
            $($variant($data),)*
        }

        impl Body {
            /// The event's `type`.
            pub fn kind(&self) -> &str {
                match self {
                    Self::Message(Message { kind, .. }) | Self::Ignorable { kind, .. } => kind,
                    $(Self::$variant(_) => $kind,)*
                }
            }
        }

        impl Event {
            pub fn write(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
                match &self.body {
                    Body::Message(message) => {
                        let mut line = self.line(&message.kind, &message.data);
                        line.surface_op = Some(message.op);
                        line.late = message.late;
                        line.source_event_seqs.clone_from(&message.sources);
                        serde_json::to_writer(&mut *out, &line)?;
                    }
                    Body::Ignorable { kind, data } => {
                        let mut line = self.line(kind, data);
                        line.ignorable = true;
                        serde_json::to_writer(&mut *out, &line)?;
                    }
                    $(Body::$variant(data) => {
                        serde_json::to_writer(&mut *out, &self.line($kind, data))?;
                    })*
                }
                out.push(b'\n');
                Ok(())
            }

            pub fn parse(text: &[u8]) -> Result<Self, BadLine> {
                let line: Line<String, &RawValue> = serde_json::from_slice(text)?;
                let data = line.data.get();
                let body = match line.kind.as_str() {
                    $($kind => Body::$variant(serde_json::from_str(data)?),)*
                    kind if MESSAGE_TYPES.contains(&kind) => Body::Message(Message {
                        kind: line.kind,
                        data: what_turnback_reads(data)?,
                        op: line.surface_op.unwrap_or(SurfaceOp::Append),
                        sources: line.source_event_seqs,
                        late: line.late,
                    }),
                    _ if line.ignorable => Body::Ignorable {
                        kind: line.kind,
                        data: Value::Null,
                    },
                    _ => return Err(BadLine::Unknown(line.kind)),
                };
                Ok(Self { seq: line.seq, time: line.time, body })
            }
        }
    };
}

bodies! {
    "surface/rewind" => Rewind(Rewind),
    "surface/restore" => Restore(Restore),
    "turn/end" => TurnEnd(Empty),
    "turn/continue" => Continue(Continue),
    "turn/link" => Link(Link),
    "call/begin" => CallBegin(CallBegin),
    "call/rewritten" => Rewritten(Rewritten),
    "call/end" => CallEnd(CallEnd),
    "call/jobs-end" => JobsEnd(JobsEnd),
    "workspace/baseline" => Baseline(Baseline),
    "workspace/change" => Observed(ChangeSet),
    "workspace/write" => Written(ChangeSet),
    "workspace/unrecorded" => Unrecorded(Unrecorded),
    "workspace/scope" => Scope(Scope),
    "workspace/git" => Git(GitSeen),
    "workspace/protect" => Protect(Option<Protection>),
    "workspace/beyond" => Outside(Outside),
    "workspace/kept" => Kept(Kept),
    "workspace/intent" => Intent(Intent),
    "workspace/applied" => Applied(Applied),
    "workspace/head" => Head(Head),
    "workspace/failed" => Failed(Explanation),
    "workspace/disabled" => Disabled(Explanation),
    "workspace/rollback" => RolledBack(RolledBack),
    "turnback/clock" => Clock(Clock),
    "turnback/warning" => Warning(Notice),
    "turnback/repair" => Repair(Repair),
    "turnback/upgrade" => Upgrade(Upgrade),
    "turnback/expire" => Expired(Expired),
    "turnback/finish" => Finish(Empty),
}

impl Event {
    fn line<'a, D>(&self, kind: &'a str, data: D) -> Line<&'a str, D> {
        Line {
            kind,
            seq: self.seq,
            time: self.time,
            data,
            surface_op: None,
            source_event_seqs: None,
            ignorable: false,
            late: false,
        }
    }

    /// Gives some of its changes the claim that a later event has revised.
    pub fn revise(&mut self, revision: &Revision) {
        let changes = match &mut self.body {
            Body::Git(seen) => return seen.set_claim(&revision.claim),
            Body::Observed(logged) => &mut logged.changes,
            Body::Outside(logged) => &mut logged.changes,
            _ => return,
        };
        for change in changes
            .get_mut(revision.changes.clone())
            .unwrap_or_default()
        {
            change.set_claim(revision.claim.clone());
        }
    }

    /// Whether its changes came at or after the event `seq`. What an undo or a redo wrote is logged
    /// just ahead of it, and counts as part of it.
    pub fn counts_from(&self, seq: EventSeq) -> bool {
        let is_just_ahead = self.seq.next() == seq && matches!(self.body, Body::Written(_));
        self.seq >= seq
            || (is_just_ahead && self.changes().iter().all(|change| change.turn.is_none()))
    }

    /// What was observed or written.
    pub fn changes(&self) -> &[Change] {
        match &self.body {
            Body::Observed(data) | Body::Written(data) => &data.changes,
            _ => &[],
        }
    }
}
