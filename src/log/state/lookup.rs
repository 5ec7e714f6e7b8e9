//! Questions that the state answers.

use std::ops::RangeInclusive;

use super::apply::State;
use super::places::Turn;
use crate::log::event::{Link, Rewind};
use crate::model::{EventSeq, TurnSeq};

impl State {
    fn position_on_surface(&self, seq: EventSeq) -> Option<usize> {
        self.surface.iter().rposition(|place| place.seq == seq)
    }

    /// The positions on the surface from the message `start` to the message `end`.
    pub fn span(&self, start: EventSeq, end: EventSeq) -> Result<RangeInclusive<usize>, String> {
        let position = |seq| {
            self.position_on_surface(seq)
                .ok_or_else(|| format!("event {seq} is not on the surface"))
        };
        let span = position(start)?..=position(end)?;
        if span.is_empty() {
            return Err(format!(
                "event {start} comes after event {end} on the surface"
            ));
        }
        Ok(span)
    }

    /// The rewind that hides the visible turn `start` and all that follows it.
    pub fn rewind_from(&self, start: TurnSeq) -> Option<Rewind> {
        let first = self.position_on_surface(self.turn(start)?.place.seq)?;
        let shadowed_seqs: Vec<EventSeq> = self.surface[first..]
            .iter()
            .map(|place| place.seq)
            .collect();
        Some(Rewind {
            start,
            end: *shadowed_seqs.last()?,
            shadowed_seqs,
            ..Rewind::default()
        })
    }

    pub fn turn(&self, seq: TurnSeq) -> Option<&Turn> {
        let index = self.turns.binary_search_by_key(&seq, Turn::seq).ok()?;
        self.turns.get(index)
    }

    pub(super) fn turn_mut(&mut self, seq: TurnSeq) -> Option<&mut Turn> {
        let index = self.turns.binary_search_by_key(&seq, Turn::seq).ok()?;
        self.turns.get_mut(index)
    }

    /// The newest turn with this id of the host's.
    pub fn turn_named(&self, id: &str) -> Option<&Turn> {
        self.turns
            .iter()
            .rfind(|turn| turn.id.as_deref() == Some(id))
    }

    /// The turns from `first` on that are not undone.
    pub fn standing_from(&self, first: TurnSeq) -> impl Iterator<Item = &Turn> {
        let start = self.turns.partition_point(|turn| turn.seq() < first);
        self.turns[start..].iter().filter(|turn| !turn.undone)
    }

    /// The turn here that another session's `link` leads to. There is none if this session has
    /// been removed and begun anew.
    pub fn end_of(&self, link: &Link) -> Option<&Turn> {
        let leads_back = |back: &Link| back.turn == link.other_turn && back.other_turn == link.turn;
        let is_mutual = self.links.all.iter().any(leads_back);
        self.turn(link.other_turn).filter(|_| is_mutual)
    }

    /// The newest turn that is not undone.
    pub fn last_turn(&self) -> Option<&Turn> {
        self.turns.iter().rfind(|turn| !turn.undone)
    }

    /// The turn that was under way at the event `seq`, undone or not.
    pub fn turn_at(&self, seq: EventSeq) -> Option<&Turn> {
        let later = self.turns.partition_point(|turn| turn.place.seq <= seq);
        self.turns[..later].last()
    }

    /// Whether some call may have made changes that are not in the log yet.
    pub fn awaits_changes(&self) -> bool {
        !self.calls.open.is_empty() || !self.calls.uncaptured.is_empty()
    }

    /// Whether a look at the workspace may find work of a call, a job or a hook. That holds after
    /// most turns, so nothing may be put off until it does not.
    pub fn may_find_work(&self) -> bool {
        self.awaits_changes() || !self.calls.jobs.is_empty() || self.calls.aftermath.has_files()
    }

    pub fn has_whole_baseline(&self) -> bool {
        self.files
            .baseline
            .as_ref()
            .is_some_and(|baseline| !baseline.partial)
    }

    pub fn has_partial_baseline(&self) -> bool {
        self.files
            .baseline
            .as_ref()
            .is_some_and(|baseline| baseline.partial)
    }

    /// The total size of the packs.
    pub fn stored_bytes(&self) -> u64 {
        crate::store::total_length(&self.store.packs)
    }
}
