//! The shape of the source, where the docs promise one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module's path below the crate, such as `["scan", "walk"]`.
type Module = Vec<String>;

/// The top-level modules that belong to the command.
const COMMAND: [&str; 15] = [
    "main",
    "agent_process",
    "cli",
    "command_error",
    "dispatch",
    "helper",
    "hook",
    "hosts",
    "inside",
    "notes",
    "replace_file",
    "serve",
    "show",
    "terminal",
    "web",
];

fn sources() -> BTreeMap<Module, String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    let mut paths: Vec<PathBuf> = vec![top.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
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

/// The paths that a file's top-level `use` lines import from this crate.
fn imports(module: &Module, source: &str) -> Vec<Module> {
    let mut imports = Vec::new();
    for statement in source.split("\nuse ").skip(1) {
        let (path, _) = statement.split_once(';').unwrap();
        let (prefix, list) = path.split_once('{').unwrap_or(("", path));
        for item in list.trim_end_matches('}').split(',').map(str::trim) {
            let full = format!("{prefix}{item}");
            let mut names = full.split("::").map(str::to_owned);
            let start = match names.next().as_deref() {
                Some("crate") => &[],
                Some("super") => &module[..module.len() - 1],
                _ => continue,
            };
            imports.push(start.iter().cloned().chain(names).collect());
        }
    }
    imports
}

#[test]
fn no_modules_import_each_other_even_by_a_detour() {
    let sources = sources();
    // An import counts as one between the two sibling modules that hold its ends.
    let mut uses: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, source) in &sources {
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
    assert!(uses[&vec!["session".to_owned()]].contains(&vec!["rewind".to_owned()]));

    // Without a circle, some module always imports none of those that are left.
    while let Some(lowest) = uses
        .iter()
        .find(|(_, used)| !used.iter().any(|module| uses.contains_key(module)))
    {
        uses.remove(&lowest.0.clone());
    }
    assert!(uses.is_empty(), "there is a circle among {:?}", uses.keys());
}

#[test]
fn the_library_names_no_command_and_no_agent() {
    for (module, source) in sources() {
        if COMMAND.contains(&module[0].as_str()) {
            continue;
        }
        let code = source
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let code = code.collect::<String>().to_lowercase();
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
