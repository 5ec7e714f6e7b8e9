//! What commands overwrite or delete, on a real disk.

use std::collections::BTreeSet;

use super::*;
use crate::disk::RealDisk;

#[test]
fn a_search_that_is_cut_short_leaves_its_whole_folder_at_stake() {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    std::fs::create_dir_all(top.join("d/e")).unwrap();
    for number in 0..500 {
        std::fs::write(top.join(format!("d/{number}")), "").unwrap();
    }
    let targets_after_many_searches = |command: &str| {
        let script = "ls d/**/x;".repeat(101) + command;
        Script::parse(&script).targets(Shell::new(&RealDisk, &top, &|_| None))
    };
    let rest = Target {
        path: top.join("d"),
        extent: Extent::Named(vec!["*.db".into()]),
        is_sure: true,
    };
    assert_eq!(targets_after_many_searches("rm d/**/*.db"), [rest]);
    let mut moved = targets_after_many_searches("mv d/**/*.db d/e");
    moved.retain(|target| target.extent != Extent::All);
    assert!(!moved.is_empty() && moved.iter().all(|target| !target.is_sure));
    assert_eq!(targets_after_many_searches("cat d/**/*.db"), []);
}

#[test]
fn however_many_files_a_command_names_none_is_left_out() {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    for folder in ["d", "e", "to"] {
        std::fs::create_dir(top.join(folder)).unwrap();
    }
    std::fs::write(top.join("e/last"), "").unwrap();
    for number in 0..10_010 {
        std::fs::write(top.join(format!("d/{number}.db")), "").unwrap();
    }
    for (script, folder, also) in [
        ("rm d/*.db e/*", "d", "e/last"),
        ("rm d/{0..10009}.db", "d", "d/0.db"),
        ("for f in d/*; do rm $f; done", "d", "d/0.db"),
        (
            "rm a{1..9000}; rm b{1..9000}; rm d/*; rm e/*",
            "d",
            "e/last",
        ),
        ("cp e/* d/* to", "to", "to/last"),
    ] {
        let targets = Script::parse(script).targets(Shell::new(&RealDisk, &top, &|_| None));
        let (single, wider): (Vec<_>, Vec<_>) =
            targets.iter().partition(|it| it.extent == Extent::All);
        let single: HashSet<_> = single.iter().map(|target| &target.path).collect();
        let all = (0..10_010).map(|number| format!("{folder}/{number}.db"));
        for name in all.chain([also.into()]) {
            let path = top.join(&name);
            let takes_it_in = |target: &&Target| {
                let names = name.split('/').map(str::as_bytes);
                path.starts_with(&target.path) && target.extent.takes_in(names)
            };
            let is_at_stake = single.contains(&path) || wider.iter().any(takes_it_in);
            assert!(is_at_stake, "{script}: {name}");
        }
    }
}

#[test]
fn what_commands_overwrite_or_delete() {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    for folder in [
        "here/d/x.o",
        "here/d/y.o",
        "here/d/.z.o",
        "home",
        "here/t/a.b/u/c.b",
        "here/t/.h/e.b",
    ] {
        std::fs::create_dir_all(top.join(folder)).unwrap();
    }
    let environment = |name: &str| (name == "HOME").then(|| top.join("home").display().to_string());
    for (script, wanted) in [
        (
            "cat a; ls >/dev/null 2>&1; find . -name a; git clean -n",
            "/dev/null",
        ),
        ("rm -rf a 'b c' -- -d", "here/a, here/b c, here/-d"),
        (
            "rm d/*.o 'd/*.o' d/{p,q}.c",
            "here/d/x.o, here/d/y.o, here/d/*.o, here/d/p.c, here/d/q.c",
        ),
        (
            "echo >~/a; sudo tee \"$HOME/b\" '$HOME'",
            "home/a, home/b, here/$HOME",
        ),
        ("D=~/a; rm \"${D:?}/b\" $unset/c $(ls)", "home/a/b"),
        ("for f in a b; do : >$f.txt; done", "here/a.txt, here/b.txt"),
        (
            "(cd d && rm a); cd missing; rm b; cd; rm c",
            "here/d/a, here/b, home/c",
        ),
        (
            "cp a b; cp a d; mv -t d e",
            "here/b, here/d/a, here/d/e, here/e",
        ),
        ("rsync -a --delete a/ d; rsync -an a/ b", "here/d"),
        ("bash -c 'dd if=a of=~/b'", "home/b"),
        ("rsync -rt --delete a/ d/ --exclude .git", "here/d"),
        ("cp -r d/. ~", "home/.z.o, home/x.o, home/y.o"),
        (
            "F='a d/x*'; G=$F; rm $G b{08..10}",
            "here/a, here/d/x.o, here/b08, here/b09, here/b10",
        ),
        (
            "rm t/**/*.b '**/u'",
            "here/t/a.b, here/t/a.b/u/c.b, here/**/u",
        ),
        ("rm -r **/u", "here/t/a.b/u"),
        ("F='p q'; rm $F", "here/p, here/q, here/p q"),
        ("pwsh -c 'del d\\X.*'; rm d/X.*", "here/d/x.o, here/d/X.*"),
        ("curl -sSLo a url; truncate -s 0 b", "here/a, here/b"),
        (
            "sqlite3 -cmd .echo a 'drop table t'; sqlite3 b 'SELECT 1;'",
            "here/a",
        ),
        ("find -L d -delete; find ~ | xargs sed -n 1p", "here/d"),
        ("mkdir -p n/m; cd n/m; rm ../../a", "here/a"),
        ("cd \"$(mktemp -d)\"; rm ../a $PWD/b ~/c", "home/c"),
        ("find d -delete; find ~ -name a | xargs rm", "here/d, home"),
        ("nice -n 5 rm a; env -u X A=1 rm b", "here/a, here/b"),
        ("timeout -k 1 5 rm a; time -p rm b", "here/a, here/b"),
        ("nohup rm a & sudo -Eu me -- rm b", "here/a, here/b"),
        ("stdbuf -o L ionice -c 3 setsid -f rm a", "here/a"),
        ("flock -w 1 lock taskset -c 0 rm a", "here/a"),
        ("uv run --frozen rm a; npx -y rimraf b", "here/a, here/b"),
        ("command -v rm a; command -p rm b", "here/b"),
        ("env -C d rm a ~/b; rm c", "home/b, here/c"),
        ("sudo --chdir=d sh -c 'rm a ~/b'", "home/b"),
        ("find d -exec nice -n 5 rm {} +", "here/d"),
        ("find d | xargs -n 1 sudo -u me rm", "here/d"),
        (
            "R='nice rm'; $R a; F=b; sh -e -c \"rm '$F'\"",
            "here/a, here/b",
        ),
        (
            "git -C d clean -fdx; git worktree remove w",
            "here/d/., here/w",
        ),
    ] {
        let shell = Shell::new(&RealDisk, &top.join("here"), &environment);
        let shown = |target: &Target| {
            target
                .path
                .display()
                .to_string()
                .replace(&format!("{}/", top.display()), "")
        };
        let found: BTreeSet<_> = Script::parse(script)
            .targets(shell)
            .iter()
            .map(shown)
            .collect();
        assert_eq!(
            found,
            wanted.split(", ").map(String::from).collect(),
            "{script}"
        );
    }
}
