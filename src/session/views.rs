//! Looking at a session, without changing its turns or its files.

use std::io::Write;

use crate::apply::journal;
use crate::error::{Error, Remedy, Result};
use crate::history;
use crate::log::Log;
use crate::model::{
    Content, DAY, Entry, EventSeq, RelPath, SkipReason, bad_json, path_to_text, unescape,
};
use crate::protocol::record::{Event, Status};
use crate::protocol::review::{Page, TurnOutline, TurnPage, Version};
use crate::protocol::upkeep::Resumable;
use crate::record::capture::{observe_known, prepare};
use crate::record::notices;
use crate::record::workspace;
use crate::transaction::Reader;
use crate::transaction::Shared;

pub fn status(session: &Shared) -> Result<Status> {
    let location = session.location();
    let mut status = Status {
        session: location.id.clone(),
        root: path_to_text(&location.root),
        store: path_to_text(&location.folder),
        ..Status::default()
    };
    let has_logged_warnings = session.read(|reader| {
        let state = reader.state;
        status.surface = state.surface.iter().map(|message| message.seq.0).collect();
        status.active_rewinds = state
            .rewinds
            .iter()
            .map(|rewind| rewind.place.seq.0)
            .collect();
        status.open_calls = state
            .calls
            .open
            .iter()
            .map(|call| call.begin.id.clone())
            .collect();
        status.event_count = state.next_seq.0;
        status.files = state
            .files
            .baseline
            .as_ref()
            .map_or(0, |baseline| baseline.files);
        status.watching = reader.scanner.follows_events();
        status.warn(notices::all(reader));
        Ok(!state.warnings.is_empty())
    })?;
    if has_logged_warnings == Some(true) {
        // Their writer may have died before its flush, and what is reported once must not be lost.
        let _ = session.write(|_| Ok(()));
    }
    Ok(status)
}

pub fn records(session: &Shared, path: &str) -> Result<bool> {
    is_recorded(session, &session.location().inside(path)?, true)
}

/// If the first snapshot has not reached the path, `may_prepare` has it finished first.
fn is_recorded(session: &Shared, path: &RelPath, may_prepare: bool) -> Result<bool> {
    let found = session.read(|reader| {
        let why_skipped = reader
            .stored_tree()?
            .map(|tree| tree.get(path).why_skipped());
        Ok(why_skipped
            .filter(|why| *why != Some(SkipReason::Unseen))
            .map(|why| why.is_none()))
    })?;
    match found {
        Some(None) if may_prepare => {
            prepare(session)?;
            is_recorded(session, path, false)
        }
        found => Ok(found.flatten() == Some(true)),
    }
}

fn parse_event(line: &[u8]) -> Result<Event> {
    serde_json::from_slice(line).map_err(bad_json)
}

pub fn surface(session: &Shared) -> Result<Vec<Event>> {
    let lines = session.read(|reader| reader.log.lines_at(reader.state.surface.iter().copied()))?;
    lines
        .iter()
        .flatten()
        .map(|line| parse_event(line))
        .collect()
}

pub fn events(session: &Shared) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    session.read(|reader| {
        reader.log.each_line(|line| {
            events.push(parse_event(line)?);
            Ok(())
        })
    })?;
    Ok(events)
}

pub fn turn_page(session: &Shared, page: &Page) -> Result<TurnPage> {
    if page.limit == Some(0) {
        return Err(Error::invalid(
            "a page must have room for at least one turn",
        ));
    }
    if page.all_sessions {
        return workspace::turn_page(session, page);
    }
    let page = session.read(|reader| {
        history::whole_turn_page(
            reader.location,
            reader.log,
            page,
            &reader.settings.test_commands,
        )
    })?;
    Ok(page.unwrap_or_default())
}

pub fn outline(session: &Shared) -> Result<Vec<TurnOutline>> {
    // Agents ask this at each prompt, and should not wait for a sweep. Only a journal needs the lock.
    let location = session.location();
    if let Ok(log) = Log::peek(location.home.shared_disk(), &location.folder)
        && !journal::exists(location.disk(), &location.folder)?
    {
        return Ok(history::outline(log.state()));
    }
    let turns = session.read(|reader| Ok(history::outline(reader.state)))?;
    Ok(turns.unwrap_or_default())
}

/// Logs what is on disk now, so that the newest logged version is not the last that can be restored.
pub fn log_current_versions(session: &Shared) -> Result<()> {
    if session.read(|reader| Ok(reader.state.files.baseline.is_some()))? == Some(true) {
        // On a full disk, the earlier versions must still be listed.
        let _ = session.write(observe_known);
    }
    Ok(())
}

pub fn versions(session: &Shared, path: &str) -> Result<Vec<Version>> {
    let path = session.location().inside(path)?;
    log_current_versions(session)?;
    let versions = session.read(|reader| history::versions(reader.log, &path))?;
    Ok(versions
        .into_iter()
        .flatten()
        .map(|found| found.version)
        .collect())
}

pub fn read_before(session: &Shared, path: &str, seq: EventSeq, out: &mut dyn Write) -> Result<()> {
    let path = session.location().inside(path)?;
    if session.read(|reader| Ok(reader.state.has_partial_baseline()))? == Some(true) {
        prepare(session)?;
    }
    let found =
        session.read(|reader| Ok((entry_before(reader, &path, seq)?, reader.store.reader())))?;
    // The lock is released by now, since `out` may be a pager that waits.
    match found {
        Some((Entry::Link { target, .. }, _)) => {
            Ok(out.write_all(&unescape(&target).unwrap_or_default())?)
        }
        Some((Entry::File { id, size, .. }, store)) => {
            if store.stream(
                Content { id, size },
                &mut |piece| Ok(out.write_all(&piece)?),
            )? {
                return Ok(());
            }
            Err(Error::damaged(format!(
                "that version of {path} has expired, or is damaged"
            )))
        }
        _ => Err(
            Error::not_recorded(format!("no file {path} was recorded before event {seq}"))
                .with_remedy(Remedy::ListVersions),
        ),
    }
}

fn entry_before(reader: Reader, path: &RelPath, seq: EventSeq) -> Result<Entry> {
    history::require_event(reader.state, seq)?;
    let mut firsts = history::first_changes(reader.log, seq, std::slice::from_ref(path))?;
    if let Some(first) = firsts.remove(path) {
        return Ok(first.before);
    }
    let tree = reader.stored_tree()?.unwrap_or_default();
    Ok(tree.get(path).into_owned())
}

pub fn resumable(session: &Shared) -> Result<Vec<Resumable>> {
    let location = session.location();
    let (settings, _) = session.fresh_settings();
    let since = location.disk().now() - DAY;
    let mut offered = Vec::new();
    for stored in location.home.sessions_of(&location.root)? {
        if stored.may_be_written_since(since)
            && let Some(log) = location.home.peek(&stored.folder)
            && !log.state().finished
            && let Ok(Some(found)) = history::resumable(&log, &settings.test_commands)
            && found
                .checkpoints
                .last()
                .is_some_and(|last| last.time >= since.millis().0)
        {
            offered.push(found);
        }
    }
    Ok(offered)
}
