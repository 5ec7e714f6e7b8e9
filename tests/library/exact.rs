//! Undo gives back bytes, modes, links and folders, however a tool changed them.

use crate::support::{Sandbox, assert_same, listing, paths, undo};

macro_rules! round_trips {
    ($($(#[$attribute:meta])* $name:ident: $setup:expr => $tool:expr;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            for watch in [true, false] {
                Sandbox::repository($setup).round_trip(watch, $tool);
            }
        }
    )*};
}

round_trips! {
    edits: "echo 1 >loose" => "echo more >>a; echo 1 >fresh; rm b loose";
    moves: "" => "mkdir -p deep/er; mv b deep/er/b; mv src source";
    two_files_trade_names: "" => "mv a t; mv b a; mv t b";
    an_edit_that_keeps_size_and_mtime: "touch -t 200101010000 b" => "echo x >b; touch -t 200101010000 b";
    permissions: "chmod 640 a; chmod 750 b src" => "echo 2 >a; rm b; chmod 600 src/m; chmod 700 src";
    read_only_folders: "chmod 555 src" => "chmod 755 src; rm src/m; echo 1 >src/n; chmod 555 src; mkdir -m 500 shut";
    #[cfg(unix)]
    the_mode_of_the_root: "chmod 700 ." => "chmod 777 .";
    everything_made_read_only: "" => "echo 2 >a; chmod a-w . a b src src/m";
    a_read_only_root: "chmod 555 ." => "chmod 755 .; rm a; chmod 555 .";
    empty_folders: "mkdir -p hollow/tree" => "rm -r hollow; mkdir -p new/hollow";
    files_and_folders_swap: "" => "rm b; mkdir b; echo 1 >b/c; rm -r src; echo 1 >src";
    #[cfg(unix)]
    links: "ln -s b one; ln -s missing two" => "rm one two; ln -s a one; ln -s src three";
    #[cfg(unix)]
    odd_names: r"echo 1 >$'a\nb'; echo 1 >'*'; echo 1 >./--x; echo 1 >日本" => r"rm $'a\nb' '*' ./--x 日本; echo 1 >'a\b '";
    line_endings_that_git_would_convert: r"echo '* text=auto' >.gitattributes; printf '1\r\n' >w; commit" => "rm w";
    a_large_tracked_file: "noise 5000000 >large; commit" => "echo 1 >>large";
    an_untracked_file_at_the_limit: "head -c 2097152 /dev/zero >edge" => "rm edge";
    a_file_that_outgrows_the_limit: "echo 1 >grows" => "head -c 2500000 /dev/zero >>grows";
    a_file_that_the_call_ignores: "echo 1 >note" => "echo note >>.gitignore; echo 2 >note";
    a_tracked_file_in_an_ignored_folder: "mkdir build; echo 1 >build/k; git add -f build/k" => "echo 2 >build/k";
    a_hard_reset: "echo mine >>b; echo mine >draft" => "git reset -q --hard; git clean -qfd";
    the_repository_itself_is_deleted: "" => "rm -rf .git .gitignore src a";
    a_burst_in_new_folders: "" => "for n in $(seq 90); do mkdir -p x/$n/y; echo $n >x/$n/y/z; done";
    a_pipe_beside_the_edit: "mkfifo pipe" => "echo 2 >b";
    #[cfg(target_os = "linux")]
    files_that_are_not_in_memory: "mkdir cold; seq 90000 | split -l 600 - cold/; sync cold/*; for f in cold/*; do dd if=$f iflag=nocache count=0; done" => "rm -r cold";
    a_write_through_a_second_name: "ln a twin" => "echo 2 >>twin";
}

#[cfg(target_os = "linux")]
round_trips! {
    names_that_are_not_text: r"echo 1 >$'\xff\xfe'" => r"mv $'\xff\xfe' $'\xc3'; ln -s $'\x80' link";
}

#[test]
fn nothing_is_written_through_a_link_that_replaced_a_folder() {
    let sandbox = Sandbox::repository("echo theirs >../outside/m");
    let outside = listing(&sandbox.top.join("outside"));
    sandbox.round_trip(true, "rm -r src; ln -s ../outside src");
    assert_same(&listing(&sandbox.top.join("outside")), &outside);
}

#[test]
fn a_deleted_root_comes_back() {
    let sandbox = Sandbox::repository("chmod 750 .");
    let session = sandbox.open();
    let before = sandbox.listing();
    sandbox.turn(&session, "cd ..; rm -rf project");
    undo(&sandbox.open());
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn a_restored_file_is_newer_than_what_was_built_from_the_edit() {
    let sandbox = Sandbox::repository("touch -t 200101010000 a");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a");
    let edited = sandbox
        .root
        .join("a")
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    undo(&session);
    assert!(
        sandbox
            .root
            .join("a")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
            >= edited
    );
}

#[test]
fn git_is_left_alone() {
    let sandbox = Sandbox::repository("echo staged >a; git add a; echo unstaged >a");
    let before = listing(&sandbox.root.join(".git"));
    sandbox.round_trip(true, "echo agent >a");
    assert_same(&listing(&sandbox.root.join(".git")), &before);
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix modes")]
fn a_chmod_of_git_is_reported_and_a_commit_is_not() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; commit; git gc -q");
    assert_eq!(undo(&session).unprotected, []);
    sandbox.turn(&session, "chmod -R 777 .");
    assert_eq!(paths(&undo(&session).unprotected), [".git"]);
}

#[test]
fn a_commit_in_the_turn_stays_and_is_warned_of() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; commit");
    assert!(undo(&session).warnings[0].contains("made 1 commit"));
    assert_eq!(
        (&*sandbox.read("a"), &*sandbox.sh("git show HEAD:a")),
        ("a\n", "2\n")
    );
}
