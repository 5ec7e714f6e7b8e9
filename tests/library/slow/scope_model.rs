//! The scope under random ignore rules, beside git's own answer.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::select;

use crate::scope::recorded;
use crate::support::{Sandbox, seeded};

fn listed_by_git(sandbox: &Sandbox) -> BTreeSet<String> {
    let listed = sandbox.sh("git ls-files -z --cached --others --exclude-standard");
    listed
        .split_terminator('\0')
        .filter(|path| sandbox.root.join(path).is_file())
        .map(String::from)
        .collect()
}

fn path() -> impl Strategy<Value = String> {
    let folders = prop::collection::vec(select(&["a/", "b/", "x.d/"]), 0..3);
    let names = select(&[
        "f", "g.js", "h.ts", "F", ".hidden", "#n", "!b", "s p", "{js,ts}", "t ",
    ]);
    (folders, names).prop_map(|(folders, name)| folders.concat() + name)
}

fn rules() -> impl Strategy<Value = String> {
    const PATTERNS: [&str; 24] = [
        "f",
        "/f",
        "a",
        "a/",
        "/b/",
        "a/b",
        "a/*",
        "a/**",
        "**/b/f",
        "a/**/g.js",
        "*.js",
        "*.{js,ts}",
        "*.d",
        "*",
        "*/",
        "[f-g]*",
        "[!f]",
        "?",
        r"\#n",
        "#n",
        r"\!b",
        "s p",
        r"t\ ",
        "f  ",
    ];
    let line = (
        select(&["", "", "!"]),
        select(&PATTERNS),
        select(&["\n", "\n", "\r\n"]),
    );
    prop::collection::vec(
        line.prop_map(|(sign, pattern, end)| [sign, pattern, end].concat()),
        0..4,
    )
    .prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn the_scope_is_what_git_lists(
        files in prop::collection::vec((path(), prop::bool::weighted(0.15)), 5..25),
        early in [rules(), rules(), rules(), rules()],
        late in [rules(), rules(), rules(), rules()],
    ) {
        let sandbox = Sandbox::empty();
        sandbox.sh("init; mkdir -p a/b .git/info");
        let set_rules = |rules: &[String]| {
            for (file, text) in [".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"].iter().zip(rules) {
                fs::write(sandbox.root.join(file), text).unwrap();
            }
        };
        for (path, _) in &files {
            fs::create_dir_all(sandbox.root.join(path).parent().unwrap()).unwrap();
            fs::write(sandbox.root.join(path), path).unwrap();
        }
        // A session that has met other rules and another index must agree too.
        set_rules(&early);
        let session = sandbox.open();
        session.prepare().unwrap();
        set_rules(&late);
        let tracked = files.iter().filter(|file| file.1);
        let commands: Vec<_> = tracked.map(|(path, _)| format!("git add -f './{path}'")).collect();
        sandbox.sh(&commands.join(";"));
        let listed = listed_by_git(&sandbox);
        prop_assert_eq!(recorded(&sandbox, &session), listed);
    }
}
