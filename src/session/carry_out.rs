//! What undo, redo, revert and restore share: settle the open calls, plan, stop the jobs, write, commit.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use serde_json::json;

use super::engine::Engine;
use super::{Session, jobs};
use crate::api::record::Job;
use crate::api::rewind::{Choices, FileChange, Outcome, OutcomeStatus, PathNote, TurnRef};
use crate::disk::RelPath;
use crate::entry::{Change, Entry};
use crate::error::{Error, ErrorKind, Result};
use crate::home::Holder;
use crate::log::Place;
use crate::log::event::{Body, Changes, JobRecord, Message, Restore, Rewind, SurfaceOp, USER_MESSAGE};
use crate::rewind::journal::Journal;
use crate::rewind::{self, OnConflict, Plan, Reversal};
use crate::store::Id;
use crate::workspace::{Reach, Tree};

/// How many paths a revert's message names.
const NAMED: usize = 20;

/// The event that makes an operation count.
pub enum Commit {
    Rewind(Rewind),
    Restore(u64),
    /// A new turn, whose message starts with these words.
    Turn(String),
}

pub struct Operation {
    pub commit: Commit,
    pub turns: Vec<u64>,
    pub reversals: Vec<Reversal>,
    pub jobs: Vec<JobRecord>,
    pub warnings: Vec<String>,
}

pub fn stale() -> Error {
    Error::new(
        ErrorKind::Stale,
        "the session or the files have changed since the preview, so nothing was done; preview again",
    )
}

impl Session {
    /// Runs one of the four operations. `work` returns `None` if there is nothing to do.
    pub(super) fn operate(
        &self,
        choices: &Choices,
        work: impl FnOnce(&mut Engine) -> Result<Option<Operation>>,
    ) -> Result<Outcome> {
        let outcome = self.with_existing(|engine| {
            let outcome = match work(engine)? {
                Some(operation) => engine.carry_out(operation, choices)?,
                None if choices.plan.is_some() => return Err(stale()),
                None => Outcome { warnings: engine.warnings(), ..Outcome::default() },
            };
            engine.log.flush_own().map(|()| outcome)
        })?;
        let unknown = || format!("session {:?} has recorded nothing in {}", self.id(), self.root().display());
        Ok(Outcome {
            session: self.id().into(),
            ..outcome.unwrap_or_else(|| Outcome { warnings: vec![unknown()], ..Outcome::default() })
        })
    }
}

impl Engine<'_> {
    /// Records what the open calls have changed, and closes them, except in a dry run. Returns the calls
    /// that count as closed. A call that outlives its turn stays open unless that turn is `from_turn` or later.
    pub fn settle_calls(&mut self, choices: &Choices, from_turn: Option<u64>) -> Result<Vec<u64>> {
        let history = self.history();
        if let Some(call) =
            history.open.iter().find(|call| !choices.force && !choices.dry_run && self.is_held_elsewhere(call))
        {
            let (id, pid) = (&call.begin.id, Holder::pid(call.begin.holder.as_deref().unwrap_or_default()));
            return Err(Error::new(
                ErrorKind::Busy,
                format!("process {pid} is busy with call {id:?}; wait for it, stop it, or use --force"),
            ));
        }
        let closing = history
            .open
            .iter()
            .filter(|call| !self.outlives_turn(call) || from_turn.is_some_and(|turn| call.begin.turn >= turn));
        let closing = Vec::from_iter(closing.map(|call| call.place.0));
        if !history.open.is_empty() || !history.unsettled.is_empty() {
            self.observe(Reach::Changed, &BTreeSet::new(), None)?;
        }
        if !choices.dry_run {
            self.abandon(&closing, false)?;
        }
        Ok(closing)
    }

    fn carry_out(&mut self, operation: Operation, choices: &Choices) -> Result<Outcome> {
        let mut keep = self.context.all_inside(&choices.keep)?;
        let is_changed = |kept: &RelPath| operation.reversals.iter().any(|reversal| kept.covers(&reversal.change.path));
        for kept in keep.iter_mut().filter(|kept| !is_changed(kept)) {
            *kept = self.context.through_links(kept).unwrap_or_else(|| kept.clone());
        }
        let is_known = |kept: &&RelPath| {
            is_changed(kept)
                || self.context.disk().stat(&kept.under(&self.context.root)).is_ok_and(|stat| stat.is_some())
        };
        if let Some(typo) = keep.iter().find(|kept| !is_known(kept)) {
            return Err(Error::invalid(format!("there is no {typo} to keep, so nothing was done; check the path")));
        }
        keep.extend(choices.keep_files.then(RelPath::default));

        let (mut plan, mut token) = self.plan(&operation, choices, &keep)?;
        let records = if choices.keep_jobs { &[][..] } else { &operation.jobs };
        let (jobs, mut warnings) = (jobs::running(records), [self.warnings(), operation.warnings.clone()].concat());
        let goes_ahead = |plan: &Plan| !choices.dry_run && !plan.is_blocked(choices.on_conflict);
        if goes_ahead(&plan) && jobs.iter().any(|job| matches!(job, Job::Process { .. })) {
            warnings.extend(jobs::stop(records));
            (plan, token) = self.plan(&operation, choices, &keep)?;
        }
        warnings.append(&mut plan.warnings);
        let mut outcome = Outcome {
            status: if choices.dry_run { OutcomeStatus::Preview } else { OutcomeStatus::Conflict },
            turns: self.turn_refs(&operation.turns)?,
            files: plan.steps.iter().filter_map(|step| FileChange::between(&step.path, &step.old, &step.new)).collect(),
            conflicts: PathNote::list(&plan.conflicts),
            unprotected: PathNote::list(&plan.unprotected),
            jobs,
            warnings,
            plan: Some(token),
            ..Outcome::default()
        };
        let idle_turn = matches!(operation.commit, Commit::Turn(_)) && plan.steps.is_empty();
        if idle_turn && !plan.is_blocked(choices.on_conflict) {
            outcome.status = OutcomeStatus::Nothing;
        } else if goes_ahead(&plan) {
            let seq = self.atomically(|engine| engine.commit(operation.commit, plan, &outcome.files))?;
            (outcome.status, outcome.seq) = (OutcomeStatus::Done, Some(seq));
        } else if !choices.dry_run {
            outcome.files.clear();
        }
        Ok(outcome)
    }

    /// Stores what is now at each path to be written, and plans from there. Returns the plan's token too.
    fn plan(&mut self, operation: &Operation, choices: &Choices, keep: &[RelPath]) -> Result<(Plan, String)> {
        let mut forced = BTreeSet::new();
        for Reversal { change, .. } in &operation.reversals {
            // What the turns left uncaptured is left alone, so there is no call to read it.
            if change.after.is_skipped() {
                forced.remove(&change.path)
            } else {
                forced.insert(change.path.clone())
            };
        }
        let concerned = forced.clone();
        if choices.keep_files && !choices.dry_run && choices.plan.is_none() {
            forced.clear();
        }
        let (mut lost, mut unread, empty) = (HashSet::new(), forced.clone(), Tree::default());
        let plan = loop {
            if !unread.is_empty() {
                // Where names fold, a new file elsewhere in a folder can have taken one of these names.
                let reach = if self.context.disk().folds_names() { Reach::Changed } else { Reach::Forced };
                self.observe(reach, &forced, None)?;
            }
            let (disk, store) = (self.context.disk(), &self.store);
            let (on_conflict, folds_names) = (choices.on_conflict, disk.folds_names());
            let request =
                rewind::Request { reversals: &operation.reversals, on_conflict, keep, lost: &lost, folds_names };
            let plan =
                rewind::plan(&request, self.workspace.tree().unwrap_or(&empty), &|id, size| store.read(id, size))?;
            unread = plan.steps.iter().map(|step| &step.path).filter(|path| !forced.contains(*path)).cloned().collect();
            let needed = Vec::from_iter(
                plan.steps.iter().filter_map(|step| step.new.object()).filter(|(id, _)| !plan.made.contains_key(id)),
            );
            let missing =
                disk.map(&needed, 8, |(id, size)| store.is_intact(id, *size).map(|intact| (!intact).then_some(*id)));
            let missing = missing.into_iter().filter_map(Result::transpose).collect::<Result<Vec<Id>>>()?;
            if unread.is_empty() && missing.is_empty() {
                break plan;
            }
            lost.extend(missing);
            forced.extend(unread.iter().cloned());
        };

        let state = self.state_token(operation, &concerned, self.workspace.tree().unwrap_or(&empty));
        let token = |on_conflict: OnConflict, keep: &[RelPath], keep_jobs: bool| {
            Id::of(format!("{state} {on_conflict:?} {keep:?} {keep_jobs}").as_bytes()).to_string()[..32].to_owned()
        };
        let (chosen, default) =
            (token(choices.on_conflict, keep, choices.keep_jobs), token(OnConflict::Fail, &[], false));
        match &choices.plan {
            Some(given) if *given != chosen && *given != default => Err(stale()),
            _ => Ok((plan, chosen)),
        }
    }

    /// A digest of all that a plan depends on, apart from the choices.
    fn state_token(&self, operation: &Operation, concerned: &BTreeSet<RelPath>, tree: &Tree) -> Id {
        let mut text = match &operation.commit {
            Commit::Rewind(rewind) => format!("undo {} {}", rewind.start, rewind.end),
            Commit::Restore(seq) => format!("redo {seq}"),
            Commit::Turn(words) => format!("{words} {}", self.history().turns.len()),
        };
        let mut note = |path: &RelPath, entry: &Entry| {
            let _ = if entry.is_skipped() { write!(text, "{path:?}") } else { write!(text, "{path:?}{entry:?}") };
        };
        for Reversal { change, doubt } in &operation.reversals {
            note(&change.path, if doubt.is_some() { &change.after } else { &change.before });
        }
        for path in concerned {
            let entry = tree.get(path);
            note(path, &entry);
            if entry.is_folder() && !path.ancestors().any(|above| concerned.contains(&above)) {
                tree.below(path).for_each(|(path, entry)| note(&path, entry));
            }
        }
        Id::of(text.as_bytes())
    }

    fn turn_refs(&self, seqs: &[u64]) -> Result<Vec<TurnRef>> {
        let turns = Vec::from_iter(seqs.iter().filter_map(|&seq| self.history().turn(seq)));
        let events = self.log.events_at(turns.iter().map(|turn| Place(turn.seq, turn.offset)))?;
        let text = |body: &Body| if let Body::Message(message) = body { message.text() } else { String::new() };
        Ok(turns
            .iter()
            .zip(events)
            .map(|(turn, event)| TurnRef { seq: turn.seq, id: turn.id.clone(), text: text(&event.body) })
            .collect())
    }

    /// Writes the files under a journal, then appends the event. Returns the event's seq.
    fn commit(&mut self, commit: Commit, plan: Plan, files: &[FileChange]) -> Result<u64> {
        let (disk, first_seq) = (self.context.disk(), self.history().next_seq);
        let (kind, mut events) = match commit {
            Commit::Rewind(rewind) => ("surface/rewind", vec![Body::Rewind(rewind)]),
            Commit::Restore(rewind_seq) => ("surface/restore", vec![Body::Restore(Restore { rewind_seq })]),
            Commit::Turn(words) => (USER_MESSAGE, self.opening(announcement(&words, files))),
        };
        let turn = (kind == USER_MESSAGE).then(|| first_seq + events.len() as u64 - 1);
        if let Some(tree) = self.workspace.tree().filter(|_| !plan.steps.is_empty()) {
            let journal = Journal::new(first_seq, kind, disk.now() as u64, &plan.steps, tree);
            for merged in plan.steps.iter().filter_map(|step| plan.made.get(&step.new.object()?.0)) {
                self.store.put(merged)?;
            }
            let pack = self.store.commit(false)?;
            // The log must vouch for the bytes about to be overwritten.
            self.log.flush()?;
            self.site().apply(&journal)?;
            let changes =
                plan.steps.into_iter().map(|step| Change { turn, ..Change::new(step.path, step.old, step.new) });
            let written = Body::Written(Changes { changes: changes.collect(), pack, until: self.micros() });
            events.insert(if turn.is_some() { events.len() } else { 0 }, written);
        }
        let last = self.append(events)?;
        self.log.flush()?;
        // The operation has happened. A journal that stays is cleared by the next one.
        let _ = Journal::clear(disk, &self.context.folder);
        Ok(turn.unwrap_or(last))
    }
}

/// The user message that tells the model of a revert or a restore.
fn announcement(words: &str, files: &[FileChange]) -> Message {
    let mut names = Vec::from_iter(files.iter().take(NAMED).map(|file| file.path.clone()));
    names.extend((files.len() > NAMED).then(|| format!("and {} more", files.len() - NAMED)));
    let text = if names.is_empty() { format!("{words}.") } else { format!("{words}: {}", names.join(", ")) };
    let data = json!({"text": text, "source": {"kind": "user", "via": "turnback"}});
    Message { kind: USER_MESSAGE.into(), data, op: SurfaceOp::Append, sources: None }
}
