//! Beginning a turn in an agent, and what the model and the person must then be told.

use serde_json::json;
use turnback::{Prompt, Session, TurnBegun, TurnState};

use super::forks;
use super::step::Comparison;
use crate::agents::hosts::Host;
use crate::client::Client;
use crate::error::Result;
use crate::show::lists::first_few;
use crate::state::conversation::{self, ConversationState};
use crate::state::host_mark;

const MAX_FILES_TOLD: usize = 20;
const STAYED: &str = "This part of the undone work was not taken back, and is still in effect";

/// Begins a turn in one of an agent's conversations. The result lists as undone only the files that
/// the model would be wrong about. It is empty if the turn has been left to the helper.
pub fn begin_turn(
    host: &Host,
    session: &Session,
    conversation: &str,
    prompt: Prompt,
    may_postpone: bool,
) -> Result<TurnBegun> {
    let client = Client::new(session);
    let mut state = ConversationState::read(session.store());
    let has_nothing_to_settle =
        state.cuts.is_empty() && state.forks.len() < 2 && !state.has_held_prompt;
    if may_postpone && has_nothing_to_settle && client.postpone(prompt.clone()) {
        host_mark::write(session.store(), host.name);
        return Ok(TurnBegun::default());
    }
    let model_knows = !state.cuts.is_empty() && Comparison::new(session)?.explains_the_files();
    let mut begun = client.ask(prompt)?;
    host_mark::write(session.store(), host.name);
    // A notification after an undo begins no turn, and all stays ready for a redo.
    let is_undone =
        |turn: &turnback::TurnOutline| turn.seq == begun.seq && turn.state != TurnState::Visible;
    if !has_nothing_to_settle && client.settled().outline()?.last().is_some_and(is_undone) {
        return Ok(begun);
    }
    if model_knows {
        begun.undone.clone_from(&begun.undone_elsewhere);
    }
    state.cuts.clear();
    state.has_held_prompt = false;
    forks::separate(session, &mut state, conversation, begun.seq)?;
    state.write(session.store())?;
    Ok(begun)
}

/// Tells the model which files have been undone and what has stayed of its work, if there is either.
pub fn note_for_model(undone: &[String], stayed: &[String]) -> Option<String> {
    let mut note = String::new();
    let files =
        "These files are no longer as you left them, so read them again before you rely on them";
    for (lead, items) in [(files, undone), (STAYED, stayed)] {
        if !items.is_empty() {
            let named = first_few(items, MAX_FILES_TOLD, |named| json!(named).to_string());
            note = format!("{note} {lead}: {named}");
        }
    }
    (!note.is_empty()).then(|| format!("The user has undone earlier changes with turnback.{note}"))
}

/// Tells the person, once in a session, that the conversation does not follow the files.
pub fn fallback_notice(session: &Session, why: &str) -> Option<String> {
    conversation::is_first_fallback(session.store()).then(|| {
        format!(
            "The conversation stays as it is ({why}). The model will be told which files changed."
        )
    })
}
