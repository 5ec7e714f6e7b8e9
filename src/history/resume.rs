//! The checkpoints that a session can return to, and what a fresh session is told of them.

use super::checkpoint::one_line;
use super::timeline::turn_page;
use crate::error::Result;
use crate::log::Log;
use crate::model::{TestResult, shorten};
use crate::protocol::review::{CallInfo, Checkpoint, CheckpointKind, Page, TurnInfo};
use crate::protocol::upkeep::Resumable;

const MAX_SUMMARY: usize = 500;
const MAX_REQUEST: usize = 120;
const CHECKPOINTS_TOLD: usize = 3;

fn standing_turns(log: &Log, test_commands: &[String]) -> Result<Vec<TurnInfo>> {
    let mut turns = turn_page(log, &Page::default(), test_commands)?.turns;
    turns.retain(|turn| !turn.state.is_undone());
    Ok(turns)
}

/// The checkpoints that these turns reached, oldest first.
fn checkpoints_of(turns: &[TurnInfo]) -> Vec<Checkpoint> {
    let calls = turns.iter().flat_map(|turn| &turn.calls);
    let mut checkpoints: Vec<_> = calls.filter_map(|call| call.checkpoint.clone()).collect();
    checkpoints.sort_by_key(|checkpoint| checkpoint.seq);
    checkpoints
}

/// Where the tests last passed, among the turns that are not undone.
#[derive(Default)]
pub struct LastGreen {
    pub pass: Option<CallInfo>,
    /// The newest run since then that tested other files, and may have passed too.
    pub unknown: Option<CallInfo>,
}

pub fn last_green(log: &Log, test_commands: &[String]) -> Result<LastGreen> {
    let turns = standing_turns(log, test_commands)?;
    let mut calls: Vec<CallInfo> = turns.into_iter().flat_map(|turn| turn.calls).collect();
    calls.sort_by_key(|call| {
        call.checkpoint
            .as_ref()
            .map_or(call.seq, |reached| reached.seq)
    });
    let mut green = LastGreen::default();
    let mut has_changes = true;
    for call in calls {
        has_changes |= call.changes > 0;
        if call.tests == Some(TestResult::Passed) {
            green = LastGreen {
                pass: Some(call),
                unknown: None,
            };
            has_changes = false;
        } else if call.tests == Some(TestResult::Unknown) && has_changes {
            green.unknown = Some(call);
        }
    }
    Ok(green)
}

/// Sums up where the session got to. Returns `None` if no turn that stands has reached a checkpoint.
pub fn resumable(log: &Log, test_commands: &[String]) -> Result<Option<Resumable>> {
    let turns = standing_turns(log, test_commands)?;
    let (Some(header), Some(last_turn)) = (log.header(), turns.last()) else {
        return Ok(None);
    };
    let mut checkpoints = checkpoints_of(&turns);
    if checkpoints.is_empty() {
        return Ok(None);
    }
    checkpoints.drain(..checkpoints.len().saturating_sub(CHECKPOINTS_TOLD));

    let request = shorten(&one_line(&last_turn.text), MAX_REQUEST);
    let mut summary = format!(
        "An earlier session was cut short. Its last request: \"{request}\". Its last checkpoints:"
    );
    let room_for_each = (MAX_SUMMARY - summary.chars().count()) / checkpoints.len();
    for checkpoint in &checkpoints {
        let what = match checkpoint.kind {
            CheckpointKind::TestPass => "tests passed",
            CheckpointKind::EditBurst => "edited",
        };
        summary += &shorten(
            &format!("\n- {what}: {}", checkpoint.summary),
            room_for_each,
        );
    }
    Ok(Some(Resumable {
        session: header.id.clone(),
        checkpoints,
        summary,
    }))
}
