//! What has happened in git since the selected work began, by whomever.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::calls::{CallRun, CallRuns, LoggedEnd};
use crate::attribution::{CallFacts, ChangeFacts, CommandKind, Expected, Run, judge};
use crate::git::{self, Histories};
use crate::history::selection::Selection;
use crate::log::event::{CallStatus, GitSeen};
use crate::model::{EventSeq, GitChange, Millis, Nanos, RelPath, TurnSeq, Verdict};
use crate::protocol::rewind::GitWork;

/// Files are stamped by a clock that lags this much at most.
const CLOCK_LAG: Duration = Duration::from_millis(10);
/// An undo is taken to have written its files within this time before its event.
const WRITING_TIME: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct GitChanges {
    /// Oldest first.
    events: Vec<GitEvent>,
    /// When the selected work began.
    since: Nanos,
    /// When turnback was writing.
    writing: Vec<RangeInclusive<Nanos>>,
    /// When turnback last began to write in git or outside the workspace.
    last_intent: Nanos,
}

/// Changes to one repository.
struct GitEvent {
    /// The top of its worktree.
    top: RelPath,
    changes: Vec<GitChange>,
    /// The identity of the repository that was here, if it is gone.
    removed: Option<u64>,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The selected work.
    Selected { in_doubt: bool },
    /// The person, or work that is not selected.
    Others,
    /// An undo, a redo, or a revert that is not selected. The next look at git finds these changes
    /// too, as the person's.
    Turnback,
}

/// The end of the millisecond in which an event was logged.
fn logged_by(time: Millis) -> Nanos {
    time.plus(1).nanos()
}

/// The time in which a change in a linked worktree counts as this call's. Nothing is recorded there,
/// so the change's time is all that is known of it.
fn agents_period(CallRun { begin, ending, .. }: &CallRun) -> Option<RangeInclusive<Nanos>> {
    // An edit of a file in the worktree declares no path in the workspace.
    if begin.is_read_only() && !begin.is_edit() {
        return None;
    }
    let run = match ending {
        Some(ending) if ending.status == CallStatus::Refused => Run::ProbablyRefused,
        Some(LoggedEnd { run: Some(run), .. }) => Run::Finished(*run),
        _ => Run::Unfinished,
    };
    let call = CallFacts {
        run,
        command: CommandKind::of(begin, run),
        is_otherwise_quiet: false,
    };
    let change = ChangeFacts {
        at: run.started().unwrap_or(begin.file_clock.nanos()),
        expected: begin.runs_git.then_some(Expected::Output),
        ..ChangeFacts::default()
    };
    let ended = ending
        .as_ref()
        .map_or(Nanos(i64::MAX), |ending| logged_by(ending.time));
    (judge(&call, &change) == Verdict::Agent).then_some(change.at..=ended)
}

impl GitChanges {
    pub(super) fn since(began: Millis) -> Self {
        Self {
            since: began.nanos(),
            ..Self::default()
        }
    }

    /// Adds changes that were found in a repository, and says whose they are.
    pub(super) fn add_seen(&mut self, seq: EventSeq, seen: GitSeen, selection: &Selection) {
        if seq < selection.after() {
            return;
        }
        // A repository's history goes by the top that it has now.
        if let Some(former) = &seen.moved_from {
            for event in self.events.iter_mut().filter(|event| event.top == *former) {
                event.top.clone_from(&seen.repository);
            }
        }
        let origin = if selection.has_work(seq, seen.turn, seen.call) {
            Origin::Selected {
                in_doubt: seen.in_doubt,
            }
        } else {
            Origin::Others
        };
        self.events.push(GitEvent {
            top: seen.repository,
            changes: seen.changes,
            removed: seen.removed,
            origin,
        });
    }

    pub(super) fn add_intent(&mut self, time: Millis) {
        self.last_intent = time.nanos() - CLOCK_LAG;
    }

    /// Adds what turnback wrote in each repository. `turn` is set for a revert.
    pub(super) fn add_written(
        &mut self,
        seq: EventSeq,
        time: Millis,
        turn: Option<TurnSeq>,
        by_repository: Vec<(RelPath, Vec<GitChange>)>,
        selection: &Selection,
    ) {
        if seq < selection.after() {
            return;
        }
        self.writing.push(self.last_intent..=logged_by(time));
        let origin = if selection.has_work(seq, turn, None) {
            Origin::Selected { in_doubt: false }
        } else {
            Origin::Turnback
        };
        for (top, changes) in by_repository {
            self.events.push(GitEvent {
                top,
                changes,
                removed: None,
                origin,
            });
        }
    }

    /// Notes that turnback wrote files, some of which may lie in a linked worktree.
    pub(super) fn add_file_writing(&mut self, seq: EventSeq, time: Millis, selection: &Selection) {
        if seq >= selection.after() {
            let end = logged_by(time);
            self.writing.push(end - WRITING_TIME..=end);
        }
    }

    /// All that is needed to take the selected changes back.
    pub fn into_histories(self, calls: &CallRuns, selection: &Selection) -> Histories {
        let mut histories = Histories {
            since: self.since,
            busy: self.writing,
            ..Histories::default()
        };
        for (call, run) in calls.iter() {
            if call.0 >= selection.after().0 && selection.has_turn(run.begin.turn) {
                histories.busy.extend(agents_period(run));
                let saved = run.begin.saved.iter().flat_map(|saved| &saved.targets);
                histories.saved_targets.extend(saved.cloned());
            }
        }
        for event in self.events {
            let history = histories.by_repository.entry(event.top);
            match event.origin {
                Origin::Selected { in_doubt } => {
                    let history = history.or_default();
                    history.add_chosen(event.changes, event.removed);
                    history.in_doubt |= in_doubt;
                }
                Origin::Others => history.or_default().add_others(event.changes),
                Origin::Turnback => {
                    history.and_modify(|history| history.add_undo_or_redo(event.changes));
                }
            }
        }
        for history in histories.by_repository.values_mut() {
            history.chosen = git::without_other_worktrees(std::mem::take(&mut history.chosen));
        }
        histories
    }

    /// The folders of the worktrees that the selected work has added, and not removed again.
    pub(super) fn added_worktrees(&self) -> Vec<PathBuf> {
        let is_selected = |event: &&GitEvent| matches!(event.origin, Origin::Selected { .. });
        let events = self.events.iter().filter(is_selected);
        git::added_worktrees(events.flat_map(|event| &event.changes))
    }

    /// The selected work in words, for each repository in which it has done anything.
    pub fn into_summary(self) -> Vec<GitWork> {
        let mut by_repository: BTreeMap<RelPath, Vec<GitChange>> = BTreeMap::new();
        for event in self.events {
            if matches!(event.origin, Origin::Selected { .. }) {
                let changes = by_repository.entry(event.top).or_default();
                changes.extend(event.changes);
                changes.extend(event.removed.map(|_| GitChange::of_repository(false)));
            }
        }
        let sum_up = |(top, changes)| {
            let changes = git::without_other_worktrees(changes);
            git::summary(&top, &git::actions(&git::net_changes(&changes)))
        };
        by_repository.into_iter().filter_map(sum_up).collect()
    }
}
