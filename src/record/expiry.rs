//! Letting the contents of old turns expire, so that a session in daily use does not grow for ever.
//!
//! This only logs how far back the session still reaches. The daily collection frees the space.

use std::time::Duration;

use super::baseline::log_baseline;
use crate::error::{Error, Result};
use crate::log::State;
use crate::log::event::{Body, Expired};
use crate::model::{DAY, EventSeq};
use crate::transaction::{Reader, Transaction};

/// Call it between two turns, when the known tree is up to date.
pub fn expire_if_due(transaction: &mut Transaction) -> Result<()> {
    let state = transaction.state();
    let now = transaction.now().nanos();
    let is_settled =
        !state.awaits_changes() && state.has_whole_baseline() && transaction.tree().is_some();
    if !transaction.reader().config.auto_gc
        || !is_settled
        || now.since(state.store.expired_at.nanos()) < DAY
    {
        return Ok(());
    }
    let first = state
        .turns
        .partition_point(|turn| turn.place.seq < state.store.expired_before);
    let kept = &state.turns[first..];
    // A turn has lasted until the next one began, and the newest always stays.
    let age_of = |index: usize| {
        kept.get(index + 1)
            .map_or(Duration::ZERO, |next| now.since(next.time.nanos()))
    };
    let days = transaction
        .settings()
        .keep_days()
        .try_into()
        .unwrap_or(u32::MAX);
    let mut limit = DAY.saturating_mul(days);
    if age_of(0) > DAY && is_over_budget(transaction.reader()) {
        limit = limit.min(age_of(0) / 2);
    }
    let count = (0..kept.len())
        .take_while(|&index| age_of(index) > limit.max(DAY))
        .count();
    let Some(oldest_kept) = kept.get(count).filter(|_| count > 0) else {
        return Ok(());
    };
    let before = oldest_kept.place.seq;
    // The files as they are now must not depend on an event that has expired.
    log_baseline(transaction, true)?;
    transaction.append(Body::Expired(Expired { before }))?;
    let location = transaction.location();
    location.home.mark_for_purge(&location.folder);
    Ok(())
}

/// A purged pack is shorter than the log says.
fn is_over_budget(reader: Reader) -> bool {
    let location = reader.location;
    let packs = reader.state.store.packs.iter();
    let stats = packs.filter_map(|pack| location.disk().stat(&pack.path(&location.folder)).ok()?);
    stats.map(|stat| stat.size).sum::<u64>() > reader.settings.max_store_bytes()
}

/// Fails if what the event `seq` replaced is no longer kept.
pub fn require_kept(state: &State, seq: EventSeq) -> Result<()> {
    if seq >= state.store.expired_before {
        return Ok(());
    }
    Err(Error::not_recorded(format!(
        "the files from before turn {} have expired, under `keep_days` or `max_store_bytes`",
        state.store.expired_before
    )))
}
