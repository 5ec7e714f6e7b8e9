//! Looking back for the newest turn of some kind.

use super::linked::whole_turn_page;
use crate::error::Result;
use crate::home::Location;
use crate::log::Log;
use crate::model::TurnSeq;
use crate::protocol::review::{Page, TurnInfo};

/// The newest turn that `is_wanted`. One that changed nothing may be passed over.
pub fn newest_turn(
    location: &Location,
    log: &Log,
    is_wanted: impl Fn(&TurnInfo) -> bool,
) -> Result<Option<TurnInfo>> {
    let state = log.state();
    let last_linked = state.links.all.iter().map(|link| link.turn.0 + 1).max();
    let last_change = state.last_change.max(state.git.last_event).0;
    let mut before = Some(TurnSeq(last_change.max(last_linked.unwrap_or_default())));
    let mut limit = 1;
    while before.is_some() {
        let page = Page {
            before,
            ..Page::newest(limit)
        };
        let page = whole_turn_page(location, log, &page, &[])?;
        if let Some(found) = page.turns.into_iter().rfind(&is_wanted) {
            return Ok(Some(found));
        }
        before = page.earlier.map(TurnSeq);
        // Each page is read up to the end of the log, so the pages must grow.
        limit = limit.saturating_mul(4);
    }
    Ok(None)
}
