//! The phases in which steps are taken in the workspace.
//!
//! Every new file is first written under a temporary name and flushed. Only then is anything
//! removed or renamed into place, and each path is checked just before it is touched. Files
//! with several names come last, since they are written in place.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::in_place::Attempt;
use super::journal::{Journal, OWNER_ALL};
use super::links::ComingFolders;
use super::stage::{StagedStep, stage};
use super::writer::Writer;
use super::{in_place, swap};
use crate::disk::FlushBatch;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Entry, RelPath, Step};

/// What to do about a path that is not as its step expects.
#[derive(Clone, Copy, PartialEq)]
pub enum OnSurprise {
    Fail,
    /// Leave that path, and go on with the others.
    Skip,
}

/// The paths that were not as expected. They take no part in the later phases.
struct Surprises {
    policy: OnSurprise,
    paths: BTreeSet<RelPath>,
}

impl Surprises {
    fn add(&mut self, path: &RelPath) -> Result<()> {
        if self.policy == OnSurprise::Fail {
            let message = format!(
                "{path} changed while it was being restored, or another program is writing it, so \
                 nothing was done; try again"
            );
            return Err(Error::new(ErrorKind::Stale, message));
        }
        self.paths.insert(path.clone());
        Ok(())
    }

    /// Runs one phase for each step. `phase` returns whether the path was as expected.
    fn run<'s>(
        &mut self,
        steps: impl IntoIterator<Item = &'s StagedStep>,
        phase: impl Fn(&StagedStep) -> Result<bool>,
    ) -> Result<()> {
        for staged in steps {
            if !self.paths.contains(&staged.step.path) && !phase(staged)? {
                self.add(&staged.step.path)?;
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Takes the journal's own steps, and does not flush their folders yet.
    pub fn take_all_steps(&self, journal: &Journal) -> Result<()> {
        let steps: Vec<_> = journal.staged_steps().collect();
        self.take_steps(&steps, OnSurprise::Fail).map(drop)
    }

    /// `steps` are sorted by path. Returns the paths that were skipped.
    pub fn take_steps(
        &self,
        steps: &[StagedStep],
        policy: OnSurprise,
    ) -> Result<BTreeSet<RelPath>> {
        let mut surprises = Surprises {
            policy,
            paths: BTreeSet::new(),
        };
        let innermost_first = || steps.iter().rev();
        let folders = steps.iter().filter(|staged| staged.step.new.is_folder());
        let shared = in_place::choose(self, steps)?;
        let (in_place, files_and_links): (Vec<_>, Vec<_>) = steps
            .iter()
            .filter(|staged| staged.step.new.is_file_or_link())
            .partition(|staged| shared.contains(&staged.step.path));

        surprises.run(steps, |staged| self.unlock_folder(&staged.step))?;
        let coming = ComingFolders::of(self.root, steps.iter().map(|staged| &staged.step));
        self.stage_all(&files_and_links, &coming, &mut surprises)?;
        surprises.run(innermost_first(), |staged| self.remove_old(staged))?;
        surprises.run(folders, |staged| self.put_in_place(staged))?;
        self.put_all_in_place(files_and_links, &mut surprises)?;
        let refused = self.write_all_in_place(&in_place, &mut surprises)?;
        self.stage_all(&refused, &coming, &mut surprises)?;
        self.put_all_in_place(refused, &mut surprises)?;
        surprises.run(innermost_first(), |staged| {
            self.finish_folder(&staged.step.path, &staged.step.new)
        })?;
        Ok(surprises.paths)
    }

    /// Lets the owner write in a read-only folder for the time being.
    fn unlock_folder(&self, step: &Step) -> Result<bool> {
        let Entry::Folder { mode, .. } = step.old else {
            return Ok(true);
        };
        if !self.inspector().holds(&step.path, &step.old)? {
            return Ok(false);
        }
        if mode & OWNER_ALL != OWNER_ALL {
            self.disk
                .set_folder_mode(&step.path.under(self.root), mode | OWNER_ALL)?;
        }
        Ok(true)
    }

    /// Writes and flushes each new file and link under its temporary name.
    fn stage_all(
        &self,
        steps: &[&StagedStep],
        coming: &ComingFolders,
        surprises: &mut Surprises,
    ) -> Result<()> {
        let batch = FlushBatch::new(self.disk, steps.len());
        let results = self
            .disk
            .map(steps, 8, |staged| stage(self, staged, coming, &batch));
        for (staged, is_staged) in steps.iter().zip(results) {
            if !is_staged? {
                surprises.add(&staged.step.path)?;
            }
        }
        batch.finish().map_err(Error::flush)
    }

    /// Removes what a rename cannot replace.
    fn remove_old(&self, staged: &StagedStep) -> Result<bool> {
        let Step { path, old, new } = &staged.step;
        if old.is_file_or_link() && !new.is_file_or_link() {
            return swap::remove(self, staged);
        }
        if old.is_folder() && !new.is_folder() {
            if !self.inspector().has_real_parents(path)? {
                return Ok(false);
            }
            if let Err(error) = self.disk.remove_folder(&path.under(self.root)) {
                return match error.kind() {
                    io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotADirectory => Ok(false),
                    _ => Err(error.into()),
                };
            }
        }
        Ok(true)
    }

    /// Renames the staged files and links. Folders are worked on side by side. Within a folder
    /// the entries go in turn, since two of their names may be one to the disk.
    fn put_all_in_place(
        &self,
        mut steps: Vec<&StagedStep>,
        surprises: &mut Surprises,
    ) -> Result<()> {
        steps.retain(|staged| !surprises.paths.contains(&staged.step.path));
        steps.sort_by_key(|staged| staged.step.path.parent_bytes());
        let by_folder: Vec<_> = steps
            .chunk_by(|one, next| one.step.path.parent_bytes() == next.step.path.parent_bytes())
            .collect();

        // All threads stop at the first surprise, since whatever they replaced after it might only
        // have to be put back.
        let stop = AtomicBool::new(false);
        let results = self.disk.map(&by_folder, 8, |steps| {
            let mut results = Vec::new();
            for staged in steps.iter().take_while(|_| !stop.load(Relaxed)) {
                let result = self.put_in_place(staged);
                stop.fetch_or(!matches!(result, Ok(true)), Relaxed);
                results.push(result);
            }
            results
        });

        let mut untried = Vec::new();
        for (steps, results) in by_folder.iter().zip(results) {
            untried.extend(&steps[results.len()..]);
            for (staged, as_expected) in steps.iter().zip(results) {
                if !as_expected? {
                    surprises.add(&staged.step.path)?;
                }
            }
        }
        surprises.run(untried, |staged| self.put_in_place(staged))
    }

    /// Makes a new folder, or renames a staged file or link to its path.
    fn put_in_place(&self, staged: &StagedStep) -> Result<bool> {
        if staged.step.keeps_folder() {
            return Ok(true);
        }
        let Step { path, old, new } = &staged.step;
        if old.is_file_or_link() && new.is_file_or_link() {
            return swap::replace(self, staged);
        }
        let destination = path.under(self.root);
        // This asks the disk itself, which may take another form of the name for this one.
        if !self.inspector().has_real_parents(path)? || self.disk.stat(&destination)?.is_some() {
            return Ok(false);
        }
        let made = if new.is_folder() {
            self.disk.make_folder(&destination)
        } else {
            let staged = staged.staging_path.under(self.root);
            self.disk.rename_unless_taken(&staged, &destination)
        };
        match made {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            made => Ok(made.map(|()| true)?),
        }
    }

    /// Writes each inode once. Returns the steps whose files may not be written, only replaced.
    fn write_all_in_place<'s>(
        &self,
        steps: &[&'s StagedStep],
        surprises: &mut Surprises,
    ) -> Result<Vec<&'s StagedStep>> {
        let mut written = BTreeSet::new();
        let mut refused = Vec::new();
        for &staged in steps {
            let Step { path, old, new } = &staged.step;
            if written.contains(&old.identity()) {
                let stat = self.inspector().stat(path)?;
                if !stat.is_some_and(|stat| new.lies_in(&stat)) {
                    surprises.add(path)?;
                }
                continue;
            }
            match in_place::write(self, &staged.step)? {
                Attempt::Done => drop(written.insert(old.identity())),
                Attempt::Surprise => surprises.add(path)?,
                Attempt::Refused => refused.push(staged),
            }
        }
        Ok(refused)
    }
}
