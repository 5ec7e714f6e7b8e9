//! The events that the state keeps track of, each with its place in the log.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::log::event::{CallBegin, ToolRun};
use crate::model::{CallSeq, EventSeq, GitChoice, Joint, Millis, ObjectId, Offset, TurnSeq};

/// Where to find an event: its number, and a frame at or before the one that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub seq: EventSeq,
    pub frame: Offset,
}

impl Place {
    pub const START: Self = Self {
        seq: EventSeq(0),
        frame: Offset::START,
    };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// Where its user message is.
    pub place: Place,
    pub time: Millis,
    /// That time with the clock's offset, which orders it among the workspace's sessions.
    pub order: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The previous prompt, if turnback has written files between the two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes_since: Option<Place>,
    /// When the previous prompt came.
    pub previous_prompt: Option<Millis>,
    /// The host's id for that message.
    pub id: Option<String>,
    /// What git had checked out when it began. Only format 1 tells that here.
    pub head: Option<String>,
    /// What the undos since the previous prompt have left of the agent's work, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stayed: Vec<String>,
    /// The workspaces in which those undos and any redos were done, if there were several.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub written_in: BTreeSet<String>,
    pub undone: bool,
    pub compacted: bool,
}

impl Turn {
    pub fn seq(&self) -> TurnSeq {
        self.place.seq.as_turn()
    }
}

/// An undo that can still be redone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveRewind {
    pub place: Place,
    /// The events that list what the undo wrote, and what was written to complete it.
    pub written: Vec<Place>,
    /// The same for what it wrote outside the known tree.
    pub applied: Vec<Place>,
    /// What was chosen about git.
    pub git: Option<GitChoice>,
    /// Set if it spans several workspaces.
    pub joint: Option<Joint>,
    pub hidden_messages: Vec<Place>,
    pub turns: Vec<TurnSeq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub place: Place,
    /// Without its arguments, which may be long.
    pub begin: CallBegin,
    /// Stands for its command, so that its end can tell whether another one has run.
    pub command_hash: Option<ObjectId>,
    /// Some change that it may have made is logged already, so its end may revise a verdict.
    pub has_changes: bool,
    /// Set once it has ended.
    pub run: Option<ToolRun>,
}

impl OpenCall {
    /// How messages name it: by its number in the log, and its tool.
    pub fn title(&self) -> String {
        let tool = self.begin.tool.as_ref().unwrap_or(&self.begin.id);
        format!("call {} ({tool})", self.seq())
    }

    /// `arguments` are as the log has them.
    pub fn hash_of_command(arguments: &Value) -> Option<ObjectId> {
        Some(ObjectId::of(arguments["command"].as_str()?.as_bytes()))
    }

    pub fn seq(&self) -> CallSeq {
        self.place.seq.as_call()
    }
}
