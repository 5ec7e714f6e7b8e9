//! Beginning a turn in an agent, and what the model and the person must then be told.

use serde_json::json;
use turnback::{Prompt, Session, TurnBegun, TurnState};

use super::step::Comparison;
use super::{Conversation, forks};
use crate::client::Client;
use crate::error::Result;
use crate::show::lists::first_few;
use crate::state::conversation::{self, ConversationState};
use crate::state::host_mark;

const MAX_FILES_TOLD: usize = 20;
const UNDONE: &str =
    "These files are no longer as you left them, so read them again before you rely on them";
const BACK: &str = "The user has brought back with turnback some work of yours that this conversation \
                    no longer shows. Read these files again before you rely on them";
const STAYED: &str = "This part of the undone work was not taken back, and is still in effect";

/// A turn that has begun, and what its model is wrong about.
#[derive(Default)]
pub struct Begun {
    /// It lists as undone only the files that the conversation does not account for. It is empty if
    /// the turn has been left to the helper.
    pub turn: TurnBegun,
    /// The files of the turns that were cut from the conversation, and have been redone without it.
    back: Vec<String>,
}

/// Begins a turn in one of an agent's conversations.
pub fn begin_turn(conversation: Conversation, prompt: Prompt, may_postpone: bool) -> Result<Begun> {
    let Conversation { host, session, id } = conversation;
    let client = Client::new(session);
    let mut state = ConversationState::read(session.store());
    if !state.forks.is_empty() && forks::is_sharing_branch(session.home(), id) {
        return begin_in_branch(conversation, prompt);
    }
    let has_nothing_to_settle =
        state.cuts.is_empty() && state.forks.len() < 2 && !state.has_held_prompt;
    if may_postpone && has_nothing_to_settle && client.postpone(prompt.clone()) {
        host_mark::write(session.store(), host.name);
        return Ok(Begun::default());
    }
    let (mut model_knows, mut back) = (false, Vec::new());
    if !state.cuts.is_empty() {
        let comparison = Comparison::new(session)?;
        model_knows = comparison.explains_the_files();
        back.extend(comparison.files_out_of_step()?.back);
    }
    let mut turn = client.ask(prompt)?;
    host_mark::write(session.store(), host.name);
    // A notification after an undo begins no turn, and all stays ready for a redo.
    let is_undone =
        |last: &turnback::TurnOutline| last.seq == turn.seq && last.state != TurnState::Visible;
    if !has_nothing_to_settle && client.settled().outline()?.last().is_some_and(is_undone) {
        return Ok(Begun { turn, back });
    }
    if model_knows {
        turn.undone.clone_from(&turn.undone_elsewhere);
    }
    state.cuts.clear();
    state.has_held_prompt = false;
    forks::separate(session, &mut state, id, turn.seq)?;
    state.write(session.store())?;
    Ok(Begun { turn, back })
}

/// Begins the first turn of a branch, in a session of its own. It has shared its parent's so far.
fn begin_in_branch(branch: Conversation, prompt: Prompt) -> Result<Begun> {
    let parents = Client::new(branch.session).settled();
    let files = Comparison::new(parents)?.files_out_of_step()?;
    let next_seq = parents.outline()?.last().map_or(0, |turn| turn.seq + 1);
    let session = &forks::branch_off(parents, branch.id, next_seq)?;
    let mut begun = begin_turn(Conversation { session, ..branch }, prompt, false)?;
    begun.turn.undone.extend(files.undone);
    begun.back.extend(files.back);
    Ok(begun)
}

impl Begun {
    /// Tells the model which files have been undone or redone, and what has stayed of its work.
    pub fn note_for_model(&self) -> Option<String> {
        let notes = [
            self.note_of_undos(&self.turn.undone),
            list(BACK, &self.back),
        ];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        (!notes.is_empty()).then(|| notes.join(" "))
    }

    /// The same, for a plugin that tells the model of its own session's files.
    pub fn note_of_other_sessions(&self) -> Option<String> {
        self.note_of_undos(&self.turn.undone_elsewhere)
    }

    fn note_of_undos(&self, undone: &[String]) -> Option<String> {
        let lists = [list(UNDONE, undone), list(STAYED, &self.turn.stayed)];
        let lists: Vec<_> = lists.into_iter().flatten().collect();
        let lead = "The user has undone earlier changes with turnback.";
        (!lists.is_empty()).then(|| format!("{lead} {}", lists.join(" ")))
    }
}

/// Names the first few `items` after `lead`, if there are any.
fn list(lead: &str, items: &[String]) -> Option<String> {
    let named = first_few(items, MAX_FILES_TOLD, |named| json!(named).to_string());
    (!items.is_empty()).then(|| format!("{lead}: {named}"))
}

/// Tells the person, once in a session, that the conversation does not follow the files.
pub fn fallback_notice(session: &Session, why: &str) -> Option<String> {
    conversation::is_first_fallback(session.store()).then(|| {
        format!(
            "The conversation stays as it is ({why}). The model will be told which files changed."
        )
    })
}
