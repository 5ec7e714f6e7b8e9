//! Whose a change is, and the evidence for that, as the log keeps them.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::notice::{PathNoteKind, Reason};
use super::seq::{CallSeq, TurnSeq};

/// Whose a change is. Undo takes back the agent's, leaves the person's, and asks about the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Person,
    Doubt(Doubt),
    Agent,
}

impl Verdict {
    /// Orders the verdicts from the person's to the agent's.
    pub fn strength(self) -> u8 {
        match self {
            Self::Person => 0,
            Self::Doubt(_) => 1,
            Self::Agent => 2,
        }
    }

    pub fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Doubt(doubt) => Some(doubt),
            Self::Person | Self::Agent => None,
        }
    }
}

/// Why a change may be either the agent's or the person's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Doubt {
    NoEvidence,
    Idle,
    Refused,
    Early,
    Interrupted,
    LateEvent,
    /// Only format 2 gives this.
    DuringBuild,
}

impl Doubt {
    /// The conflict that undo reports for it.
    pub fn reason(self) -> Reason {
        let why = match self {
            Self::NoEvidence => {
                "it changed while a command, a job or a hook may have run, and nothing shows who did that"
            }
            Self::Idle => {
                "the agent's own processes were idle, but a server or container that it uses may have made the change"
            }
            Self::Refused => "it changed during a call that seems to have been refused",
            Self::Early => {
                "it changed just as the tool would change it, but before that seems to have started"
            }
            Self::Interrupted => "it changed during a call that was interrupted or refused",
            Self::LateEvent => "it changed just after a command, which may have written it too",
            Self::DuringBuild => {
                "it changed during tests or a build, which seldom write such a file"
            }
        };
        Reason::new(PathNoteKind::Doubt, format!("it may be yours: {why}"))
    }
}

/// What the agent's processes were doing when a file was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Activity {
    /// They wrote nothing that could be this file.
    #[serde(rename = "noToolWrote")]
    Idle,
    /// They wrote to some file, which may be another one.
    #[serde(rename = "toolWrote")]
    Writing,
    /// They wrote, and had this very file open for writing.
    WritingThisFile,
    /// Only tests or a build were running. Only format 2 gives this.
    DuringBuild,
}

/// The call that a change is given to, and on what grounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub verdict: Verdict,
    /// `None` for the person's change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<(TurnSeq, CallSeq)>,
    /// The other calls that may have made it, the likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<(TurnSeq, CallSeq)>,
    /// The call declared this path.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub declared: bool,
    /// The call's command, a script of it or its output names this path as written.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub named: bool,
}

impl Claim {
    /// Every call that may have made the change, the likeliest first.
    pub fn calls(&self) -> impl Iterator<Item = (TurnSeq, CallSeq)> {
        self.call.into_iter().chain(self.also.iter().copied())
    }
}
