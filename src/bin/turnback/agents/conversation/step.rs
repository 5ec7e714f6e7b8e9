//! What an agent must do next to bring its conversation in step with the log.
//!
//! The answer follows from the log and the conversation alone. So the same steps serve after a
//! command, after an undo from a terminal, and after a crash between the files and the conversation.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use turnback::{Page, Session, TurnOutline, TurnState};

use crate::error::Result;
use crate::state::conversation::{ConversationState, Cut};

/// One step towards the conversation that the log describes.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "step", rename_all = "camelCase")]
pub enum Step {
    Stay,
    /// Drop the prompt at this position, and all that follows it.
    Cut {
        from: usize,
    },
    /// Return to the conversation as it was before a cut.
    Load {
        place: String,
    },
}

/// The files about which a conversation is wrong.
#[derive(Default)]
pub struct OutOfStep {
    /// A redo has brought back their changes, and the conversation has not followed.
    pub back: BTreeSet<String>,
    pub undone: BTreeSet<String>,
}

/// The log's turns, to be compared with the prompts in a conversation.
pub struct Comparison<'a> {
    session: &'a Session,
    turns: Vec<TurnOutline>,
    pub state: ConversationState,
}

impl<'a> Comparison<'a> {
    pub fn new(session: &'a Session) -> Result<Self> {
        Ok(Self {
            session,
            turns: session.outline()?,
            state: ConversationState::read(session.store()),
        })
    }

    /// Whether anything has been undone or cut since the last prompt.
    pub fn is_needed(&self) -> bool {
        let is_pending = |turn: &TurnOutline| turn.is_hidden && turn.state == TurnState::Undone;
        !self.state.cuts.is_empty() || self.turns.iter().any(is_pending)
    }

    /// Says what to do next. `prompts` has the id of each prompt in the conversation, in order.
    pub fn next_step(&mut self, prompts: &[String]) -> Result<Step> {
        for turn in &self.turns {
            let is_there = turn.id.as_ref().is_some_and(|id| prompts.contains(id));
            if is_there && !turn.is_hidden {
                self.state.cuts.remove(&turn.seq);
            } else if let Some(cut) = self.state.cuts.get_mut(&turn.seq) {
                cut.is_gone = !is_there;
            }
        }
        self.state.write(self.session.store())?;

        let newest = self
            .turns
            .iter()
            .rfind(|turn| !turn.is_hidden && turn.id.is_some());
        if let Some(cut) = newest.and_then(|turn| self.state.cuts.get(&turn.seq)) {
            let place = cut.place.clone();
            return Ok(Step::Load { place });
        }
        // Only the end of a conversation can be cut, so a turn that stands shields those before it.
        let recorded = self.recorded(prompts);
        let hidden = recorded.iter().rev().take_while(|(_, turn)| turn.is_hidden);
        Ok(hidden
            .last()
            .map_or(Step::Stay, |&(from, _)| Step::Cut { from }))
    }

    /// Notes where `prompts` can be found again. This comes before their cut.
    pub fn prepare_cut(&mut self, prompts: &[String], place: &str) -> Result<()> {
        let seqs: Vec<u64> = self
            .recorded(prompts)
            .iter()
            .map(|(_, turn)| turn.seq)
            .collect();
        for seq in seqs {
            let cut = Cut {
                place: place.into(),
                is_gone: false,
            };
            self.state.cuts.insert(seq, cut);
        }
        self.state.write(self.session.store())
    }

    /// The prompts that began a turn, each with its position.
    fn recorded(&self, prompts: &[String]) -> Vec<(usize, &TurnOutline)> {
        let with_ids = self
            .turns
            .iter()
            .filter_map(|turn| Some((turn.id.as_ref()?, turn)));
        let by_id: HashMap<_, _> = with_ids.collect();
        let numbered = prompts.iter().enumerate();
        numbered
            .filter_map(|(position, id)| Some((position, *by_id.get(id)?)))
            .collect()
    }

    /// The files of the turns that are missing from the conversation although they stand, and of
    /// those that are still in it although they are undone.
    pub fn files_out_of_step(&self) -> Result<OutOfStep> {
        let is_gone = |seq| self.state.cuts.get(&seq).is_some_and(|cut| cut.is_gone);
        let mut files = OutOfStep::default();
        for turn in &self.turns {
            let list = match (is_gone(turn.seq), turn.state) {
                (true, TurnState::Visible) => &mut files.back,
                (false, TurnState::Undone) => &mut files.undone,
                _ => continue,
            };
            let page = Page::newest(1).before(turn.seq + 1);
            for turn in self.session.turn_page(page)?.turns {
                list.extend(turn.files.into_iter().map(|file| file.path));
            }
        }
        Ok(files)
    }

    /// Whether the cuts account for all that turnback has written since the last prompt. If not,
    /// the model must be told.
    pub fn explains_the_files(&self) -> bool {
        let agrees = |turn: &TurnOutline| {
            let is_gone = self
                .state
                .cuts
                .get(&turn.seq)
                .is_some_and(|cut| cut.is_gone);
            is_gone == (turn.state == TurnState::Undone) || turn.state == TurnState::Discarded
        };
        // A revert or a restore is a turn without an id.
        let has_reverted = self.turns.last().is_some_and(|turn| turn.id.is_none());
        !has_reverted && self.turns.iter().all(agrees)
    }
}
