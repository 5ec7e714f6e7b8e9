//! A folder that is one thing is written whole or not at all, and a file in use is not replaced.

use turnback::{OnConflict, PathNoteKind, Restore, Revert, Session, Undo};

use crate::support::{Sandbox, assert_same, done, listing, paths, redo, undo, written};

const LEVELDB: &str = "mkdir db; cd db; echo 2 >CURRENT; echo m >MANIFEST-02; echo rows >003.log
    touch LOCK; cd ..";
/// What merely opening it does.
const OPEN: &str = "cd db; echo table >005.ldb; rm 003.log MANIFEST-02; : >006.log
    echo n >MANIFEST-04; echo 4 >CURRENT; cd ..";
const IGNORE_LOGS: &str = "echo '*.log' >>.gitignore";

fn protected(sandbox: &Sandbox) -> Session {
    let options = sandbox.options().protect(true);
    options.open(&sandbox.root, "chat").unwrap()
}

fn overwriting() -> Undo {
    Undo::last_turn().on_conflict(OnConflict::Overwrite)
}

#[test]
fn a_unit_with_an_unrecorded_part_is_left_and_named_once() {
    use PathNoteKind::{Database, Regenerable};
    for (entries, ignored, kind) in [
        ("CURRENT MANIFEST-02 003.log", "*.log", Database),
        ("PG_VERSION global/x base/x", "base", Database),
        ("ibdata1 mysql.ibd t.ibd", "t.ibd", Database),
        ("WiredTiger WiredTiger.wt journal/x", "journal", Database),
        ("KEYREGISTRY MANIFEST 1.vlog", "*.vlog", Database),
        (
            "a.aof.manifest a.1.base.rdb a.1.incr.aof",
            "*.rdb",
            Database,
        ),
        ("pyvenv.cfg bin/python lib/x", "lib", Regenerable),
        ("CACHEDIR.TAG x.o", "*.o", Regenerable),
        (".gitignore v/x", "/whole/*", Regenerable),
    ] {
        let sandbox = Sandbox::repository(&format!("echo '{ignored}' >>.gitignore"));
        sandbox.sh(&format!(
            "for file in {entries}; do mkdir -p $(dirname whole/$file); echo $file >whole/$file; done"
        ));
        let session = sandbox.open();
        sandbox.turn(&session, "rm -r whole a");
        let outcome = done(session.undo(overwriting()));
        assert_eq!(written(&outcome), ["a"], "{entries}");
        assert_eq!(paths(&outcome.unprotected), ["whole"], "{entries}");
        assert_eq!(outcome.unprotected[0].kind, kind, "{entries}");
    }
}

#[test]
fn sources_and_fixtures_are_undone_whatever_their_names() {
    for setup in [
        "mkdir d; echo 1 >d/x; echo 1 >d/CURRENT; echo 1 >d/LOCK",
        "mkdir d; echo 1 >d/x; echo 1 >d/CURRENT; echo 1 >d/MANIFEST-02",
        "mkdir -p d/bin; echo 1 >d/x; touch d/pyvenv.cfg d/bin/python",
        "mkdir d; echo 1 >d/x; touch d/CACHEDIR.TAG",
    ] {
        let sandbox = Sandbox::repository(&format!(
            "{IGNORE_LOGS}; {setup}; commit; echo 1 >d/003.log"
        ));
        let session = sandbox.open();
        sandbox.turn(&session, "echo 2 >d/x; echo 2 >d/003.log");
        assert_eq!(written(&undo(&session)), ["d/x"], "{setup}");
    }
}

#[test]
fn an_unrecorded_file_that_is_as_it_was_is_no_obstacle() {
    Sandbox::repository(&format!("{IGNORE_LOGS}; {LEVELDB}")).round_trip(true, "rm db/CURRENT");
}

#[test]
fn a_database_in_the_root_keeps_nothing_else_from_being_undone() {
    let sandbox = Sandbox::repository(&format!("{IGNORE_LOGS}; {LEVELDB}; mv db/* ."));
    let session = sandbox.open();
    sandbox.turn(&session, &format!("rm a; {}", OPEN.replace("cd db", ":")));
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn to_name_one_part_is_to_name_all() {
    for script in [OPEN, "rm -r db"] {
        for way in ["revert", "restore", "also"] {
            let sandbox = Sandbox::repository(LEVELDB);
            let session = sandbox.open();
            let before = sandbox.listing();
            let turn = sandbox.turn(&session, if way == "also" { "rm a" } else { script });
            done(match way {
                "revert" => session.revert(Revert::of(turn).path("db/003.log")),
                "restore" => session.restore(Restore::before(turn).path("db/003.log")),
                _ => {
                    sandbox.sh(script);
                    session.undo(Undo::last_turn().also("db/003.log"))
                }
            });
            assert_same(&sandbox.listing(), &before);
        }
    }
}

#[test]
fn a_later_change_is_one_conflict_and_is_never_merged() {
    let sandbox = Sandbox::repository(LEVELDB);
    let session = sandbox.open();
    let before = sandbox.listing();
    sandbox.turn(&session, OPEN);
    sandbox.sh("echo more >db/007.ldb");
    let preview = |undo: Undo| session.undo(undo.dry_run(true)).unwrap();
    assert_eq!(paths(&preview(Undo::last_turn()).conflicts), ["db"]);
    for keeping in [
        overwriting().keep("db/LOCK"),
        Undo::last_turn().on_conflict(OnConflict::Keep),
        Undo::last_turn().on_conflict(OnConflict::Markers),
    ] {
        assert_eq!(written(&preview(keeping)), [""; 0]);
    }
    done(session.undo(overwriting()));
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn a_moved_repository_is_not_parted_from_its_history() {
    let sandbox = Sandbox::repository("mkdir lib; cd lib; init; echo old >s; commit; cd ..; tick");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "mv lib old; mkdir lib; cd lib; init; echo new >s; commit",
    );
    let outcome = done(session.undo(overwriting().git(turnback::GitChoice::Keep)));
    assert!(paths(&outcome.unprotected).contains(&"old"), "{outcome:?}");
    assert_eq!(sandbox.sh("git -C old status -s; git -C lib status -s"), "");
}

#[test]
fn protection_covers_a_databases_logs() {
    let sandbox = Sandbox::repository(&format!("{IGNORE_LOGS}; {LEVELDB}"));
    let session = protected(&sandbox);
    let before = sandbox.listing();
    sandbox.turn(&session, OPEN);
    let after = sandbox.listing();
    undo(&session);
    assert_same(&sandbox.listing(), &before);
    redo(&session);
    assert_same(&sandbox.listing(), &after);
}

#[test]
fn a_target_outside_is_saved_and_written_with_its_whole_unit() {
    let sandbox = Sandbox::repository(&format!(
        "mkdir -p ../outside; cd ../outside; {LEVELDB}; cd -"
    ));
    let session = protected(&sandbox);
    let outside = || listing(&sandbox.top.join("outside"));
    let before = outside();
    sandbox.turn(&session, "rm ../outside/db/003.log");
    sandbox.sh("echo more >../outside/db/007.ldb; echo 4 >../outside/db/CURRENT");
    assert_eq!(session.undo(Undo::last_turn()).unwrap().conflicts.len(), 1);
    done(session.undo(overwriting()));
    assert_same(&outside(), &before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_in_use_while_another_process_writes_or_locks_it() {
    use std::fs::File;
    for place in ["a", "../outside/a"] {
        // Whether the file is open for writing, and whether it is locked.
        for (writes, locks) in [(true, false), (false, true), (false, false)] {
            let sandbox = Sandbox::repository("mkdir -p ../outside; echo a >../outside/a");
            let session = protected(&sandbox);
            sandbox.turn(&session, &format!("echo 2 >{place}"));
            let mut options = File::options();
            let file = options.read(true).write(writes);
            let file = file.open(sandbox.root.join(place)).unwrap();
            let mut user = sandbox.program("perl");
            let lock = if locks { "flock STDIN, 1;" } else { "" };
            user.args(["-e", &format!("{lock} $| = 1; print 1; sleep 600")]);
            let piped = std::process::Stdio::piped();
            let mut child = user.stdin(file).stdout(piped).spawn().unwrap();
            drop(user);
            std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();

            let outcome = session.undo(overwriting());
            let _ = (child.kill(), child.wait());
            let conflicts = outcome.unwrap().conflicts;
            let kinds: Vec<_> = conflicts.iter().map(|note| note.kind).collect();
            if writes || locks {
                assert_eq!(kinds, [PathNoteKind::InUse], "{place} {writes}");
                assert_eq!(sandbox.read(place), "2\n");
                undo(&session);
            }
            assert_eq!(sandbox.read(place), "a\n");
        }
    }
}

/// These need plyvel for Debian's Python, `PostgreSQL` and Jujutsu.
#[cfg(target_os = "linux")]
mod real_programs {
    use super::*;

    /// A command that adds this many rows to a `LevelDB` database, and prints how many it has.
    fn add_rows(count: u32) -> String {
        format!(
            "/usr/bin/python3 -c \"import os, plyvel; db = plyvel.DB('db', create_if_missing=True); \
             [db.put(os.urandom(8), b'row') for _ in range({count})]; print(len(list(db)))\""
        )
    }

    #[test]
    #[ignore = "needs plyvel"]
    fn leveldb_keeps_its_rows() {
        for (ignored, protects, rows) in [
            ("nothing", false, "500\n"),
            ("*.log", false, "507\n"),
            ("*.log", true, "500\n"),
            ("db", true, "500\n"),
        ] {
            let setup = format!("echo '{ignored}' >>.gitignore; {}", add_rows(500));
            let sandbox = Sandbox::repository(&setup);
            let options = sandbox.options().protect(protects);
            let session = options.open(&sandbox.root, "chat").unwrap();
            sandbox.turn(&session, &add_rows(7));
            done(session.undo(overwriting()));
            assert_eq!(sandbox.sh(&add_rows(0)), rows, "{ignored} {protects}");
        }
    }

    /// A server with its data in `pg`, which listens only on a socket beside the workspace.
    struct Postgres<'a>(&'a Sandbox);

    impl Postgres<'_> {
        fn command(words: &str) -> String {
            format!(
                "PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; export PGHOST=$(realpath ../socket)
                $([ $UID = 0 ] && echo setpriv --reuid=nobody --regid=nogroup --clear-groups) {words}"
            )
        }

        fn run(&self, words: &str) -> String {
            self.0.sh(&Self::command(words))
        }

        fn start(&self) {
            self.run("pg_ctl -D pg -l ../socket/log -o \"-F -h '' -k $PGHOST\" start || ! cat ../socket/log >&2");
        }
    }

    impl Drop for Postgres<'_> {
        fn drop(&mut self) {
            self.run("pg_ctl -D pg -m immediate stop || true");
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn postgres_is_not_written_while_it_runs_and_starts_after_an_undo() {
        let sandbox = Sandbox::repository("echo pg >>.gitignore");
        sandbox
            .sh("chmod a+rx . ..; mkdir pg ../socket; [ $UID != 0 ] || chown nobody pg ../socket");
        let server = Postgres(&sandbox);
        server.run("initdb -N --wal-segsize=1 pg");
        server.start();
        server.run("psql postgres -c 'create table t as select generate_series(1, 500)'");
        server.run("psql postgres -c checkpoint");
        let session = protected(&sandbox);
        let drop_table = Postgres::command("psql postgres -c 'drop table t' -c checkpoint");
        sandbox.turn(&session, &drop_table);

        let outcome = session.undo(overwriting()).unwrap();
        assert_eq!(paths(&outcome.conflicts), ["pg"]);
        assert_eq!(outcome.conflicts[0].kind, PathNoteKind::InUse);
        server.run("pg_ctl -D pg stop");
        done(session.undo(overwriting()));
        server.start();
        let rows = server.run("psql postgres -Atc 'select count(*) from t'");
        assert_eq!(rows, "500\n");
    }

    #[test]
    #[ignore = "needs Jujutsu"]
    fn jujutsus_working_copy_does_not_go_stale() {
        for protects in [false, true] {
            let sandbox = Sandbox::repository("");
            sandbox.sh("jj git init --colocate");
            let options = sandbox.options().protect(protects);
            let session = options.open(&sandbox.root, "chat").unwrap();
            sandbox.turn(&session, "echo agent >a; jj status");
            assert_eq!(written(&undo(&session)), ["a"]);
            assert_eq!(sandbox.sh("jj diff --summary"), "");
        }
    }
}
