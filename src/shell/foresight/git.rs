//! What git will write in the worktree.

use std::path::PathBuf;

use super::{Walk, add, pattern_of};
use crate::model::RelPath;
use crate::shell::arguments::Arguments;
use crate::shell::command::Invocation;
use crate::shell::program::{Changes, Targets};

impl Walk<'_, '_> {
    pub(super) fn check_out(&mut self, program: &Invocation) {
        let arguments = program.arguments();
        let is_reset = program.invokes("git reset");
        let is_restore = program.invokes("git restore");
        let keeps_files = (is_reset && !arguments.has("--hard --keep --merge"))
            || (is_restore && arguments.has("-S --staged") && !arguments.has("-W --worktree"));
        if keeps_files {
            return;
        }
        self.found.checks_out = true;
        let has_other_source = is_restore && arguments.has("-s --source");
        self.found.is_known &= program.row.changes == Changes::ChecksOut && !has_other_source;
        match program.row.targets {
            Targets::GitClean if !arguments.has("-n -X --dry-run") => {
                self.clean(&arguments.operands, self.finder.shell.path("."));
            }
            Targets::GitStash => self.stash(&arguments),
            _ => {}
        }
        if is_restore || program.invokes("git checkout") {
            for word in arguments.operands {
                if self
                    .finder
                    .shell
                    .path(word)
                    .is_some_and(|path| self.exists(&path))
                {
                    self.name_file(word);
                }
            }
        }
    }

    /// Notes that the untracked files at `words` are removed, or without any, those in `folder`.
    fn clean(&mut self, words: &[impl AsRef<str>], folder: Option<PathBuf>) {
        let paths = words
            .iter()
            .map(|word| self.finder.shell.path(word.as_ref()));
        for path in paths.chain([folder.filter(|_| words.is_empty())]).flatten() {
            add(&mut self.found.cleans, pattern_of(&path));
        }
    }

    fn stash(&mut self, arguments: &Arguments) {
        let mut folders = self.finder.shell.folder.ancestors();
        let top = folders.find(|folder| folder.is_absolute() && self.exists(&folder.join(".git")));
        let Some(top) = top.map(PathBuf::from) else {
            return;
        };
        match arguments.operands[..] {
            ["list" | "show", ..] => return,
            ["apply" | "pop", ref which @ ..] if !self.has_changed_stash => {
                let name = which.first().unwrap_or(&"0");
                let number = name.trim_start_matches("stash@{").trim_end_matches('}');
                let read = |number| self.finder.shell.disk.git(&top)?.paths_in_stash(number);
                for path in number.parse().ok().and_then(read).unwrap_or_default() {
                    if let Some(path) = RelPath::new(path) {
                        self.name(pattern_of(&path.under(&top)));
                    }
                }
            }
            _ if arguments.has("-a -u --all --include-untracked") => {
                let mut parts = arguments.all.split(|word| word == "--");
                self.clean(parts.nth(1).unwrap_or_default(), Some(top));
            }
            _ => {}
        }
        self.has_changed_stash = true;
    }
}
