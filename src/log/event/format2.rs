//! The verdicts that a log of format 1 or 2 holds.
//!
//! Those formats give each change to a call with some evidence, and log no verdict. These are the
//! rules by which their releases read that evidence. They must not change with today's.

use std::collections::BTreeMap;
use std::time::Duration;

use super::table::{Body, Event};
use crate::model::{Activity, CallSeq, Change, Doubt, Micros, Verdict};

/// The start of a tool was worked out from when its end was reported, which may be this late.
const GRACE: Duration = Duration::from_secs(2);

/// When the tools started that had to wait. A refused one has [`Micros::MAX`].
pub type LateStarts = BTreeMap<CallSeq, Micros>;

/// Gives a verdict to each change of a call that was logged without one.
pub fn add_verdicts(event: &mut Event, starts: &LateStarts) {
    match &mut event.body {
        Body::Git(seen) if seen.since.is_none() => {
            let start = seen.call.and_then(|call| starts.get(&call));
            if start.is_some_and(|start| start.nanos().since(seen.at.nanos()) > GRACE) {
                (seen.turn, seen.call) = (None, None);
            }
        }
        Body::Observed(logged) => {
            for change in &mut logged.changes {
                if change.call.is_some() && change.verdict.is_none() {
                    let verdict = verdict_on(change, starts);
                    change.verdict = Some(verdict);
                    if verdict == Verdict::Person {
                        (change.turn, change.call) = (None, None);
                    }
                }
            }
        }
        _ => {}
    }
}

/// The verdict on a call's change. One from before the tool had started goes to another call, if
/// there is one.
fn verdict_on(change: &mut Change, starts: &LateStarts) -> Verdict {
    let by_activity = match change.activity {
        Some(Activity::Idle) => Verdict::Doubt(Doubt::Idle),
        Some(Activity::DuringBuild) => Verdict::Doubt(Doubt::DuringBuild),
        _ => Verdict::Agent,
    };
    let (Some(call), Some(at)) = (change.call, change.at) else {
        return by_activity;
    };
    let had_started = |call: &CallSeq| starts.get(call).is_none_or(|&start| start <= at);
    change.also.retain(|(_, other)| had_started(other));
    let Some(&start) = starts.get(&call).filter(|_| !had_started(&call)) else {
        return by_activity;
    };
    if !change.also.is_empty() {
        let (turn, other) = change.also.remove(0);
        (change.turn, change.call) = (Some(turn), Some(other));
        (change.declared, change.named) = (false, false);
        return by_activity;
    }
    let is_close = start.nanos().since(at.nanos()) <= GRACE;
    let is_expected = (change.declared || change.named) && change.activity != Some(Activity::Idle);
    let was_writing = change.activity == Some(Activity::Writing);
    let looks_like_its_work = was_writing || is_expected;
    if looks_like_its_work && start == Micros::MAX {
        Verdict::Doubt(Doubt::Refused)
    } else if looks_like_its_work && is_close {
        by_activity
    } else if was_writing || (change.after.is_absent() && is_close) {
        Verdict::Doubt(Doubt::Early)
    } else {
        Verdict::Person
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TurnSeq;
    use crate::model::samples::file;

    const SECOND: i64 = 1_000_000;

    #[test]
    fn a_change_at_ten_seconds_keeps_the_verdict_of_its_release() {
        use Activity::{DuringBuild, Idle, Writing};
        use Verdict::{Agent, Person};
        let doubt = Verdict::Doubt;
        // When the tool started, the activity, and whether another call was open.
        for (start, activity, has_other, wanted) in [
            (9 * SECOND, None, false, Agent),
            (9 * SECOND, Some(Idle), false, doubt(Doubt::Idle)),
            (
                9 * SECOND,
                Some(DuringBuild),
                false,
                doubt(Doubt::DuringBuild),
            ),
            (11 * SECOND, None, false, Person),
            (11 * SECOND, None, true, Agent),
            (11 * SECOND, Some(Writing), false, Agent),
            (20 * SECOND, Some(Writing), false, doubt(Doubt::Early)),
            (i64::MAX, Some(Writing), false, doubt(Doubt::Refused)),
        ] {
            let mut change = Change {
                call: Some(CallSeq(1)),
                after: file("new"),
                at: Some(Micros(10 * SECOND)),
                activity,
                also: Vec::from_iter(has_other.then_some((TurnSeq(0), CallSeq(2)))),
                ..Change::default()
            };
            let starts = LateStarts::from([(CallSeq(1), Micros(start))]);
            assert_eq!(
                verdict_on(&mut change, &starts),
                wanted,
                "{start} {activity:?}"
            );
            assert_eq!(change.call, Some(CallSeq(if has_other { 2 } else { 1 })));
        }
    }
}
