//! Telling a tool's result that arrives after its turn has been undone.

use crate::error::Result;
use crate::log::event::{Message, TOOL_RESULT};
use crate::log::{Log, OpenCall, SurfaceOp, Turn};

/// Whether `message` answers a call that the model no longer sees.
pub fn is_late_result(log: &Log, message: &Message) -> Result<bool> {
    if message.kind != TOOL_RESULT || message.op != SurfaceOp::Append {
        return Ok(false);
    }
    let state = log.state();
    let ids = ids_in(message);
    let is_named = |call: &&OpenCall| ids.contains(&call.begin.id.as_str());
    if let Some(call) = state
        .calls
        .open
        .iter()
        .chain(&state.calls.abandoned)
        .find(is_named)
    {
        let is_hidden =
            |turn: &Turn| turn.undone && state.span(turn.place.seq, turn.place.seq).is_err();
        return Ok(state.turn(call.begin.turn).is_some_and(is_hidden));
    }
    if state
        .rewinds
        .iter()
        .all(|rewind| rewind.hidden_messages.is_empty())
    {
        return Ok(false);
    }
    // No message has come since the undo. So the result is late, unless a visible turn awaits it.
    if ids.is_empty() {
        return Ok(state.calls.open.is_empty());
    }
    let start = state.last_turn().map(|turn| turn.place.seq);
    let last_turn = state
        .surface
        .iter()
        .filter(|place| Some(place.seq) >= start);
    let lines = log.lines_at(last_turn.copied())?;
    let is_mentioned = |id: &&str| {
        let quoted = serde_json::Value::from(*id).to_string();
        lines
            .iter()
            .any(|line| String::from_utf8_lossy(line).contains(&quoted))
    };
    Ok(!ids.iter().any(is_mentioned))
}

/// The values of fields such as `callId` and `tool_use_id`.
fn ids_in(message: &Message) -> Vec<&str> {
    let fields = message.data.as_object().into_iter().flatten();
    fields
        .filter(|(name, _)| name.to_ascii_lowercase().ends_with("id"))
        .filter_map(|(_, value)| value.as_str())
        .collect()
}
