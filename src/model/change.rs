//! A path going from one state to another: as a scan sees it, as the log keeps it, and as a plan
//! means to write it.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, SkipReason};
use super::notice::{PathNoteKind, Reason};
use super::object::Content;
use super::path::RelPath;
use super::seq::{CallSeq, TurnSeq};
use super::stat::Stat;
use super::time::{Micros, Nanos};
use super::verdict::{Activity, Claim, Verdict};

/// A difference that a scan found, with the evidence of when and how it came about. `before` and
/// `after` are equal if only the inode is new.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub path: RelPath,
    pub before: Entry,
    pub after: Entry,
    /// The stat of what is there now.
    pub stat: Option<Stat>,
    /// The entry's ctime. If it is gone, when its file event came, or else its folder's ctime.
    pub changed_at: Nanos,
    /// That time is its folder's, which any later change in the folder has moved on.
    pub dated_by_folder: bool,
    /// A watcher was running, and raised no event for it.
    pub was_silent: bool,
    /// Only the wider scope takes in what is there now.
    pub is_wider: bool,
    pub activity: Option<Activity>,
    pub early: Option<EarlyChange>,
}

/// Marks a change that was made before a call was logged, while its tool may have been running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EarlyChange {
    pub call: CallSeq,
    /// It came right after the host had described the call.
    pub is_prompt: bool,
}

impl Sighting {
    /// A difference with no more evidence than its time and the stat of what is there now.
    pub fn new(
        path: RelPath,
        before: Entry,
        after: Entry,
        stat: Option<Stat>,
        changed_at: Nanos,
    ) -> Self {
        Self {
            path,
            before,
            after,
            dated_by_folder: stat.is_none(),
            stat,
            changed_at,
            was_silent: false,
            is_wider: false,
            activity: None,
            early: None,
        }
    }
}

/// A change in the log, and whose it was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a field in the log")]
pub struct Change {
    pub path: RelPath,
    pub before: Entry,
    pub after: Entry,
    /// `None` for the person's changes, and for what an undo or a redo wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnSeq>,
    /// The call that is taken to have made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallSeq>,
    /// That call declared this path.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub declared: bool,
    /// That call's command, a script of it or its output names this path as written.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub named: bool,
    /// Only the wider scope takes in what is there afterwards.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub wider: bool,
    /// The other calls that may have made it, the likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<(TurnSeq, CallSeq)>,
    /// When it was made, at the latest. Only a change that a call may have made has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Micros>,
    /// That time is its folder's, so the change may be much older.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub dated_by_folder: bool,
    #[serde(rename = "sign", default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub early: Option<EarlyChange>,
    /// Set if some call may have made it. Undo leaves a change that has no turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// It happened so long into the call that it is in doubt if the call never ends.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub late: bool,
    /// When what is there afterwards was made, if that was before the call and it comes from no
    /// recorded path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub born: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

/// Why a change cannot simply be reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Caveat {
    /// What is here afterwards may be all that is left of something unrecorded. This is worked out
    /// when it is needed. Only format 1 has it in the log.
    OnlyCopy,
    /// The same, where it has replaced something recorded.
    #[serde(skip)]
    OverRecorded,
    /// It is new, and only the wider scope takes it in.
    #[serde(skip)]
    NewInWiderScope,
    /// The capture before the call failed, so `before` may be older than the call.
    BeginFailed,
    /// The capture after the call failed, so `after` may be newer than the call.
    EndFailed,
}

impl Change {
    /// A change that belongs to no turn.
    pub fn new(path: RelPath, before: Entry, after: Entry) -> Self {
        Self {
            path,
            before,
            after,
            ..Self::default()
        }
    }

    /// A change that belongs to no turn yet, with the evidence of its sighting.
    pub fn sighted(sighting: Sighting) -> Self {
        Self {
            wider: sighting.is_wider,
            at: Some(sighting.changed_at.at_the_latest().micros()),
            dated_by_folder: sighting.dated_by_folder,
            activity: sighting.activity,
            early: sighting.early,
            ..Self::new(sighting.path, sighting.before, sighting.after)
        }
    }

    /// Whether `call` is among those that may have made it.
    pub fn may_be_of(&self, call: CallSeq) -> bool {
        self.call == Some(call) || self.also.iter().any(|(_, other)| *other == call)
    }

    pub fn claim(&self) -> Claim {
        Claim {
            verdict: self.verdict.unwrap_or(Verdict::Agent),
            call: self.turn.zip(self.call),
            also: self.also.clone(),
            declared: self.declared,
            named: self.named,
        }
    }

    pub fn set_claim(&mut self, claim: Claim) {
        self.verdict = Some(claim.verdict);
        (self.turn, self.call) = claim.call.unzip();
        self.also = claim.also;
        self.declared = claim.declared;
        self.named = claim.named;
    }

    /// Whether undo goes back no further than to just after this change.
    pub fn is_barrier(&self) -> bool {
        matches!(
            self.caveat,
            Some(Caveat::OnlyCopy | Caveat::NewInWiderScope | Caveat::BeginFailed)
        )
    }

    /// Whether it turns a recorded file into one that cannot be stored, and so not be overwritten.
    pub fn outgrows_the_store(&self) -> bool {
        self.before.is_file() && self.after.why_skipped() == Some(SkipReason::TooLarge)
    }

    /// Why undo cannot take this change back, if it cannot.
    pub fn why_unprotected(&self) -> Option<Reason> {
        match self.caveat {
            Some(Caveat::OnlyCopy) => Some(Reason::only_copy()),
            Some(Caveat::NewInWiderScope) => Some(Reason::new(
                PathNoteKind::Ignored,
                "it is new, and ignored or large, so undo leaves it",
            )),
            Some(Caveat::BeginFailed) => Some(Reason::new(
                PathNoteKind::CaptureFailed,
                "the capture before the call failed",
            )),
            Some(Caveat::EndFailed | Caveat::OverRecorded) | None => {
                let why = self.before.why_skipped().or(self.after.why_skipped())?;
                Some(why.reason())
            }
        }
    }
}

/// One path that a plan writes. In a journal, neither entry is ever [`Entry::Skipped`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub path: RelPath,
    pub old: Entry,
    pub new: Entry,
}

impl Step {
    /// Whether turnback may take this step. Of the root, only the mode and owner may change.
    pub fn is_allowed(&self, folds_names: bool) -> bool {
        if self.old.is_skipped() || self.new.is_skipped() {
            false
        } else if self.path.is_root() {
            self.keeps_folder()
        } else {
            self.path.is_writable(folds_names)
        }
    }

    /// Whether it returns a file to a version that the same inode held under several names. Only a
    /// write in place gives that version back to them all.
    pub fn concerns_aliases(&self) -> bool {
        let is_same_inode =
            self.old.identity().is_some() && self.old.identity() == self.new.identity();
        self.old.is_file() && is_same_inode && self.new.aliases() > 0
    }

    /// Whether a folder is there both before and after.
    pub fn keeps_folder(&self) -> bool {
        self.old.is_folder() && self.new.is_folder()
    }
}

/// A file, link or folder that is renamed, with all that is in it. It is parked at `via` while the
/// steps are taken. If `from` or `to` lies in another such folder, it starts with that one's `via`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rename {
    pub from: RelPath,
    pub via: RelPath,
    pub to: RelPath,
    /// As [`Entry::identity`] gives it.
    pub identity: u64,
}

impl Rename {
    /// Whether turnback may make this rename.
    pub fn is_allowed(&self, folds_names: bool) -> bool {
        let paths = [&self.from, &self.via, &self.to];
        paths.iter().all(|path| path.is_writable(folds_names))
    }
}

/// Steps in a folder whose contents the known tree does not cover, such as git's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Area {
    /// The folder: relative to the root, or else absolute.
    pub base: String,
    /// The lock files to hold while the steps are taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<RelPath>,
    /// Sorted by path.
    pub steps: Vec<Step>,
    /// Its folder is only there once the steps in the known tree are taken.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub late: bool,
    /// The new files that another step's file in the same folder lists, as git's `tables.list` does.
    /// Each must be there whenever it is listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<RelPath>,
}

impl Area {
    /// The versions that it replaces and writes.
    pub fn contents(&self) -> impl Iterator<Item = Content> {
        let sides = self.steps.iter().flat_map(|step| [&step.old, &step.new]);
        sides.filter_map(Entry::content)
    }
}
