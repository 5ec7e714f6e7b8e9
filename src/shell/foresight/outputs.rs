//! What a program writes where its row in the table cannot say: the outputs that it is told to
//! make, and the files that another command lists for it.

use super::{Walk, add, pattern_of};
use crate::shell::arguments::lists;
use crate::shell::command::{Command, Invocation};
use crate::shell::literals::is_path;
use crate::shell::program::{Changes, Targets};
use crate::shell::targets::destroys_operands;

/// The options whose value is usually a file or a folder to write.
const OUTPUT_OPTIONS: &str = "-o --out --outfile --out-file --outFile --output --output-file \
    --outputFile --outdir --out-dir --outDir --output-dir --output-path --dest --destination \
    --dist-dir --wheel-dir --pack-destination --junitxml --junit-xml --cov-report --html \
    --log-file --report-dir --reports-dir --coverageDirectory -coverprofile";

impl Walk<'_, '_> {
    /// Adds the values of a program's output options. Of a folder that is there already, it may
    /// write any part.
    pub(super) fn name_outputs(&mut self, program: &Invocation, builds: bool) {
        for value in program.arguments().values(OUTPUT_OPTIONS) {
            // A format may come first, as in `--cov-report=xml:out.xml`.
            let (word, is_output) = match value.split_once(':') {
                Some((format, word)) if lists("html json lcov xml", format) => (word, true),
                _ => (value, false),
            };
            match self.finder.shell.path(word) {
                Some(path) if builds && self.finder.shell.is_folder(&path) => {
                    self.found.is_known &= add(&mut self.found.scope, pattern_of(&path));
                }
                Some(path) if builds && is_path(word) => {
                    add(&mut self.found.outputs, pattern_of(&path));
                    self.name_file(word);
                }
                _ if is_output || is_path(word) => self.name_file(word),
                _ if builds => self.name_if_new(word),
                _ => {}
            }
        }
        // Any option may be an output's, as in `pip wheel -w wheels`. But these words are logged,
        // so they are taken only from the command itself: a script's may be secrets.
        if !builds || self.script_depth > 0 {
            return;
        }
        let mut follows_option = false;
        for word in program.arguments().all {
            if let Some((_, value)) = word.split_once('=').filter(|_| word.starts_with('-')) {
                self.name_if_new(value);
            } else if follows_option || program.row.changes == Changes::Outputs {
                self.name_if_new(word);
            }
            follows_option = word.starts_with('-') && !word.contains('=');
        }
    }

    /// Adds a word that may be a path, if nothing is there. What appears there is no coincidence.
    fn name_if_new(&mut self, word: &str) {
        let is_plain = word
            .chars()
            .all(|it| it.is_alphanumeric() || "/_-.".contains(it));
        let is_name = word.contains(char::is_alphabetic) && !word.starts_with('-');
        let path = self.finder.shell.path(word).filter(|_| is_plain && is_name);
        if path.is_some_and(|path| !self.exists(&path)) {
            self.name_file(word);
        }
    }

    /// Remembers the folders that a reading program searches, as in `grep -rl x src`.
    pub(super) fn note_searched(&mut self, program: &Invocation) {
        if lists("find grep rg", program.name()) {
            let operands = program.arguments().operands;
            let paths = operands
                .iter()
                .filter_map(|word| self.finder.shell.path(word));
            let paths: Vec<_> = paths.filter(|path| self.exists(path)).collect();
            // A file alone may hold the list. A folder alone may be the pattern, as in `rg -l src`.
            let has_folder = paths.iter().any(|path| self.finder.shell.is_folder(path));
            if has_folder && (operands.len() > 1 || program.name() == "find") {
                self.searched.extend(paths);
            }
        }
    }

    /// Gives a scope to a program such as `sed -i`, if its files are listed only when it runs.
    /// Returns whether that is all that it changes.
    pub(super) fn scope_edits(&mut self, program: &Invocation) -> bool {
        let is_xargs = program.row.targets == Targets::Xargs;
        let inner = is_xargs.then(|| Command::new(program.rest()).program);
        let editor = inner.as_ref().unwrap_or(program);
        let is_lost = |word: &&str| !word.is_empty() && self.finder.shell.path(word).is_none();
        let has_list = is_xargs || editor.arguments().operands.iter().any(is_lost);
        let edits = matches!(editor.row.targets, Targets::OperandsWith(_));
        if !has_list || !edits || !destroys_operands(editor) {
            return false;
        }
        if self.searched.is_empty() {
            self.found.is_known &= add(&mut self.found.scope, "/".into());
        }
        for folder in &self.searched {
            self.found.is_known &= add(&mut self.found.scope, pattern_of(folder));
        }
        editor.row.changes == Changes::Targets
    }
}
