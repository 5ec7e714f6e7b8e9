//! Recording the turns that go on to other workspaces: worktrees, and other git repositories.
//!
//! Each gets a linked session of its own, with a turn that is linked to the one here. This session
//! logs every call, and passes on to the others those that concern them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::{MAX_FILES, is_too_large};
use super::call;
use super::capture;
use super::describe::{Described, describe};
use super::jobs;
use super::saves;
use super::turn;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Layout, worktree_of};
use crate::history::turn_refs;
use crate::home::{Location, is_too_wide, is_worktree};
use crate::log::Link;
use crate::log::event::Body;
use crate::model::{Notice, NoticeKind, RelPath, SkipReason, TurnSeq, path_to_text};
use crate::protocol::call::{Call, CallBegun, CallEnded, End};
use crate::protocol::record::{Prompt, TurnBegun, TurnEnded};
use crate::transaction::{Reader, Shared};

/// Begins a call here, and in each other workspace that it may change.
/// A guarded call that finds no turn begins one.
pub fn begin_call(session: &Shared, call: &Call) -> Result<CallBegun> {
    let may_begin_turn = call.guarded == Some(true) && call.turn.is_none() && call.prompt.is_none();
    match begin_everywhere(session, call) {
        Err(error) if error.kind() == ErrorKind::NoTurn && may_begin_turn => {
            begin_turn(session, Prompt::unseen("(no prompt)").id(Prompt::MISSING))?;
            begin_everywhere(session, call)
        }
        begun => begun,
    }
}

fn begin_everywhere(session: &Shared, call: &Call) -> Result<CallBegun> {
    let location = session.location();
    let mut description = describe(location, call.clone())?;
    let tops = other_tops(location, &description);
    if tops.is_empty() {
        return call::begin(session, call, &description);
    }
    let turn = session.read(|reader| {
        let mut open = reader.state.calls.open.iter();
        match open.find(|open| open.begin.id == call.id) {
            // A request that comes again may not have reached the other workspaces yet.
            Some(open) => Ok(open.begin.turn),
            None => call::turn_to_join(reader.state, call, false),
        }
    })?;
    // A request that comes too early gets the answer that it would get anyway.
    let Some(turn) = turn else {
        return call::begin(session, call, &description);
    };

    let mut turns_by_root = BTreeMap::new();
    for top in tops {
        let linked = root_for(session, &top).and_then(|root| {
            if root != location.root {
                require_small(session, &root, &top, &description)?;
                let other_turn = linked_turn(session, turn, &*open(session, &root)?)?;
                turns_by_root.insert(root, other_turn);
            }
            Ok(())
        });
        let failure = linked.err().map(|error| not_recorded(&top, &error));
        description.outside.extend(failure);
    }
    // What removes a whole workspace is still this session's to name or to save.
    let is_theirs = |path: &Path| {
        let mut roots = turns_by_root.keys();
        roots.any(|root| path != root && path.starts_with(root))
    };
    description.limit_to(location, |path| !is_theirs(path));

    // This comes first, since a host may stop waiting for another workspace's first snapshot.
    let mut begun = call::begin(session, call, &description)?;
    for (root, other_turn) in turns_by_root {
        match begin_there(session, other_turn, &root, call) {
            Ok(there) => {
                begun.protected &= there.protected;
                begun.warn(there.notices.iter().map(|notice| notice.in_root(&root)));
            }
            Err(error) => {
                begun.protected = false;
                begun.warn([not_recorded(&root, &error)]);
            }
        }
    }
    Ok(begun)
}

fn not_recorded(root: &Path, error: &Error) -> Notice {
    let message = format!("{} could not be recorded: {error}", root.display());
    Notice::new(NoticeKind::NotSaved, message)
}

/// Fails if a call at `top` needs a whole first snapshot of `root`, and that would be too large.
fn require_small(session: &Shared, root: &Path, top: &Path, description: &Described) -> Result<()> {
    let other = open(session, root)?;
    let needs_all = description.event.paths.is_none() || other.fresh_settings().0.protects();
    if !needs_all || other.read(|reader| Ok(reader.state.has_whole_baseline()))? == Some(true) {
        return Ok(());
    }
    let too_large = Error::not_recorded(format!(
        "it holds more than {MAX_FILES} files or 1 GiB; start the agent there to record it"
    ));
    // Measuring takes time too, so a turn does it once.
    let warning = not_recorded(top, &too_large);
    let is_known = session.read(|reader| Ok(reader.state.warnings.contains(&warning)))?;
    // A session that is dropped afterwards, since measuring uses up what a watcher has reported.
    if is_known == Some(true) || session.at_root(root, false)?.write(is_too_large)? {
        return Err(too_large);
    }
    Ok(())
}

/// The tops of the git worktrees that a call may change, other than the one around the root.
fn other_tops(location: &Location, description: &Described) -> BTreeSet<PathBuf> {
    let top_around = |place: PathBuf| {
        let mut folders = place.ancestors();
        let is_top = |folder: &&Path| {
            location.root.starts_with(folder) || is_worktree(location.disk(), folder)
        };
        let top = folders.find(is_top)?;
        let is_barred = location.root.starts_with(top)
            || is_too_wide(top)
            || top.starts_with(location.home.path())
            || top.iter().any(|name| name == ".git");
        (!is_barred).then(|| top.to_owned())
    };
    let places = description.places(location).into_iter();
    places.filter_map(top_around).collect()
}

/// The workspace that answers for the worktree at `top`: one around it, or itself.
fn root_for(session: &Shared, top: &Path) -> Result<PathBuf> {
    // The innermost comes first, since those around it may ignore all of it.
    let entered = all_entered(session)?;
    for root in entered.iter().rev().filter(|root| top.starts_with(root)) {
        if root == top || answers_for(&*open(session, root)?, top).unwrap_or_default() {
            return Ok(root.clone());
        }
    }
    if answers_for(session, top)? {
        return Ok(session.location().root.clone());
    }
    Ok(top.to_owned())
}

/// Whether a session records `folder`, or says that this is never recorded: it is excluded, or it
/// is ignored and no worktree of the session's own repositories.
fn answers_for(session: &Shared, folder: &Path) -> Result<bool> {
    let location = session.location();
    let Some(path) = RelPath::within(&location.root, folder) else {
        return Ok(false);
    };
    if !location.is_stored()? {
        return Ok(false);
    }
    session.write(|transaction| {
        transaction.skip_flush();
        let known = |reader: Reader| reader.tree().map(|tree| tree.get(&path).into_owned());
        let is_settled = known(transaction.reader()).is_some_and(|entry| {
            !entry.is_absent() && entry.why_skipped() != Some(SkipReason::Unseen)
        });
        if !is_settled {
            capture::observe_at(transaction, &path)?;
        }
        let entry = known(transaction.reader()).unwrap_or_default();
        Ok(match entry.why_skipped() {
            Some(SkipReason::Excluded) => true,
            Some(SkipReason::Ignored) => !is_own_worktree(transaction.reader(), folder)?,
            _ => entry.is_folder(),
        })
    })
}

/// Whether `folder` is a worktree of one of the repositories that a session records.
fn is_own_worktree(reader: Reader, folder: &Path) -> Result<bool> {
    let Some(layout) = Layout::find(reader.disk(), folder)? else {
        return Ok(false);
    };
    for top in reader.state.git.repositories.keys().chain([RelPath::ROOT]) {
        let worktree = worktree_of(reader.location, reader.log, top);
        if Layout::find(reader.disk(), &worktree)?.is_some_and(|own| own.shared == layout.shared) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The linked session at `root`, which stays open as long as this one does.
fn open(session: &Shared, root: &Path) -> Result<Arc<Shared>> {
    session.kept_open_at(root, saves::start_recording)
}

/// Begins a call in the workspace at `root`, in that one's `turn`.
fn begin_there(session: &Shared, turn: TurnSeq, root: &Path, call: &Call) -> Result<CallBegun> {
    let (location, other) = (session.location(), open(session, root)?);
    let absolute = |text: &str| location.absolute(text).map(path_to_text);
    let paths = call.paths.iter().flatten().map(|text| absolute(text));
    let outlives_turn = call.turn.is_some() || call.guarded == Some(true);
    let call = Call {
        paths: Some(paths.collect::<Result<_>>()?),
        folder: Some(absolute(call.folder.as_deref().unwrap_or_default())?),
        turn: Some(turn),
        // Only a call that outlives its turn needs a holder there. For undo, the one here serves.
        detached: Some(!outlives_turn || call.detached == Some(true)),
        holder: None,
        prompt: None,
        ..call.clone()
    };
    let mut description = describe(other.location(), call.clone())?;
    description.limit_to(other.location(), |path| {
        path != root && path.starts_with(root)
    });
    match call::begin(&other, &call, &description) {
        // An earlier call of this id has been closed in the first workspace alone.
        Err(error) if error.kind() == ErrorKind::CallOpen => {
            call::end(&other, &End::new(&call.id).status_unknown(true))?;
            call::begin(&other, &call, &description)
        }
        begun => begun,
    }
}

/// The turn of `other` that is one with `turn`. It is begun and linked if need be.
fn linked_turn(session: &Shared, turn: TurnSeq, other: &Shared) -> Result<TurnSeq> {
    let (here, there) = (session.location(), other.location());
    let known = session.read(|reader| {
        let mut links = reader.state.links.all.iter();
        let link = links.rfind(|link| link.turn == turn && link.root() == there.root);
        Ok((link.cloned(), turn_refs(reader.log, &[turn])?.pop()))
    })?;
    let (link, named) = known.unwrap_or_default();
    if let Some(link) = link {
        let stands =
            other.read(|reader| Ok(reader.state.end_of(&link).is_some_and(|turn| !turn.undone)))?;
        if stands == Some(true) {
            return Ok(link.other_turn);
        }
    }

    let named = named.ok_or_else(call::no_turn)?;
    let prompt = Prompt {
        id: named.id,
        ..Prompt::new(named.text)
    };
    there.set_first_root(&here.root)?;
    let other_turn = TurnSeq(turn::begin(other, prompt)?.seq);
    let log_link =
        |session: &Shared, link| session.write(|transaction| transaction.append(Body::Link(link)));
    let back = Link {
        turn: other_turn,
        root: path_to_text(&here.root),
        other_turn: turn,
        began_there: true,
    };
    log_link(other, back)?;
    let forth = Link {
        turn,
        root: path_to_text(&there.root),
        other_turn,
        began_there: false,
    };
    log_link(session, forth)?;
    Ok(other_turn)
}

/// Ends a call here, and wherever else it is open.
pub fn end_call(session: &Shared, end: &End) -> Result<CallEnded> {
    let mut ended = call::end(session, end)?;
    if ended.entered.is_empty() {
        return Ok(ended);
    }
    let folder = session
        .location()
        .absolute(end.folder.as_deref().unwrap_or_default());
    let end = End {
        call: None,
        folder: folder.ok().map(path_to_text),
        ..end.clone()
    };
    for root in std::mem::take(&mut ended.entered) {
        match open(session, &root).and_then(|other| call::end(&other, &end)) {
            Ok(there) => add_ending(session.location(), &root, there, &mut ended),
            Err(error) if error.kind() == ErrorKind::UnknownCall => {}
            Err(error) => ended.warn([failed_in(&root, &error)]),
        }
    }
    Ok(ended)
}

fn add_ending(location: &Location, root: &Path, there: CallEnded, ended: &mut CallEnded) {
    let shown = |path: &String| location.shown_from(root, path);
    ended.changed.extend(there.changed.iter().map(shown));
    ended.folders.extend(there.folders.iter().map(shown));
    ended.outside.extend(there.outside.iter().map(shown));
    for mut note in there.unprotected {
        note.path = shown(&note.path);
        ended.unprotected.push(note);
    }
    ended.warn(there.notices.iter().map(|notice| notice.in_root(root)));
}

fn failed_in(root: &Path, error: &Error) -> Notice {
    let message = format!("what has changed could not be recorded yet: {error}");
    Notice::new(NoticeKind::CaptureFailed, message).in_root(root)
}

/// Begins a turn, and brings up to date the other workspaces in which work may have ended.
pub fn begin_turn(session: &Shared, prompt: Prompt) -> Result<TurnBegun> {
    let ended_jobs = prompt.ended_jobs.clone().unwrap_or_default();
    let mut begun = turn::begin(session, prompt)?;
    for root in std::mem::take(&mut begun.entered) {
        let closed = open(session, &root).and_then(|other| close_calls(&other));
        begun.warn(closed.err().map(|error| failed_in(&root, &error)));
    }
    if !ended_jobs.is_empty() {
        for root in all_entered(session)? {
            let logged = open(session, &root).and_then(|other| end_jobs(&other, &ended_jobs));
            begun.warn(logged.err().map(|error| failed_in(&root, &error)));
        }
    }
    Ok(begun)
}

fn all_entered(session: &Shared) -> Result<BTreeSet<PathBuf>> {
    let entered = session.read(|reader| Ok(reader.state.links.entered_by(|_| true)))?;
    Ok(entered.unwrap_or_default())
}

/// Closes the calls whose end never came.
fn close_calls(other: &Shared) -> Result<()> {
    if other.read(|reader| Ok(reader.state.calls.open.is_empty()))? == Some(false) {
        turn::end(other)?;
    }
    Ok(())
}

/// Logs the end of the job that the host knows as `id`, in every workspace.
pub fn end_job(session: &Shared, id: &str) -> Result<()> {
    let ids = [id.to_owned()];
    end_jobs(session, &ids)?;
    for root in all_entered(session)? {
        end_jobs(&*open(session, &root)?, &ids)?;
    }
    Ok(())
}

/// Logs the end of the jobs that the host knows by these ids.
fn end_jobs(other: &Shared, ids: &[String]) -> Result<()> {
    let ended = other.read(|reader| Ok(jobs::hosted_as(reader.state, ids)))?;
    let Some(ended) = ended.filter(|ended| !ended.is_empty()) else {
        return Ok(());
    };
    other.write(|transaction| {
        capture::observe_known(transaction)?;
        jobs::log_ends(transaction, &ended)
    })
}

/// Ends the turn in every workspace that it has entered.
pub fn end_turn(session: &Shared) -> Result<TurnEnded> {
    let mut ended = turn::end(session)?;
    for root in std::mem::take(&mut ended.entered) {
        match open(session, &root).and_then(|other| turn::end(&other)) {
            Ok(there) => ended.warn(there.notices.iter().map(|notice| notice.in_root(&root))),
            Err(error) => ended.warn([failed_in(&root, &error)]),
        }
    }
    Ok(ended)
}

/// Marks the sessions in the other workspaces as finished. One that is gone needs no mark.
pub fn finish_others(session: &Shared) -> Result<()> {
    for root in all_entered(session)? {
        let _ = open(session, &root).and_then(|other| turn::finish(&other));
    }
    Ok(())
}
