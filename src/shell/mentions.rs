//! The files that a script names, and what it may do to them.

use std::path::{Path, PathBuf};

use super::arguments::Word;
use super::dialect::native_path;
use super::expand::matches_name;
use super::program::Access::{self, Alters, Archives, Copies, Edits, Reads, Unknown};
use super::program::Targets;
use super::script::{Pipeline, Run, Script, Step};

/// After one of these, the rest of a word is only known when the command runs.
const UNRESOLVED: [char; 6] = ['*', '?', '[', '{', '$', '`'];
const MAX_FOLDERS: usize = 4;

impl Script {
    /// Its pipelines in order, with those of any `sh -c` in it.
    pub fn all_pipelines(&self) -> Vec<&Pipeline> {
        let mut all = Vec::new();
        for pipeline in &self.pipelines {
            let inner = pipeline.runs().filter_map(followed_script);
            all.extend(inner.flat_map(Self::all_pipelines));
            all.push(pipeline);
        }
        all
    }

    /// Each path that it names and may change, absolute or relative to where it starts. Any word
    /// may be a path, so most of these do not exist.
    pub fn written_paths(&self, home: Option<&Path>) -> Vec<PathBuf> {
        // A `cd` may fail, or end with its subshell, so the earlier folders stay possible.
        let mut folders = vec![PathBuf::new()];
        let mut paths = Vec::new();
        for pipeline in self.all_pipelines() {
            for folder in pipeline
                .runs()
                .filter_map(|run| folder_entered_by(run, home))
            {
                folders.extend(folders.last().map(|current| current.join(folder)));
            }
            let words = pipeline
                .words(&[Alters, Edits, Copies, Archives, Unknown])
                .chain(pipeline.redirections());
            for path in words.filter_map(|word| path_in(word, home)) {
                let recent = folders.iter().rev().take(MAX_FOLDERS);
                paths.extend(recent.map(|folder| folder.join(&path)));
            }
        }
        paths
    }

    /// The folders that it enters or gives to `git -C`, absolute or relative to where it starts.
    pub fn entered_folders(&self, home: Option<&Path>) -> Vec<PathBuf> {
        let mut current = PathBuf::new();
        let mut folders = Vec::new();
        for run in self.all_pipelines().into_iter().flat_map(Pipeline::runs) {
            if let Some(folder) = folder_entered_by(run, home) {
                current.push(folder);
                folders.push(current.clone());
            } else if let Some(word) = run.command.program.git_folders().first() {
                folders.extend(path_in(word, home).map(|folder| current.join(folder)));
            }
        }
        folders.truncate(MAX_FOLDERS);
        folders
    }
}

/// The script that a command gives to another shell, if its paths start where the command's do.
fn followed_script(run: &Run) -> Option<&Script> {
    let inner = run.inner.as_ref();
    inner.filter(|_| run.command.has_plain_wrappers())
}

fn folder_entered_by(run: &Run, home: Option<&Path>) -> Option<PathBuf> {
    let program = &run.command.program;
    match &program.words[..] {
        [_, folder] if program.row.targets == Targets::EntersFolder => path_in(folder, home),
        _ => None,
    }
}

impl Pipeline {
    /// For each step, the words that may name files, and what it may do to those.
    fn file_words(&self) -> impl Iterator<Item = (Access, &[Word])> {
        self.0.iter().filter_map(|step| match step {
            Step::Run(run) if followed_script(run).is_none() => Some(run.command.file_words()),
            // What a loop does with its words is not followed.
            Step::Each(_, words) => Some((Unknown, &words.unquoted[..])),
            Step::Read(files) => Some((Reads, &files.unquoted[..])),
            _ => None,
        })
    }

    /// The words of the steps that have one of these accesses.
    fn words(&self, accesses: &[Access]) -> impl Iterator<Item = &Word> {
        self.file_words()
            .filter(|(access, _)| accesses.contains(access))
            .flat_map(|(_, words)| words)
    }

    fn redirections(&self) -> impl Iterator<Item = &Word> {
        self.0.iter().flat_map(|step| match step {
            Step::Write(files) => &files.unquoted[..],
            _ => &[],
        })
    }

    /// Whether it may take content out of a file or folder of this name.
    pub fn reads(&self, name: &str) -> bool {
        let is_here = |word: &Word| word == "." || word == "./";
        let takes_everything = self.file_words().any(|step| match step {
            (Archives, sources) | (Copies, [sources @ .., _]) => sources.iter().any(is_here),
            _ => false,
        });
        let mut words = self.words(&[Reads, Edits, Copies, Archives, Unknown]);
        takes_everything
            || words.any(|word| holds_name(word, name) || ends_in_pattern_for(word, name))
    }

    /// Whether it names a file or folder of this name as one that it may put content in.
    pub fn writes(&self, name: &str) -> bool {
        let mut words = self.words(&[Edits, Copies, Archives, Unknown]);
        self.redirects_to(name) || words.any(|word| holds_name(word, name))
    }

    pub fn redirects_to(&self, name: &str) -> bool {
        self.redirections().any(|word| holds_name(word, name))
    }

    /// Whether it runs a program that may write any file.
    pub fn is_unknown(&self) -> bool {
        self.file_words()
            .any(|(access, _)| matches!(access, Archives | Unknown))
    }

    /// Whether all that it prints is spelled out in its words.
    pub fn only_prints(&self) -> bool {
        self.file_words().all(|(access, words)| {
            access == Access::None && !words.iter().any(|word| word.contains(['$', '`']))
        })
    }

    /// Whether it copies files that it does not name one by one.
    pub fn copies_many(&self, reads_folder: bool) -> bool {
        self.words(&[Copies])
            .any(|word| reads_folder || word.contains(['*', '?']))
    }
}

/// Whether `name` stands in `word` by itself, as in `dir/name`, `of=name` or `open('name')`.
fn holds_name(word: &str, name: &str) -> bool {
    let continues = |character: char| character.is_alphanumeric() || "._-".contains(character);
    word.match_indices(name).any(|(start, _)| {
        !word[..start].ends_with(continues) && !word[start + name.len()..].starts_with(continues)
    })
}

/// Whether `word` ends in a pattern that `name` matches.
fn ends_in_pattern_for(word: &str, name: &str) -> bool {
    let pattern = word.rsplit('/').next().unwrap_or(word);
    pattern.contains(['*', '?']) && matches_name(pattern, name.as_bytes())
}

/// The path that a word names. Of one with a pattern or a variable, that is the folder before it.
fn path_in(word: &str, home: Option<&Path>) -> Option<PathBuf> {
    let word = match word.split_once('=') {
        Some((option, value)) if !option.contains('/') => value,
        _ => word,
    };
    if word.starts_with('-') || word.contains('\n') {
        return None;
    }
    let (first, after_first) = word.split_once('/').unwrap_or((word, ""));
    let (start, rest) = if matches!(first, "~" | "$HOME" | "${HOME}") {
        (home?, after_first)
    } else {
        (Path::new(""), word)
    };
    let certain = match rest.find(UNRESOLVED) {
        Some(end) => rest[..end]
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder),
        None => rest,
    };
    (!certain.is_empty()).then(|| start.join(&*native_path(certain)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(script: &str) -> Vec<String> {
        let paths = Script::parse(script).written_paths(Some(Path::new("/home/me")));
        let paths = paths.iter().map(|path| path.display().to_string());
        paths.collect()
    }

    #[test]
    fn the_paths_that_a_command_may_change() {
        for (script, paths) in [
            ("cat a | grep -r x b; ls c", &[][..]),
            ("echo a >>'my file' 2>&1", &["my file"]),
            (
                "true && rm -rf a/*.o ~/b \"$HOME/c\" $x",
                &["a", "/home/me/b", "/home/me/c"],
            ),
            ("cd d && touch a", &["d/a", "a"]),
            ("cat <<EOF >a\nb\nEOF", &["a"]),
            ("env A=1 bash -c 'dd of=a' >b", &["a", "b"]),
            ("timeout -k 1 5 rm a", &["a"]),
            ("time -o a ls", &["a", "ls"]),
            ("if true; then echo $(rm a); fi", &["a"]),
            ("for f in a/*; do rm $f; done", &["a"]),
            ("rm a; echo 'cut short", &["a"]),
        ] {
            assert_eq!(written(script), paths, "{script}");
        }
    }

    #[test]
    fn content_flows_within_a_pipeline_only() {
        let flows = |script| {
            let script = Script::parse(script);
            let mut pipelines = script.all_pipelines().into_iter();
            pipelines.any(|pipeline| pipeline.reads("in") && pipeline.writes("out"))
        };
        for script in [
            "cp d/in out",
            "gzip <in >out",
            "true && cat i* | sort >out",
            "{ head in; tail x; } >out",
            "python -c \"copy('in', 'out')\"",
        ] {
            assert!(flows(script), "{script}");
        }
        for script in [
            "rm in out",
            "cat in; echo >out",
            "cat in && echo >out",
            "cp in.txt out",
        ] {
            assert!(!flows(script), "{script}");
        }
    }
}
