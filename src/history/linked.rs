//! Showing what a turn did in the other workspaces that it worked in.
//!
//! Their logs are read without their locks. One that is gone or damaged is passed over, as undo
//! leaves it too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::selection::Selection;
use super::timeline;
use crate::error::Result;
use crate::git;
use crate::home::Location;
use crate::log::{Link, Log, Turn};
use crate::model::{EventSeq, PathNote, PathNoteKind, TurnSeq, path_from_text, path_to_text};
use crate::protocol::review::{CallInfo, Page, TurnInfo, TurnPage};
use crate::protocol::rewind::GitWork;

/// Another workspace in which some of a session's turns have worked.
pub struct Linked {
    pub root: PathBuf,
    pub log: Log,
    /// Each of those turns, and the turn there that is one with it.
    turns: BTreeSet<(TurnSeq, TurnSeq)>,
}

impl Linked {
    /// The workspaces that the meant turns of `log` lead to, directly or through one another.
    pub fn find(
        location: &Location,
        log: &Log,
        is_meant: impl Fn(TurnSeq) -> bool,
    ) -> Result<Vec<Self>> {
        let own = location.sibling(log.session_id())?;
        let links = log.state().links.all.iter();
        let links = links.filter(|link| is_meant(link.turn));
        let mut pending: Vec<_> = links.map(|link| (link.turn, link.clone())).collect();
        let mut found: Vec<Self> = Vec::new();
        while let Some((turn, link)) = pending.pop() {
            let root = link.root();
            if root != own.root && found.iter().all(|known| known.root != root) {
                found.extend(Self::open(&own, &link));
            }
            let Some(other) = found.iter_mut().find(|known| known.root == root) else {
                continue;
            };
            let state = other.log.state();
            // What has been undone there alone is no longer part of a turn that stands.
            let is_undone = log.state().turn(turn).is_some_and(|turn| turn.undone);
            let end = state.end_of(&link).filter(|end| is_undone || !end.undone);
            if end.is_some() && other.turns.insert((turn, link.other_turn)) {
                let onward = state.links.all.iter();
                let onward =
                    onward.filter(|next| next.turn == link.other_turn && !next.began_there);
                pending.extend(onward.map(|next| (turn, next.clone())));
            }
        }
        found.retain(|other| !other.turns.is_empty());
        found.sort_by(|one, other| one.root.cmp(&other.root));
        Ok(found)
    }

    fn open(own: &Location, link: &Link) -> Option<Self> {
        let root = link.root();
        // Only the workspace where a turn began may be no repository.
        let mark = root.join(if link.began_there { "." } else { ".git" });
        own.disk().stat(&mark).ok()??;
        Some(Self {
            log: own.home.peek(&own.at_root(&root).folder)?,
            root,
            turns: BTreeSet::new(),
        })
    }

    /// The turns there, oldest first.
    fn turns_there(&self) -> Vec<&Turn> {
        let seqs: BTreeSet<_> = self.turns.iter().map(|(_, there)| *there).collect();
        let state = self.log.state();
        seqs.into_iter().filter_map(|seq| state.turn(seq)).collect()
    }

    /// The work there that is one with the `chosen` work in `log`, whose turns have led here.
    pub fn counterpart(&self, log: &Log, chosen: &Selection) -> Result<Option<Selection>> {
        let turns = self.turns_there();
        let Some(first) = turns.first().filter(|_| !chosen.is_one_version()) else {
            return Ok(None);
        };
        let Some(call) = chosen.one_call() else {
            let seqs = turns.iter().map(|turn| turn.seq()).collect();
            return Ok(Some(Selection::of_turns(first, seqs)));
        };
        let own_turns = chosen.turns().iter();
        let own_turns: Vec<_> = own_turns.filter_map(|&seq| log.state().turn(seq)).collect();
        let (here, there) = (calls_in(log, &own_turns)?, calls_in(&self.log, &turns)?);
        let own = here.iter().find(|own| own.seq == call.0);
        let same = own.and_then(|own| same_call(own, &here, &there));
        same.map(|same| Selection::of_event(&self.log, EventSeq(same.seq)))
            .transpose()
    }
}

fn calls_in(log: &Log, turns: &[&Turn]) -> Result<Vec<CallInfo>> {
    let turns = timeline::describe_turns(log, turns, &[])?;
    Ok(turns.into_iter().flat_map(|turn| turn.calls).collect())
}

/// The call `there` that is one with `own`. A host may use an id again, so their times decide too.
fn same_call<'a>(own: &CallInfo, here: &[CallInfo], there: &'a [CallInfo]) -> Option<&'a CallInfo> {
    fn nearest<'a>(to: &CallInfo, calls: &'a [CallInfo]) -> Option<&'a CallInfo> {
        let namesakes = calls.iter().filter(|call| call.id == to.id);
        namesakes.min_by_key(|call| call.time.abs_diff(to.time))
    }
    nearest(own, there).filter(|same| nearest(same, here).is_some_and(|back| back.seq == own.seq))
}

/// Describes one page of the turns in `log`, with what they did in every workspace.
pub fn whole_turn_page(
    location: &Location,
    log: &Log,
    page: &Page,
    test_commands: &[String],
) -> Result<TurnPage> {
    let mut page = timeline::turn_page(log, page, test_commands)?;
    let listed: BTreeSet<_> = page.turns.iter().map(|turn| TurnSeq(turn.seq)).collect();
    for other in Linked::find(location, log, |turn| listed.contains(&turn))? {
        let parts = timeline::describe_turns(&other.log, &other.turns_there(), &[]);
        for part in parts.unwrap_or_default() {
            let is_whole = |turn: &&mut TurnInfo| {
                let pair = (TurnSeq(turn.seq), TurnSeq(part.seq));
                other.turns.contains(&pair)
            };
            if let Some(whole) = page.turns.iter_mut().find(is_whole) {
                add_part(location, whole, &other.root, part);
            }
        }
    }
    for turn in &mut page.turns {
        drop_repeats(&location.root, &mut turn.git);
    }
    Ok(page)
}

/// Drops from an added worktree's git work what the repository that added it has told already.
fn drop_repeats(root: &Path, works: &mut Vec<GitWork>) {
    let all = works.clone();
    for work in works.iter_mut() {
        let mut top = root.join(path_from_text(&work.path).unwrap_or_default());
        top.pop();
        let adding = git::added_worktree(&path_to_text(top));
        if let Some(told) = all.iter().find(|other| other.did.contains(&adding)) {
            work.did.retain(|words| !told.did.contains(words));
        }
    }
    works.retain(|work| !work.did.is_empty());
}

/// Adds what a turn did in the workspace at `root`, with the paths as undo names them.
fn add_part(location: &Location, whole: &mut TurnInfo, root: &Path, mut part: TurnInfo) {
    let changes = [&mut part.files, &mut part.folders, &mut part.outside];
    let paths = (changes.into_iter().flatten().map(|change| &mut change.path))
        .chain(part.unprotected.iter_mut().map(|note| &mut note.path))
        .chain(part.git.iter_mut().map(|work| &mut work.path));
    for path in paths {
        *path = location.shown_from(root, path);
    }
    whole.files.extend(part.files);
    whole.folders.extend(part.folders);
    whole.outside.extend(part.outside);
    whole.git.extend(part.git);
    whole.unprotected.extend(part.unprotected);
    // Each session calls the other's workspace unrecorded.
    let is_recorded = |note: &PathNote| {
        let place = location.root.join(&note.path);
        let is_unseen = matches!(note.kind, PathNoteKind::Outside | PathNoteKind::Ignored);
        is_unseen && (place == root || place == location.root)
    };
    whole.unprotected.retain(|note| !is_recorded(note));

    let here = whole.calls.clone();
    for call in &mut whole.calls {
        call.changes += same_call(call, &here, &part.calls).map_or(0, |same| same.changes);
    }
}
