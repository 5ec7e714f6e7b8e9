//! The diff of a turn, a call or a version, in every workspace that it worked in.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::history::{self, DiffStyle, Linked, Selection};
use crate::home::Location;
use crate::model::{EventSeq, RelPath, path_from_text, path_to_text};
use crate::protocol::FileDiffs;
use crate::protocol::review::{Diff, TurnInfo};
use crate::protocol::turn::TurnRef;
use crate::record::expiry::require_kept;
use crate::transaction::{Reader, Shared, Transaction};

pub fn diff(session: &Shared, diff: &Diff) -> Result<FileDiffs> {
    let location = session.location();
    let places = places_named(session, diff.paths.as_deref().unwrap_or_default())?;
    let mut turn = None;
    // Each workspace's root, changes and store. The patches are made once the locks are released.
    let mut parts = Vec::new();
    let mut add_part = |reader: Reader, selection: &Selection| -> Result<()> {
        let root = &reader.location.root;
        let mut changes = history::changes_to_show(reader.log, selection)?;
        changes.retain(|change| is_named(&change.path.under(root), &places));
        parts.push((root.clone(), changes, reader.store.reader()));
        Ok(())
    };

    let elsewhere = session.read(|reader| {
        if diff.seq.is_none() {
            turn = last_turn_to_change(reader, &places)?;
        }
        let Some(seq) = diff.seq.or(turn.as_ref().map(|turn| EventSeq(turn.seq))) else {
            return Ok(Vec::new());
        };
        let mut selection = Selection::of_event(reader.log, seq)?;
        require_kept(reader.state, seq)?;
        if let Some(last) = diff.through {
            selection = selection.through(reader.state, last)?;
        }
        add_part(reader, &selection)?;
        let mut elsewhere = Vec::new();
        for other in Linked::find(location, reader.log, |turn| selection.has_turn(turn))? {
            let there = other.counterpart(reader.log, &selection)?;
            elsewhere.extend(there.map(|there| (other.root, there)));
        }
        Ok(elsewhere)
    })?;
    if let (None, Some(seq)) = (&elsewhere, diff.seq) {
        let message = format!("number {seq} is no turn or call");
        return Err(Error::new(ErrorKind::NoTurn, message));
    }
    for (root, selection) in elsewhere.into_iter().flatten() {
        session.write_across(&[root], |transactions| {
            transactions.iter_mut().for_each(Transaction::skip_flush);
            let there = transactions.last().map(Transaction::reader);
            there.map_or(Ok(()), |reader| add_part(reader, &selection))
        })?;
    }

    let mut files = Vec::new();
    for (root, changes, store) in parts {
        let git_hash = || location.disk().git(&root).map(|git| git.object_hash());
        let style = DiffStyle {
            blob_hash: (diff.binary == Some(true)).then(|| git_hash().unwrap_or_default()),
            stat_only: diff.stat.unwrap_or_default(),
            context: diff.context,
            name: &|path: &RelPath| name_of(location, &root, path),
        };
        for mut file in history::diff(location.disk(), &store, changes, style)? {
            file.workspace = (root != location.root).then(|| path_to_text(&root));
            files.push(file);
        }
    }
    Ok(FileDiffs { files, turn })
}

fn name_of(own: &Location, root: &Path, path: &RelPath) -> String {
    own.shown_from(root, &path.to_string())
}

/// Where the named paths lie. Each must be in some workspace of the session's turns.
fn places_named(session: &Shared, named: &[String]) -> Result<Vec<PathBuf>> {
    let location = session.location();
    let place_of = |text: &String| {
        let refusal = match location.inside(text) {
            Ok(path) => return Ok(path.under(&location.root)),
            Err(refusal) => refusal,
        };
        let linked = session.read(|reader| Linked::find(location, reader.log, |_| true))?;
        let is_linked = |place: &PathBuf| {
            let mut others = linked.iter().flatten();
            others.any(|other| place.starts_with(&other.root))
        };
        let places = location.places_of(&location.root.join(path_from_text(text)?))?;
        places.into_iter().find(is_linked).ok_or(refusal)
    };
    named.iter().map(place_of).collect()
}

fn is_named(place: &Path, named: &[PathBuf]) -> bool {
    named.is_empty() || named.iter().any(|folder| place.starts_with(folder))
}

/// The newest turn that stands and changed a file. With `places`, the file must be among those.
fn last_turn_to_change(reader: Reader, places: &[PathBuf]) -> Result<Option<TurnRef>> {
    let root = &reader.location.root;
    let is_chosen = |text: &str| {
        let path = path_from_text(text).unwrap_or_default();
        is_named(&root.join(path), places)
    };
    let is_wanted = |turn: &TurnInfo| {
        !turn.state.is_undone() && turn.files.iter().any(|file| is_chosen(&file.path))
    };
    let found = history::newest_turn(reader.location, reader.log, is_wanted)?;
    Ok(found.map(|TurnInfo { seq, id, text, .. }| TurnRef { seq, id, text }))
}
