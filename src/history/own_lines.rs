//! What calls changed in each file, without what the person changed between them.

use std::collections::{BTreeMap, HashMap};

use crate::error::Result;
use crate::model::{Change, ObjectId, RelPath};
use crate::plan::{Merged, Series, merge};
use crate::store::Store;

#[derive(Default)]
pub struct OwnLines {
    /// Sorted by path. A path has several only if their lines cannot be told apart in one.
    pub changes: Vec<Change>,
    /// Versions that never were on the disk: a file's last one, without the calls' lines.
    pub merged: HashMap<ObjectId, Vec<u8>>,
}

impl OwnLines {
    /// Joins the `changes` to each path. They are oldest first.
    pub fn of(changes: Vec<Change>, store: &Store) -> Result<Self> {
        // A run is a series of changes with nobody else's between them.
        let mut runs: BTreeMap<RelPath, Vec<Change>> = BTreeMap::new();
        for change in changes {
            let earlier = runs.entry(change.path.clone()).or_default();
            match earlier.last_mut().filter(|run| run.after == change.before) {
                Some(run) => run.after = change.after,
                None => earlier.push(change),
            }
        }
        let mut own = Self::default();
        for runs in runs.into_values() {
            match own.join(&runs, store)? {
                Some(joined) => own.changes.push(joined),
                None => own.changes.extend(runs),
            }
        }
        Ok(own)
    }

    /// One change that leads from what undo would leave to the last state.
    fn join(&mut self, runs: &[Change], store: &Store) -> Result<Option<Change>> {
        let Some((last, earlier)) = runs.split_last() else {
            return Ok(None);
        };
        let mut joined = last.clone();
        let mut series = Series::new(&self.merged);
        for run in earlier.iter().rev() {
            let read = |content: crate::model::Content| store.read(&content.id, content.size);
            match merge(
                &run.after,
                &joined.before,
                &run.before,
                &read,
                &mut self.merged,
            )? {
                Merged::Clean(before) => joined.before = before,
                Merged::Conflict(_) => return Ok(None),
            }
            series.advance(&joined.before, &mut self.merged);
        }
        Ok(Some(joined))
    }
}
