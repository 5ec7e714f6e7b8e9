//! Why a change should not be taken back unasked: its logged verdict, or what has come to light
//! since.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::log::event::CallBegin;
use crate::model::{
    Activity, Caveat, Change, Doubt, EventSeq, Micros, PathNoteKind, Reason, RelPath, TurnSeq,
    Verdict,
};

/// If a call never ends, a change made later than this into it may well be the person's.
pub const ABANDONED_AFTER: Duration = Duration::from_mins(1);

pub type Period = RangeInclusive<Micros>;

/// A logged change, with what later events say about it.
pub struct TimedChange {
    pub change: Change,
    /// The event that holds it.
    pub seq: EventSeq,
    /// It was made at some point in this period.
    pub period: Period,
    /// Its call had to be closed by turnback.
    pub call_never_ended: bool,
    /// Its call's tool ran in an agent's process, and may have been refused or stopped unseen.
    pub call_had_agent: bool,
    /// A turn that stays, and that had a call running at the same time.
    pub overlapping_turn: Option<TurnSeq>,
}

impl TimedChange {
    /// Whether the only evidence for its call is that the call was open at the time.
    pub fn is_undeclared(&self) -> bool {
        self.change.call.is_some() && !self.change.declared
    }

    /// Whether its call had probably stopped running by then.
    pub fn is_too_late(&self) -> bool {
        self.change.late && self.call_never_ended && !self.tool_was_writing()
    }

    fn tool_was_writing(&self) -> bool {
        matches!(
            self.change.activity,
            Some(Activity::Writing | Activity::WritingThisFile)
        )
    }

    /// Whether nothing shows that its call was running, or had ever run.
    fn may_not_have_run(&self) -> bool {
        let Change {
            before,
            after,
            named,
            ..
        } = &self.change;
        let concerns_file = before.is_file_or_link() || after.is_file_or_link();
        let is_shown = self.tool_was_writing() || (*named && after.is_absent());
        self.call_never_ended && self.call_had_agent && concerns_file && !is_shown
    }
}

/// What the calls of another session may have changed, and when.
pub struct OtherSession {
    pub id: String,
    pub root: PathBuf,
    /// The changes that its calls have logged, by their paths below its root.
    pub logged: HashMap<RelPath, Vec<Period>>,
    /// Its open calls, which have logged nothing yet.
    pub open_calls: Vec<(CallBegin, Period)>,
}

impl OtherSession {
    fn may_have_changed(&self, absolute: &Path, period: &Period) -> bool {
        let Some(path) = RelPath::within(&self.root, absolute) else {
            return false;
        };
        let overlaps =
            |theirs: &Period| theirs.start() <= period.end() && period.start() <= theirs.end();
        let has_logged_it = self
            .logged
            .get(&path)
            .is_some_and(|periods| periods.iter().any(overlaps));
        has_logged_it
            || self
                .open_calls
                .iter()
                .any(|(call, open)| call.may_change(&path) && overlaps(open))
    }
}

/// Why a change in the workspace at `root` should not be taken back unasked, if there is a reason.
pub fn doubt_about(timed: &TimedChange, root: &Path, others: &[OtherSession]) -> Option<Reason> {
    if timed.change.caveat == Some(Caveat::OverRecorded) {
        let text = "what was put here may be the only copy of something that was not recorded";
        return Some(Reason::new(PathNoteKind::OnlyCopy, text));
    }
    let text = why_not_the_agents(timed, root, others)?;
    Some(Reason::new(PathNoteKind::Doubt, text))
}

fn why_not_the_agents(timed: &TimedChange, root: &Path, others: &[OtherSession]) -> Option<String> {
    if timed.change.caveat == Some(Caveat::EndFailed) {
        return Some("the capture after the call failed, so this may hold later edits".into());
    }
    let logged = timed.change.verdict.and_then(Verdict::doubt);
    if let Some(doubt) = logged.or(timed.may_not_have_run().then_some(Doubt::Interrupted)) {
        return Some(doubt.reason().text.into());
    }
    if let Some(turn) = timed
        .overlapping_turn
        .filter(|_| timed.is_undeclared() && !timed.change.named)
    {
        return Some(format!(
            "a call of turn {turn} was running at the same time, and may have changed it"
        ));
    }
    if timed.is_too_late() {
        return Some("it changed more than a minute into a call that never ended".into());
    }
    if others.is_empty() || !timed.is_undeclared() {
        return None;
    }
    let absolute = timed.change.path.under(root);
    let other = others
        .iter()
        .find(|other| other.may_have_changed(&absolute, &timed.period))?;
    Some(format!(
        "session {:?} was working at the same time, and may have changed it",
        other.id
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CallSeq;
    use crate::model::samples::{file, path};

    fn change_of_a() -> TimedChange {
        let change = Change {
            call: Some(CallSeq(2)),
            ..Change::new(path("a"), file("old"), file("new"))
        };
        TimedChange {
            change,
            seq: EventSeq(3),
            period: Micros(10)..=Micros(20),
            call_never_ended: false,
            call_had_agent: false,
            overlapping_turn: None,
        }
    }

    fn other(root: &str, changed: &str, from: i64) -> OtherSession {
        let logged = HashMap::from([(path(changed), vec![Micros(from)..=Micros(from + 5)])]);
        OtherSession {
            id: "other".into(),
            root: root.into(),
            logged,
            open_calls: Vec::new(),
        }
    }

    fn is_in_doubt(timed: &TimedChange, others: &[OtherSession]) -> bool {
        doubt_about(timed, Path::new("/work/project"), others).is_some()
    }

    #[test]
    fn a_late_change_is_in_doubt_only_if_its_call_never_ended() {
        let mut timed = change_of_a();
        timed.change.late = true;
        assert!(!is_in_doubt(&timed, &[]));
        timed.call_never_ended = true;
        assert!(is_in_doubt(&timed, &[]));
    }

    #[test]
    fn another_session_counts_if_it_changed_the_same_file_at_the_same_time() {
        let timed = change_of_a();
        assert!(is_in_doubt(&timed, &[other("/work/project", "a", 18)]));
        assert!(is_in_doubt(&timed, &[other("/work", "project/a", 18)]));
        assert!(!is_in_doubt(&timed, &[other("/work", "a", 18)]));
        assert!(!is_in_doubt(&timed, &[other("/work/project", "a", 21)]));
    }

    #[test]
    fn a_declared_path_is_not_in_doubt() {
        let mut timed = change_of_a();
        timed.change.declared = true;
        assert!(!is_in_doubt(&timed, &[other("/work/project", "a", 18)]));
    }
}
