//! How the timeline, diffs and revert treat a turn that spans several workspaces.

use turnback::{Diff, NoticeKind, Page, Revert, Session, Undo, path_to_text};

use crate::support::{Sandbox, written};

fn in_diff(session: &Session, diff: Diff) -> Vec<String> {
    let files = session.diff(diff).unwrap();
    files.into_iter().map(|file| file.path).collect()
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn a_turn_shows_the_files_that_undo_would_take_back_in_every_workspace() {
    for (setup, place) in [
        ("(cd ../outside; init; echo a >a; commit)", "../outside"),
        ("git worktree add -q build/tree", "build/tree"),
    ] {
        let sandbox = Sandbox::repository(setup);
        let session = sandbox.open();
        let first = sandbox.turn(&session, "echo 2 >b");
        sandbox.call(&session, &format!("cd {place}; echo 2 >a"));
        let second = sandbox.turn(&session, &format!("cd {place}; echo new >n"));
        let preview = session.undo(Undo::turn(first).dry_run(true)).unwrap();
        let [b, a, n] = written(&preview)[..] else {
            panic!("{preview:?}");
        };

        let turns = session.turn_page(Page::default()).unwrap().turns;
        let files = turns.iter().flat_map(|turn| &turn.files);
        assert_eq!(files.map(|file| &file.path).collect::<Vec<_>>(), [b, a, n]);
        assert!(turns.iter().all(|turn| turn.unprotected.is_empty()));
        let calls = &turns[0].calls;
        assert_eq!((calls[0].changes, calls[1].changes), (1, 1));
        for (diff, wanted) in [
            (Diff::of(first), &[b, a][..]),
            (Diff::of(first).through(second), &[b, a, n]),
            (Diff::of(first).path(a), &[a]),
            (Diff::of(calls[0].seq), &[b]),
            (Diff::of(calls[1].seq), &[a]),
            (Diff::last_turn(), &[n]),
            (Diff::last_turn().path(format!("{place}/a")), &[a]),
        ] {
            assert_eq!(in_diff(&session, diff.clone()), wanted, "{diff:?}");
        }
        let files = session.diff(Diff::of(first)).unwrap();
        assert!(files[0].workspace.is_none() && files[1].workspace.is_some());
        let patch = &session.diff(Diff::of(second)).unwrap()[0].patch;
        assert!(patch.contains(&format!("+++ b/{n}\n")) && patch.ends_with("+new\n"));

        let refusal = session.revert(Revert::of(first).path(a)).unwrap_err();
        assert!(refusal.to_string().contains("revert it there"), "{refusal}");
        let notices = session.revert(Revert::of(second)).unwrap().notices;
        assert_eq!(notices[0].kind, NoticeKind::OtherWorktree);
        assert!(notices[0].message.ends_with("has changed n"), "{notices:?}");

        sandbox.sh(&format!("rm -rf {place}"));
        assert_eq!(in_diff(&session, Diff::of(first)), [b]);
    }
}

#[test]
fn a_turn_shows_the_same_files_from_each_of_its_workspaces() {
    let setup = "for name in x y; do (cd ../outside; mkdir $name; cd $name; init); done";
    let sandbox = Sandbox::repository(setup);
    let script = "echo 2 >a; cd ../outside/x; echo 1 >f; cd ../y; echo 1 >g";
    sandbox.turn(&sandbox.open(), script);
    let outside = sandbox.top.join("outside");
    let in_x = sandbox.options().open_latest(outside.join("x")).unwrap();
    let g = format!("{}/g", path_to_text(outside.join("y")));
    let a = format!("{}/a", path_to_text(&sandbox.root));
    assert_eq!(in_diff(&in_x, Diff::last_turn()), ["f", &g, &a]);
}
