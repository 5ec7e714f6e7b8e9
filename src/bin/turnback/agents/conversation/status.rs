//! The few words that an agent keeps on its screen, to show that turnback is on.

use turnback::{NoticeKind, Session, TurnState};

use crate::error::Result;
use crate::state::hook_failures;
use crate::terminal::count;

/// Says how many turns can be undone and redone, or that recording has failed.
pub fn line(session: &Session) -> Result<String> {
    let notices = session.status()?.notices;
    let has = |kind| notices.iter().any(|notice| notice.kind == kind);
    if has(NoticeKind::NotRecording) {
        return Ok("turnback: not recording; see `turnback status`".into());
    }
    if has(NoticeKind::CaptureFailed) || !hook_failures::of(session).is_empty() {
        return Ok("turnback: recording failed; see `turnback status`".into());
    }
    let turns = session.outline()?;
    let in_state = |state| turns.iter().filter(|turn| turn.state == state).count();
    let counts = match (in_state(TurnState::Visible), in_state(TurnState::Undone)) {
        (0, 0) => "on".into(),
        (0, undone) => format!("{} to redo", count(undone, "turn")),
        (standing, 0) => format!("{} to undo", count(standing, "turn")),
        (standing, undone) => format!("{} to undo, {undone} to redo", count(standing, "turn")),
    };
    Ok(format!("turnback: {counts}"))
}
