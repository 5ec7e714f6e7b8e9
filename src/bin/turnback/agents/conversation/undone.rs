//! Looking up the turns that are undone.

use turnback::{Page, Session, TurnInfo, TurnState};

use crate::error::Result;

const NOTICE_DROPPED: &str = "that job's turn is undone, so the model is not told of it.";

/// The turns that have been undone since the last prompt.
pub fn redoable_turns(session: &Session) -> Result<Vec<TurnInfo>> {
    turns_where(session, |state| state == TurnState::Undone)
}

/// Returns what to tell the person, if a notice of jobs must be kept from the model. That is so if
/// undone turns made all its `launching_calls`: the model might start those jobs again, which would
/// end the chance to redo.
pub fn why_drop_notice(session: &Session, launching_calls: &[String]) -> Option<&'static str> {
    if launching_calls.is_empty() {
        return None;
    }
    // The undo that stopped the job may still be at work. A page waits for it, and an outline does not.
    session.turn_page(Page::newest(1)).ok()?;
    let turns = turns_where(session, TurnState::is_undone).ok()?;
    let is_undone = |id: &String| {
        let mut calls = turns.iter().flat_map(|turn| &turn.calls);
        // A subagent's calls have its id in front of their own.
        calls.any(|call| call.id == *id || call.id.rsplit('/').next() == Some(id))
    };
    (launching_calls.iter().all(is_undone)).then_some(NOTICE_DROPPED)
}

fn turns_where(session: &Session, is_wanted: fn(TurnState) -> bool) -> Result<Vec<TurnInfo>> {
    let outline = session.outline()?;
    let Some(first) = outline.iter().position(|turn| is_wanted(turn.state)) else {
        return Ok(Vec::new());
    };
    let page = Page::newest(outline.len() - first);
    let mut turns = session.turn_page(page)?.turns;
    turns.retain(|turn| is_wanted(turn.state));
    Ok(turns)
}
