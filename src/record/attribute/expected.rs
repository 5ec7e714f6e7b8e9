//! Whether a call was to be expected to make a change, going by what it declares, runs and prints.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::formatting::characters_changed;
use crate::attribution::Expected;
use crate::disk::IndexedFiles;
use crate::git::worktree_of;
use crate::log::OpenCall;
use crate::model::{Activity, Change, Entry, RelPath, is_usual_output};
use crate::record::ending::Ending;
use crate::scan::is_made_by_a_tool;
use crate::shell::WrittenInOutput;
use crate::transaction::Reader;

/// A longer file is not read to see how it has changed.
pub const LONGEST_COMPARED: u64 = 4 << 20;

/// A formatter may change this many characters, as in `.5` to `0.5`. So may a person, which is why
/// that counts only if the tool was writing just then.
const FEW_CHARACTERS: u32 = 16;

/// What the calls were expected to change, as far as one scan or one revision can tell.
pub struct Expectations<'a> {
    reader: Reader<'a>,
    ending: Option<&'a Ending<'a>>,
    output: WrittenInOutput,
    /// The paths that have left git's index during the call that ends.
    unstaged: &'a HashSet<RelPath>,
    /// Git's index of each repository that has been asked about.
    indexes: RefCell<HashMap<RelPath, Option<IndexedFiles>>>,
}

impl<'a> Expectations<'a> {
    pub fn new(
        reader: Reader<'a>,
        ending: Option<&'a Ending<'a>>,
        unstaged: &'a HashSet<RelPath>,
    ) -> Self {
        let output = ending.and_then(|ending| ending.output);
        Self {
            reader,
            ending,
            output: output.map(WrittenInOutput::parse).unwrap_or_default(),
            unstaged,
            indexes: RefCell::default(),
        }
    }

    /// The strongest reason to expect `change` of `call`, which may have made it.
    pub fn of(&self, call: &OpenCall, change: &Change) -> Option<Expected> {
        let Change {
            path,
            before,
            after,
            ..
        } = change;
        if call.begin.paths.is_some() {
            return Some(Expected::Declared);
        }
        let text = path.to_string();
        let ending = self.ending.filter(|ending| ending.call == call.seq());
        let is_in_output = ending.is_some() && self.output.names(&text, before.is_absent());
        let is_named = match self.reader.state.calls.job_of(call.seq()) {
            Some(job) if job.follows_its_command(change.at.unwrap_or_default().nanos()) => {
                job.names(path)
            }
            Some(job) => job.goes_on_writing(path),
            None => call.begin.names(path),
        };
        if is_named || is_in_output {
            return Some(Expected::Named);
        }

        let command = call.begin.command.as_ref()?;
        let is_program = after.is_file() && after.mode().is_some_and(|mode| mode & 0o100 != 0);
        // Git writes its index last. A quick tool gets the change without this costly look.
        let was_slow = ending
            .and_then(|ending| ending.run.finished())
            .is_some_and(|run| !run.quick);
        let may_format = before.is_file() && after.is_file() && command.may_format(path);
        let is_cleaned = after.is_absent() && command.cleans(path);
        let is_output = (command.builds
            && (is_usual_output(&text, before.is_file_or_link(), is_program)
                || (before.is_absent() && self.is_in_tools_folder(path))))
            || (may_format && self.looks_formatted(change))
            || (command.checks_out && was_slow && self.is_as_git_left_it(change, is_cleaned));
        if is_output {
            Some(Expected::Output)
        } else if after.is_file() && command.has_in_scope(path) {
            Some(Expected::InScope)
        } else {
            may_format.then_some(Expected::Possible)
        }
    }

    /// Whether `path` is or lies in a virtual environment or a cache, whatever that is called.
    fn is_in_tools_folder(&self, path: &RelPath) -> bool {
        let (disk, root) = (self.reader.disk(), &self.reader.location.root);
        let mut folders = path.and_ancestors().filter(|folder| !folder.is_root());
        folders.any(|folder| is_made_by_a_tool(disk, &folder.under(root)))
    }

    /// Whether a file holds the same characters as before, apart from their order, their case and
    /// what formatters change.
    fn looks_formatted(&self, change: &Change) -> bool {
        let Some((old, new)) = versions(self.reader, change) else {
            return false;
        };
        let different = characters_changed(&old, &new);
        let was_writing = change.activity == Some(Activity::Writing);
        different == 0 || (was_writing && different <= FEW_CHARACTERS)
    }

    /// Whether the index says of the changed path just what is on the disk now. That holds for what
    /// git has checked out or removed, and not for what the person has saved or deleted.
    /// `is_cleaned` says that the path is gone from where git removes all that is untracked.
    fn is_as_git_left_it(&self, change: &Change, is_cleaned: bool) -> bool {
        if !is_cleaned && !change.before.is_file_or_link() && !change.after.is_file_or_link() {
            return false;
        }
        let Reader {
            location,
            log,
            state,
            ..
        } = self.reader;
        let Some(top) = state.git.top_of(&change.path) else {
            return false;
        };
        let worktree = worktree_of(location, log, top);
        let place = change.path.under(&location.root);
        let mut indexes = self.indexes.borrow_mut();
        let read_index = || location.disk().git(&worktree)?.indexed_files();
        let index = indexes.entry(top.clone()).or_insert_with(read_index);
        match (
            index,
            RelPath::within(&worktree, &place),
            location.disk().stat(&place),
        ) {
            // The index lacks an untracked file too, whoever has deleted that.
            (Some(_), Some(_), Ok(None))
                if !is_cleaned && !self.unstaged.contains(&change.path) =>
            {
                false
            }
            (Some(index), Some(path), Ok(stat)) => index.describes(path.as_bytes(), stat.as_ref()),
            _ => false,
        }
    }
}

/// A file's bytes before and after a change, if both are stored and short enough to compare.
pub fn versions(reader: Reader, change: &Change) -> Option<(Vec<u8>, Vec<u8>)> {
    let read = |entry: &Entry| {
        let bytes = reader.store.read(&entry.content()?.id, LONGEST_COMPARED);
        bytes.ok()?
    };
    Some((read(&change.before)?, read(&change.after)?))
}
