//! The shape of the source, where the docs promise one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module's path below the crate, such as `["scan", "walk"]`.
type Module = Vec<String>;

const LIBRARY: &str = "src";
const COMMAND: &str = "src/bin/turnback";

/// The text of each module of the crate in `folder`.
fn sources(folder: &str) -> BTreeMap<Module, String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut sources = BTreeMap::new();
    let mut paths: Vec<PathBuf> = vec![top.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() && path != top.join("bin") {
            paths.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let relative = path.strip_prefix(&top).unwrap().with_extension("");
            let names = relative
                .iter()
                .map(|name| name.to_str().unwrap().to_owned());
            sources.insert(
                names.filter(|name| name != "mod").collect(),
                fs::read_to_string(path).unwrap(),
            );
        }
    }
    sources
}

fn without_comments(source: &str) -> String {
    let lines = source.lines();
    let code = lines.filter(|line| !line.trim_start().starts_with("//"));
    code.collect::<Vec<_>>().join("\n")
}

/// The paths in its own crate that a file names, in `use` lines or, unless it holds tests, in bodies.
fn imports(module: &Module, source: &str) -> Vec<Module> {
    let source = source.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
    let code = without_comments(source);
    let parent = &module[..module.len() - 1];
    let is_of_tests = module.iter().any(|name| name == "tests");
    let mut imports = Vec::new();
    for (keyword, start) in [("crate::", &[][..]), ("super::", parent)] {
        for (at, _) in code.match_indices(keyword) {
            let before = &code[..at];
            if before.ends_with("use ") || !(is_of_tests || before.ends_with("::")) {
                read_paths(
                    &mut &code[at + keyword.len()..],
                    start.to_vec(),
                    &mut imports,
                );
            }
        }
    }
    imports
}

/// Reads `a::b` or `a::{b, c::d}` off the front of `text`, and adds each path, after `path`.
fn read_paths(text: &mut &str, mut path: Module, found: &mut Vec<Module>) {
    if text.starts_with('{') {
        while let Some((_, rest)) = text.split_at_checked(1).filter(|(sign, _)| *sign != "}") {
            *text = rest.trim_start();
            read_paths(text, path.clone(), found);
            *text = &text[text.find([',', '}']).unwrap()..];
        }
        *text = &text[1..];
        return;
    }
    let rest = text.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    match &text[..text.len() - rest.len()] {
        "super" => drop(path.pop()),
        "" | "self" => {}
        name => path.push(name.into()),
    }
    *text = rest;
    match rest.strip_prefix("::") {
        Some(more) => {
            *text = more;
            read_paths(text, path, found);
        }
        None => found.push(path),
    }
}

#[test]
fn imports_are_found_in_lists_and_in_bodies() {
    let module = vec!["a".to_owned(), "b".to_owned()];
    let source =
        "use crate::{c::{self, D}, e};\n// crate::f\nfn g() { super::h::i(super::super::j) }";
    let found = imports(&module, source);
    let found: Vec<_> = found.iter().map(|path| path.join("::")).collect();
    assert_eq!(found, ["c", "c::D", "e", "a::h::i", "j"]);
}

#[test]
fn no_modules_import_each_other_even_by_a_detour() {
    for (folder, user, used) in [(LIBRARY, "apply", "disk"), (COMMAND, "cli", "show")] {
        // An import counts as one between the two sibling modules that hold its ends.
        let mut uses: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
        for (module, source) in &sources(folder) {
            for import in imports(module, source) {
                let shared = module
                    .iter()
                    .zip(&import)
                    .take_while(|(one, other)| one == other)
                    .count();
                if shared < module.len() && shared < import.len() {
                    uses.entry(module[..=shared].to_vec())
                        .or_default()
                        .insert(import[..=shared].to_vec());
                }
            }
        }
        assert!(uses[&vec![user.to_owned()]].contains(&vec![used.to_owned()]));

        // Without a circle, some module always imports none of those that are left.
        while let Some(lowest) = uses
            .iter()
            .find(|(_, used)| !used.iter().any(|module| uses.contains_key(module)))
        {
            uses.remove(&lowest.0.clone());
        }
        assert!(uses.is_empty(), "there is a circle among {:?}", uses.keys());
    }
}

#[test]
fn the_library_names_no_command_and_no_agent() {
    for (module, source) in sources(LIBRARY) {
        let code = without_comments(&source).to_lowercase();
        for word in [
            "`turnback ",
            "--force",
            "doctor --fix",
            "claude",
            "codex",
            "gemini",
            "deepseek",
        ] {
            assert!(!code.contains(word), "{module:?} has {word}");
        }
    }
}
