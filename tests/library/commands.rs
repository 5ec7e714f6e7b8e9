//! The commands that count as read-only, checked by running them.

use turnback::{Call, Session, ToolKind};

use crate::support::{Sandbox, shell_call};

/// What agents run to look around. Each must count as read-only.
const LOOKING: &str = r#"ls -la
ls src/*
cat a b
head -n 5 src/m
tail -n +3 src/m
wc -l src/m
grep -rn 1 .
grep -c '^1$' src/m 2>/dev/null
grep -e a <a
find . -name '*.rs' -not -path './.git/*'
find src -type f -print0 | xargs -0 grep -l 1
sed -n '1,5p' src/m
sed -n '/1/,/3/p' src/m
sed 's/1/x/g' src/m
awk -F: '{print $1}' src/m
sort -rn src/m
sort src/m | uniq -c
cut -c1 src/m | tr 1 2
diff a b
stat a
du -sh .
pwd
echo "$HOME"
test -f a && echo yes
for f in a b; do wc -c $f; done
(cd src && ls)
git status --short
git log --oneline -5
git --no-pager diff HEAD
git -C src show HEAD:a
git branch -a
git stash list
git blame src/m 2>&1
git --version
LC_ALL=C sort a
nice -n 5 cat a
command -v rm
bash -c 'cat a | head -1'
sleep 0"#;

/// Each of these changes a file, although it looks much like one above.
#[cfg(target_os = "linux")]
const WRITING: &str = r#"cat a >b
cat a >>b
cat a &>b
cat a >&b
cat a >|b
cat a 2>b
cat <>new
cat a | tee b
cat a >/dev/null >b
echo $(rm a)
echo "`rm a`"
cat <(rm a)
sed s/a/X/ a {-i,-E}
find . -name a -delete
find . -name a 2>/dev/null -delete
find . -name a -exec rm {} +
find . -name a -fprint b
find . -name a | xargs rm
o=-delete; find . -name a $o
for o in -delete; do find . -name a $o; done
sed -i s/1/x/ src/m
sed -ni 1p src/m
sed --in-place 1d src/m
sed -n '1w b' src/m
sed 's/1/x/w b' src/m
sed -n '/1/w b' src/m
sed '1e rm a' src/m
awk '{print > "b"}' a
awk 'BEGIN {system("rm a")}'
sort -o b a
sort -uob a
sort --output=b a
sort --out=b a
uniq a b
git log --output=b
git rm -q a
git -c alias.log2='!rm a' log2
git branch x; git mv a c
timeout 5 rm a
time rm a
nice -n 5 timeout -k 1 5 rm a
time PATH=.:$PATH cat a
nice ./cat a
echo -delete | xargs find . -name a
git -c diff.external='rm a; true' diff --no-index a b
command rm a
bash -c 'rm a'
ls() { rm a; }; ls
PATH=.:$PATH cat a
./cat a
cat a & rm a; wait"#;

/// The ways in which agents join commands.
const FRAMES: [&str; 5] = [
    "{}",
    "pwd && {}",
    "{}; echo done",
    "( {} ) | head -20",
    "ls -d src\n{}",
];

/// Runs a command. Returns whether it counted as read-only, and whether it changed anything.
fn run(sandbox: &Sandbox, session: &Session, command: &str) -> (bool, bool) {
    let before = sandbox.listing();
    let call = shell_call(command).kind(ToolKind::Shell);
    let recorded = session.record(call, || sandbox.sh(&format!("set +e; {command}\ntrue")));
    let has_changed = sandbox.listing() != before;
    recorded.capture.unwrap();
    if has_changed {
        sandbox.sh("git reset -q --hard; git clean -qfd");
    }
    (last_call_is_read_only(session), has_changed)
}

fn last_call_is_read_only(session: &Session) -> bool {
    let mut events = session.events().unwrap().into_iter();
    let begin = events.rfind(|event| event.kind == "call/begin").unwrap();
    let begin: serde_json::Value = begin.data.to().unwrap();
    begin["paths"] == serde_json::json!([])
}

fn check(commands: &str, is_looking: bool) {
    for frame in FRAMES {
        let sandbox = Sandbox::repository("printf '#!/bin/sh\\nrm a' >cat; chmod +x cat; commit");
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        for command in commands.lines().map(|command| frame.replace("{}", command)) {
            let found = run(&sandbox, &session, &command);
            assert_eq!(found, (is_looking, !is_looking), "{command}");
        }
    }
}

#[test]
fn commands_that_look_around_count_as_read_only_and_change_nothing() {
    check(LOOKING, true);
}

#[test]
#[cfg(target_os = "linux")]
fn no_command_that_writes_counts_as_read_only() {
    check(WRITING, false);
}

#[test]
fn a_tool_with_a_command_and_the_name_of_a_shell_is_a_shell() {
    let sandbox = Sandbox::repository("true");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    for (tool, kind, argument, is_shell) in [
        ("bash", None, "command", true),
        ("Bash", Some(ToolKind::Other), "command", true),
        ("run_shell_command", None, "command", true),
        ("exec_command", None, "cmd", true),
        ("anything", Some(ToolKind::Shell), "command", true),
        ("bash", Some(ToolKind::Edit), "command", false),
        ("bash", None, "input", false),
        ("memory", None, "command", false),
        ("powershell", Some(ToolKind::Other), "command", true),
    ] {
        let arguments = format!(r#"{{"{argument}": "grep -rn x . | head"}}"#);
        let mut call = Call::new("call", tool).arguments(arguments.parse().unwrap());
        if let Some(kind) = kind {
            call = call.kind(kind);
        }
        session.record(call, || ()).capture.unwrap();
        let found = last_call_is_read_only(&session);
        assert_eq!(found, is_shell, "{tool} {kind:?} {argument}");
    }
}
