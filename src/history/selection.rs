//! Choosing some of the turns' changes, and summing changes up by path.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::log::event::{Body, Event};
use crate::log::{Log, OpenCall, Place, State, Turn};
use crate::model::{CallSeq, Change, EventSeq, Millis, RelPath, TurnSeq};
use crate::protocol::rewind::FileChange;

/// Says which work in a log is meant.
#[derive(Clone)]
pub struct Selection {
    /// Where to start reading. The calls that made the chosen changes begin here or later.
    start: Place,
    /// Only changes that were logged after this event are chosen.
    after: EventSeq,
    /// The turns whose work is chosen, sorted.
    turns: Vec<TurnSeq>,
    part: Part,
    /// Only changes at or below these paths are chosen. If there are none, any path is.
    paths: Vec<RelPath>,
}

/// Which of the turns' work is chosen.
#[derive(Clone, PartialEq)]
enum Part {
    All,
    Call(CallSeq),
    /// The changes in this event. Those of no turn count too, where they are asked for.
    Version(EventSeq),
    /// All but the turn or the call that this event begins.
    Except(EventSeq),
    /// What this call may have changed, up to its end.
    During(Box<OpenCall>),
    /// Every change to a file but the person's, including what undo and redo wrote.
    AnyWriter,
}

impl Selection {
    fn new(start: Place, after: EventSeq, turns: Vec<TurnSeq>) -> Self {
        Self {
            start,
            after,
            turns,
            part: Part::All,
            paths: Vec::new(),
        }
    }

    /// The changes of one turn.
    pub fn of_turn(turn: &Turn) -> Self {
        Self::new(turn.place, turn.place.seq, vec![turn.seq()])
    }

    /// The changes of these turns, undone or not. They are sorted, and start with `first`.
    pub fn of_turns(first: &Turn, turns: Vec<TurnSeq>) -> Self {
        Self::new(first.place, first.place.seq, turns)
    }

    /// What a call may have changed while it ran. Of two calls that overlap, either may have made a
    /// change that neither declared.
    pub fn during(call: &OpenCall) -> Self {
        Self {
            part: Part::During(Box::new(call.clone())),
            ..Self::new(call.place, call.place.seq, vec![call.begin.turn])
        }
    }

    /// The changes to files that any call, or turnback itself, has made from `start` on.
    pub fn of_any_writer(start: Place) -> Self {
        Self {
            part: Part::AnyWriter,
            ..Self::new(start, start.seq, Vec::new())
        }
    }

    /// The changes of the turn or the call that the event `seq` begins, or those that it records.
    pub fn of_event(log: &Log, seq: EventSeq) -> Result<Self> {
        let start = log.state().turn_at(seq).map(|turn| turn.place);
        if let Some(turn) = start.filter(|turn| turn.seq == seq) {
            return Ok(Self::new(turn, seq, vec![seq.as_turn()]));
        }
        let start = start.unwrap_or(Place::START);
        let place = Place { seq, ..start };
        match log.events_at([place])?.pop().map(|event| event.body) {
            Some(Body::CallBegin(call)) => Ok(Self {
                part: Part::Call(seq.as_call()),
                ..Self::new(place, seq, vec![call.turn])
            }),
            Some(Body::Observed(logged) | Body::Written(logged)) if !logged.changes.is_empty() => {
                let turns: BTreeSet<TurnSeq> = logged
                    .changes
                    .iter()
                    .filter_map(|change| change.turn)
                    .collect();
                let first_call = logged.changes.iter().filter_map(|change| change.call).min();
                let after = EventSeq(first_call.map_or(seq.0.saturating_sub(1), |call| call.0));
                let start = log
                    .state()
                    .turn_at(after)
                    .map_or(Place::START, |turn| turn.place);
                Ok(Self {
                    part: Part::Version(seq),
                    ..Self::new(start, after, turns.into_iter().collect())
                })
            }
            _ => Err(Error::new(
                ErrorKind::NoTurn,
                format!("number {seq} is no turn, call or change"),
            )
            .with_remedy(Remedy::ListCalls)),
        }
    }

    /// The changes since the turn, the call or the change at `seq`, of any turn that is not undone.
    pub fn since(log: &Log, seq: EventSeq) -> Result<Self> {
        Self::of_event(log, seq)?;
        Ok(Self {
            part: Part::Except(seq),
            ..Self::all_after(log.state(), seq)
        })
    }

    /// The changes of `first`, and of every later turn that is not undone.
    pub fn turns_from(state: &State, first: &Turn) -> Self {
        let turns = state.standing_from(first.seq()).map(Turn::seq).collect();
        Self::of_turns(first, turns)
    }

    /// The changes after the event `seq`, of any turn that is not undone.
    pub fn all_after(state: &State, seq: EventSeq) -> Self {
        let turns = state.standing_from(TurnSeq(0)).map(Turn::seq).collect();
        Self::new(Place::START, seq, turns)
    }

    /// Extends one turn's changes up to the turn `last`. Undone turns in between are left out.
    pub fn through(mut self, state: &State, last: TurnSeq) -> Result<Self> {
        let first = self.after.as_turn();
        if self.part != Part::All || last < first || state.turn(last).is_none() {
            let message = format!("{first}..{last} is no range from one turn to a later one");
            return Err(Error::new(ErrorKind::NoTurn, message).with_remedy(Remedy::ListTurns));
        }
        for turn in state
            .turns
            .iter()
            .filter(|turn| first < turn.seq() && turn.seq() <= last)
        {
            if !turn.undone || turn.seq() == last {
                self.turns.push(turn.seq());
            }
        }
        Ok(self)
    }

    pub fn only_at(self, paths: &[RelPath]) -> Self {
        Self {
            paths: paths.to_vec(),
            ..self
        }
    }

    pub fn start(&self) -> Place {
        self.start
    }

    pub fn turns(&self) -> &[TurnSeq] {
        &self.turns
    }

    pub fn one_call(&self) -> Option<CallSeq> {
        match self.part {
            Part::Call(call) => Some(call),
            _ => None,
        }
    }

    /// What it is, in a word.
    pub fn noun(&self) -> &'static str {
        match self.part {
            Part::Call(_) => "call",
            Part::Version(_) => "event",
            _ => "turn",
        }
    }

    pub fn is_one_version(&self) -> bool {
        matches!(self.part, Part::Version(_))
    }

    pub fn has_turn(&self, turn: TurnSeq) -> bool {
        self.turns.binary_search(&turn).is_ok()
    }

    pub fn has_undone_turn(&self, state: &State) -> bool {
        let mut turns = self.turns.iter().filter_map(|&turn| state.turn(turn));
        turns.any(|turn| turn.undone)
    }

    /// The event after which the chosen changes begin.
    pub fn after(&self) -> EventSeq {
        self.after
    }

    /// When the turn began in which the chosen changes start.
    pub fn began(&self, state: &State) -> Millis {
        let turn = match &self.part {
            Part::During(call) => state.turn(call.begin.turn),
            _ => state.turn_at(self.after),
        };
        turn.map(|turn| turn.time).unwrap_or_default()
    }

    /// Whether nothing from this event on is chosen.
    pub fn ends_at(&self, event: &Event) -> bool {
        match (&self.part, &event.body) {
            (Part::During(call), Body::CallEnd(end)) => end.call == call.seq(),
            _ => false,
        }
    }

    /// Whether the event `seq` holds chosen work of this turn and call, at any path.
    pub fn has_work(&self, seq: EventSeq, turn: Option<TurnSeq>, call: Option<CallSeq>) -> bool {
        let is_in_part = match &self.part {
            Part::All | Part::AnyWriter => true,
            Part::Call(chosen) => call == Some(*chosen),
            Part::During(chosen) => call == Some(chosen.seq()),
            Part::Version(chosen) => seq == *chosen,
            Part::Except(other) => turn != Some(other.as_turn()) && call != Some(other.as_call()),
        };
        is_in_part && seq > self.after && turn.is_some_and(|turn| self.has_turn(turn))
    }

    /// Whether a change to a file in the event `seq` is chosen work, at any path.
    pub fn has_change(&self, seq: EventSeq, change: &Change) -> bool {
        let may_be_another_calls = change.call.is_some() && !change.declared;
        match &self.part {
            Part::AnyWriter => true,
            Part::During(call) if may_be_another_calls && call.begin.may_change(&change.path) => {
                true
            }
            _ => self.has_work(seq, change.turn, change.call),
        }
    }

    pub fn has_path(&self, path: &RelPath) -> bool {
        self.paths.is_empty() || path.is_in_any(&self.paths)
    }

    pub fn has_every_path(&self) -> bool {
        self.paths.is_empty()
    }

    /// Whether a change in the event `seq` is chosen.
    fn includes(&self, seq: EventSeq, change: &Change) -> bool {
        let is_chosen = self.part == Part::Version(seq) || self.has_change(seq, change);
        is_chosen && self.has_path(&change.path)
    }

    /// The chosen changes as they are logged, oldest first. Those of one version may be the person's.
    pub fn changes(&self, log: &Log) -> Result<Vec<Change>> {
        let mut chosen = Vec::new();
        log.each_event(self.start, |event| {
            let changes = event.changes().iter();
            chosen.extend(
                changes
                    .filter(|change| self.includes(event.seq, change))
                    .cloned(),
            );
        })?;
        Ok(chosen)
    }
}

/// For each path, one change from its first state to its last.
#[derive(Default)]
pub struct NetChanges(BTreeMap<RelPath, Change>);

impl NetChanges {
    pub fn add(&mut self, change: &Change) {
        let net = self
            .0
            .entry(change.path.clone())
            .or_insert_with(|| change.clone());
        net.after = change.after.clone();
        net.caveat = net.caveat.or(change.caveat);
    }

    /// Each path's change, sorted by path.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.0.values()
    }

    pub fn files(&self) -> Vec<FileChange> {
        self.changes()
            .filter_map(|change| FileChange::of_file(&change.path, &change.before, &change.after))
            .collect()
    }

    pub fn folders(&self) -> Vec<FileChange> {
        self.changes()
            .filter_map(|change| FileChange::of_folder(&change.path, &change.before, &change.after))
            .collect()
    }
}
