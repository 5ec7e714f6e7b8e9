//! Looking at all the sessions of a workspace together.
//!
//! The others are read without their locks, and one whose log is damaged is passed over.

use crate::error::{Error, Result};
use crate::history;
use crate::home::DEFAULT_ID;
use crate::home::Location;
use crate::log::{Log, Turn};
use crate::model::{Millis, TurnSeq, path_from_text};
use crate::protocol::review::{Page, TurnInfo, TurnPage, Version};
use crate::protocol::turn::Suggestion;
use crate::transaction::Shared;

/// What `look` finds in each log.
fn in_each_log<T: Send>(
    session: &Shared,
    look: impl Fn(&Log) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let location = session.location();
    let own = session.read(|reader| look(reader.log))?;
    let others = location.disk().map(&location.siblings()?, 4, |stored| {
        look(&location.home.peek(&stored.folder)?).ok()
    });
    Ok(others.into_iter().rev().chain([own]).flatten().collect())
}

pub fn turn_page(session: &Shared, page: &Page) -> Result<TurnPage> {
    if page.before.is_some() {
        return Err(Error::invalid(
            "the turns of all sessions have one page; raise the limit",
        ));
    }
    let (settings, _) = session.fresh_settings();
    let by_session = in_each_log(session, |log| {
        let turns =
            history::whole_turn_page(session.location(), log, page, &settings.test_commands)?.turns;
        let order_of = |turn: &TurnInfo| log.state().turn(TurnSeq(turn.seq)).map(|turn| turn.order);
        Ok(turns
            .into_iter()
            .map(|turn| (order_of(&turn), turn))
            .collect::<Vec<_>>())
    })?;
    let mut turns: Vec<_> = by_session.into_iter().flatten().collect();
    turns.sort_by_key(|(order, _)| *order);
    let too_many = turns.len().saturating_sub(page.limit.unwrap_or(usize::MAX));
    Ok(TurnPage {
        turns: turns
            .into_iter()
            .skip(too_many)
            .map(|(_, turn)| turn)
            .collect(),
        earlier: None,
    })
}

pub fn versions(session: &Shared, path: &str) -> Result<Vec<Version>> {
    let path = session.location().inside(path)?;
    let by_session = in_each_log(session, |log| history::versions(log, &path))?;
    Ok(history::interleave(by_session))
}

/// The newest turn that `is_wanted`. A conversation's own turns come first. The default session is
/// no conversation, so there the newest of any session wins.
pub fn suggest(
    session: &Shared,
    is_wanted: impl Fn(&TurnInfo) -> bool,
) -> Result<Option<Suggestion>> {
    let location = session.location();
    let own = session.read(|reader| history::newest_turn(location, reader.log, &is_wanted))?;
    let mut best = own.flatten();
    if best.is_none() || location.id == DEFAULT_ID {
        for stored in location.siblings()? {
            let best_time = best.as_ref().map(|best| best.time);
            if best_time.is_some_and(|time| !stored.may_be_written_since(Millis(time).nanos())) {
                break;
            }
            let log = location.home.peek(&stored.folder);
            let found =
                log.and_then(|log| history::newest_turn(location, &log, &is_wanted).ok()?);
            best = found.filter(|found| Some(found.time) > best_time).or(best);
        }
    }
    Ok(best.map(|turn| Suggestion {
        session: turn.session,
        seq: turn.seq,
        text: turn.text,
        time: turn.time,
        state: turn.state,
    }))
}

pub fn last_change(session: &Shared) -> Result<Option<Suggestion>> {
    suggest(session, |turn| {
        turn.has_changes() && !turn.state.is_undone()
    })
}

pub fn is_at_rest(location: &Location) -> bool {
    // A log that a starting helper has only just made has no header yet.
    let Ok(log) = Log::peek(location.home.shared_disk(), &location.folder) else {
        return location.is_stored().is_ok_and(|is_stored| !is_stored);
    };
    let state = log.state();
    let prompt = state
        .last_prompt
        .and_then(|prompt| state.turn(prompt.seq.as_turn()));
    let has_own_news = state
        .own_writes
        .last
        .is_some_and(|write| prompt.is_none_or(|turn| turn.place.seq < write.seq));
    let now = location.disk().now().millis();
    let has_other_news =
        || prompt.is_some_and(|turn| !put_back_since(location, turn.time, now).is_empty());
    let last = state.turns.last().map(Turn::seq);
    let is_alone = state.links.written_in.is_empty()
        && state.links.entered_by(|turn| Some(turn) == last).is_empty();
    is_alone
        && !state.awaits_changes()
        && state.stayed.is_empty()
        && !has_own_news
        && !has_other_news()
}

/// The files that other sessions put back between the previous prompt and `turn`.
pub fn put_back_by_others(location: &Location, turn: &Turn) -> Vec<String> {
    let since = turn.previous_prompt;
    since.map_or_else(Vec::new, |since| put_back_since(location, since, turn.time))
}

/// The files that this session's undos and redos put back in other workspaces, between the previous
/// prompt and `turn`.
pub fn put_back_in_other_workspaces(location: &Location, turn: &Turn) -> Vec<String> {
    let since = turn.previous_prompt.unwrap_or_default();
    let roots = turn.written_in.iter().flat_map(|root| path_from_text(root));
    let mut files = Vec::new();
    for root in roots.filter(|root| *root != location.root) {
        if let Some(log) = location.home.peek(&location.at_root(&root).folder) {
            let paths = history::put_back_between(&log, since, turn.time).unwrap_or_default();
            files.extend(paths.iter().map(|path| location.shown_from(&root, path)));
        }
    }
    files
}

fn put_back_since(location: &Location, since: Millis, until: Millis) -> Vec<String> {
    let mut files = Vec::new();
    for stored in location.siblings().unwrap_or_default() {
        if stored.may_be_written_since(since.nanos())
            && let Some(log) = location.home.peek(&stored.folder)
        {
            files.extend(history::put_back_between(&log, since, until).unwrap_or_default());
        }
    }
    files.sort();
    files.dedup();
    files
}
