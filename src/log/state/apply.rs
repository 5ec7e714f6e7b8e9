//! The state of a session, and what each event does to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::activity::LastActivity;
use super::aftermath::Aftermath;
use super::calls::Calls;
use super::git::GitLedger;
use super::known_files::KnownFiles;
use super::links::Links;
use super::own_writes::OwnWrites;
use super::places::{ActiveRewind, Place, Turn};
use super::store::StoreLedger;
use crate::log::event::outside::Outside;
use crate::log::event::{
    Body, CallBegin, CallEnd, CallStatus, ChangeSet, Event, GitSeen, Message, Restore, Rewind,
    Stayed, SurfaceOp,
};
use crate::model::{CallSeq, EventSeq, GitChoice, Millis, Notice, Offset, TurnSeq};

/// The conversation's turns and undos, and a part for each other subject that the log tells of.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub next_seq: EventSeq,
    /// The log's version, if that has been raised since its header was written.
    pub upgraded_to: Option<u32>,

    /// The messages that the model sees, in order.
    pub surface: Vec<Place>,
    /// Every turn, oldest first, undone ones too.
    pub turns: Vec<Turn>,
    /// The host's further ids for the newest turn.
    pub continued_as: Vec<String>,
    /// What was told during the last turn, to a host that may have shown it to nobody.
    pub warnings: Vec<Notice>,
    /// The newest prompt that turnback did not write itself.
    pub last_prompt: Option<Place>,
    /// The last event that holds a change of some turn.
    pub last_change: EventSeq,
    /// The redo stack, with the newest undo last.
    pub rewinds: Vec<ActiveRewind>,
    /// What each undo since the last prompt has left of the agent's work.
    pub stayed: Vec<(EventSeq, Stayed)>,
    /// The session is not to be offered for resuming.
    pub finished: bool,

    pub calls: Calls,
    pub files: KnownFiles,
    pub git: GitLedger,
    pub store: StoreLedger,
    pub own_writes: OwnWrites,
    pub links: Links,
    pub activity: LastActivity,
}

impl State {
    /// Takes in the next event, from the frame at `frame`, or says why it cannot follow.
    pub fn apply(&mut self, frame: Offset, event: &Event) -> Result<(), String> {
        if event.seq != self.next_seq {
            return Err(format!(
                "event {} stands where event {} belongs",
                event.seq, self.next_seq
            ));
        }
        let place = Place {
            seq: event.seq,
            frame,
        };
        let order = event.time.plus(self.activity.clock_offset);
        match &event.body {
            Body::Message(message) if message.late => {
                // The first undo that hid anything is the one that hid the newest turn.
                let mut rewinds = self.rewinds.iter_mut();
                if let Some(rewind) = rewinds.find(|rewind| !rewind.hidden_messages.is_empty()) {
                    rewind.hidden_messages.push(place);
                }
            }
            Body::Message(message) => self.show(place, event.time, message)?,
            Body::Rewind(rewind) => self.rewind(place, rewind)?,
            Body::Restore(restore) => self.restore(restore)?,
            Body::Link(link) => self.links.all.push(link.clone()),
            Body::CallBegin(begin) => self.begin_call(place, order, begin),
            Body::Rewritten(rewritten) => self.calls.rewrite(rewritten),
            Body::CallEnd(end) => self.end_call(event, order, end),
            Body::JobsEnd(end) => self.calls.jobs.retain(|job| job.call.seq() != end.call),
            Body::Baseline(baseline) => {
                self.files.set_baseline(event.time, baseline);
                self.store.packs.clone_from(&baseline.packs);
            }
            Body::Observed(changes) => {
                self.calls
                    .observe(changes, self.turns.last().map(Turn::seq));
                self.add_changes(event.seq, changes);
            }
            Body::Written(changes) => {
                self.own_writes.last = Some(place);
                self.add_changes(event.seq, changes);
            }
            Body::Git(seen) => self.see_git(event.seq, seen),
            Body::Protect(protection) => {
                self.files.protection = *protection;
                self.files.wider_added = None;
            }
            Body::Outside(logged) => self.add_outside(event.seq, logged),
            Body::Kept(kept) => self.git.keep(kept),
            Body::Intent(intent) => {
                self.own_writes.intended_journal = Some(intent.journal);
                self.store.grow(intent.pack);
            }
            Body::Applied(applied) => {
                self.own_writes.last_applied = Some(place);
                self.own_writes.last = Some(place);
                self.git.last_event = event.seq;
                self.git.has_written = !applied.git.is_empty();
            }
            Body::Unrecorded(_) => self.last_change = event.seq,
            Body::Scope(scope) => self.files.scope = scope.clone(),
            Body::TurnEnd(_) => {
                self.calls.watched.clear();
                self.calls.aftermath.since = event.time;
            }
            Body::Continue(next) => self.continued_as.push(next.id.clone()),
            Body::Head(head) => self.git.head.clone_from(&head.head),
            Body::Disabled(why) => self.files.disabled = Some(why.reason.clone()),
            Body::RolledBack(rollback) => self
                .own_writes
                .left_by_recovery
                .extend_from_slice(&rollback.left),
            Body::Repair(repair) => {
                self.store.packs.clone_from(&repair.packs);
                self.store.repaired = true;
            }
            Body::Upgrade(upgrade) => {
                self.upgraded_to = Some(upgrade.log_version);
                self.git.head = None;
            }
            Body::Clock(clock) => self.activity.clock_offset = clock.offset,
            Body::Warning(notice) => self.warnings.push(notice.clone()),
            Body::Expired(expired) => {
                self.store.expired_before = expired.before;
                self.store.expired_at = event.time;
            }
            Body::Finish(_) => self.finished = true,
            Body::Failed(_) | Body::Ignorable { .. } => {}
        }
        self.activity.last_active = match event.body {
            Body::Rewind(_) | Body::Restore(_) => order,
            _ => self.activity.last_active.max(self.activity.last_recorded),
        };
        self.next_seq = event.seq.next();
        Ok(())
    }

    fn show(&mut self, place: Place, time: Millis, message: &Message) -> Result<(), String> {
        match message.op {
            SurfaceOp::Append => self.surface.push(place),
            SurfaceOp::Replace { start, end } => {
                let span = self.span(EventSeq(start), EventSeq(end))?;
                let replaced: Vec<Place> = self.surface.splice(span, [place]).collect();
                for message in replaced {
                    if let Some(turn) = self.turn_mut(message.seq.as_turn()) {
                        turn.compacted = true;
                    }
                }
            }
        }
        if message.starts_turn() {
            self.begin_turn(place, time, message);
        }
        self.rewinds.clear();
        Ok(())
    }

    fn begin_turn(&mut self, place: Place, time: Millis, message: &Message) {
        let order = time.plus(self.activity.clock_offset);
        let is_before_write = |prompt: &Place| {
            self.own_writes
                .last
                .is_some_and(|write| prompt.seq < write.seq)
        };
        let previous = self
            .last_prompt
            .and_then(|prompt| self.turn(prompt.seq.as_turn()));
        let previous_prompt = previous.map(|turn| turn.time);
        let mut stayed = Vec::new();
        let mut written_in = BTreeSet::new();
        if !message.is_from_turnback() {
            written_in = std::mem::take(&mut self.links.written_in);
            for (_, of_undo) in self.stayed.drain(..) {
                stayed.extend(of_undo.phrases());
            }
        }
        self.turns.push(Turn {
            place,
            time,
            order,
            request: message.request().map(Into::into),
            writes_since: self.last_prompt.filter(is_before_write),
            previous_prompt,
            id: message.id().map(Into::into),
            head: self.git.head.clone(),
            stayed,
            written_in,
            undone: false,
            compacted: false,
        });
        self.activity.last_recorded = order;
        self.warnings.clear();
        self.files.wider_added.get_or_insert(0);
        self.continued_as.clear();
        self.calls.aftermath = Aftermath::default();
        self.calls.watched.clear();
        self.finished = false;
        self.own_writes.left_by_recovery.clear();
        if !message.is_from_turnback() {
            self.last_prompt = Some(place);
        }
    }

    fn rewind(&mut self, place: Place, rewind: &Rewind) -> Result<(), String> {
        let mut active = match rewind.completes {
            Some(seq) => self.pop_rewind(seq)?,
            None => self.take_turns(place, rewind)?,
        };
        // What an undo wrote is logged just ahead of it, in the same frame.
        let is_in_frame = |event: &Place| event.frame == place.frame;
        let written = self
            .own_writes
            .last
            .filter(|write| write.seq.next() == place.seq);
        active.written.extend(written.filter(is_in_frame));
        active
            .applied
            .extend(self.own_writes.last_applied.filter(is_in_frame));
        if active.git != Some(GitChoice::Undo) {
            active.git = rewind.git;
        }
        if !rewind.stayed.is_empty() {
            self.stayed.push((active.place.seq, rewind.stayed.clone()));
        }
        active.joint = rewind.joint.clone().or(active.joint);
        self.links.add_joint(rewind.joint.as_ref());
        self.rewinds.push(active);
        Ok(())
    }

    /// Marks an undo's turns as undone, and hides their messages.
    fn take_turns(&mut self, place: Place, rewind: &Rewind) -> Result<ActiveRewind, String> {
        let is_suffix = |whole: Rewind| {
            let hidden = &rewind.shadowed_seqs;
            whole.end == rewind.end && (hidden.is_empty() || *hidden == whole.shadowed_seqs)
        };
        if !self.rewind_from(rewind.start).is_some_and(is_suffix) {
            return Err(format!(
                "rewind {} is not the surface's suffix from a turn",
                place.seq
            ));
        }
        let still_visible = self.surface.len() - rewind.shadowed_seqs.len();
        let hidden_messages = self.surface.split_off(still_visible);
        let turns: Vec<TurnSeq> = self.standing_from(rewind.start).map(Turn::seq).collect();
        self.mark_undone(&turns, true);
        self.calls.aftermath = Aftermath::default();
        self.calls
            .jobs
            .retain(|job| job.call.begin.turn < rewind.start);
        self.calls.watched.clear();
        Ok(ActiveRewind {
            place,
            written: Vec::new(),
            applied: Vec::new(),
            git: None,
            joint: None,
            hidden_messages,
            turns,
        })
    }

    /// Takes the undo at the event `seq` off the redo stack, where it must be the newest.
    fn pop_rewind(&mut self, seq: EventSeq) -> Result<ActiveRewind, String> {
        self.stayed.retain(|(undo, _)| *undo != seq);
        let newest = self.rewinds.pop_if(|rewind| rewind.place.seq == seq);
        newest.ok_or_else(|| format!("rewind {seq} is not the newest active one"))
    }

    fn restore(&mut self, restore: &Restore) -> Result<(), String> {
        let rewind = self.pop_rewind(restore.rewind_seq)?;
        self.links.add_joint(restore.joint.as_ref());
        self.surface.extend(rewind.hidden_messages);
        self.mark_undone(&rewind.turns, false);
        Ok(())
    }

    fn mark_undone(&mut self, turns: &[TurnSeq], undone: bool) {
        for &seq in turns {
            if let Some(turn) = self.turn_mut(seq) {
                turn.undone = undone;
            }
        }
        self.own_writes.left_by_recovery.clear();
    }

    fn begin_call(&mut self, place: Place, time: Millis, begin: &CallBegin) {
        self.calls.begin(place, begin);
        self.git.has_written &= begin.is_read_only();
        self.files.wider_added.get_or_insert(0);
        self.store
            .grow(begin.saved.as_ref().and_then(|saved| saved.pack));
        self.activity.last_recorded = time;
    }

    fn end_call(&mut self, event: &Event, order: Millis, end: &CallEnd) {
        if !end.revised.is_empty() {
            self.last_change = event.seq;
        }
        let stands = |seq| {
            self.turns
                .iter()
                .rev()
                .any(|turn| turn.seq() == seq && !turn.undone)
        };
        let was_open = self.calls.end(event.seq, event.time, end, stands);
        if was_open && end.status != CallStatus::Abandoned {
            self.activity.last_recorded = order;
        }
    }

    fn add_outside(&mut self, seq: EventSeq, logged: &Outside) {
        self.store.grow(logged.pack);
        self.calls.note_target_change(logged.call);
        self.last_change = seq;
        if logged
            .changes
            .iter()
            .any(|change| change.before.is_recorded())
        {
            self.note_work(logged.call);
        }
    }

    /// Ends the chance to redo, unless the work is that of an earlier turn's job, and so is not new.
    fn note_work(&mut self, call: Option<CallSeq>) {
        if call.and_then(|call| self.calls.job_of(call)).is_none() {
            self.rewinds.clear();
        }
    }

    fn see_git(&mut self, seq: EventSeq, seen: &GitSeen) {
        self.store.grow(seen.pack);
        self.git.see(seq, seen);
        self.calls.note_changes(|call| seen.call == Some(call));
        if seen.turn.is_some() {
            self.note_work(seen.call);
        }
    }

    fn add_changes(&mut self, seq: EventSeq, changes: &ChangeSet) {
        self.store.grow(changes.pack);
        let may_be_of = |call| changes.changes.iter().any(|change| change.may_be_of(call));
        self.calls.note_changes(may_be_of);
        self.files.add_changes(changes);
        for change in changes.changes.iter().filter(|it| it.turn.is_some()) {
            self.last_change = seq;
            // New work ends the chance to redo. A build that only touches ignored files does not,
            // since it leaves nothing for a redo to collide with.
            let is_recorded = change.before.is_recorded() || change.after.is_recorded();
            if is_recorded && !change.wider {
                self.note_work(change.call);
            }
        }
    }
}
