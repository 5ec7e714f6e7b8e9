//! Random histories of real git commands, by the agent and the person in turn.

use proptest::prelude::*;
use turnback::{GitChoice, OnConflict, OutcomeStatus, Undo};

use crate::git::{GIT_BYTES, STATE, with_git};
use crate::support::{Sandbox, assert_same, done, redo, seeded};

/// `$n` is a new number each time. Any of these may fail, or stop half way.
const COMMANDS: [&str; 32] = [
    "echo $n >a",
    "echo $n >a; commit",
    "echo $n >b; commit",
    "echo $n >src/$n; commit",
    "echo $n >b; git add b",
    "git mv src/m src/m$n",
    "git reset -q",
    "git commit -q --amend -m $n",
    "git switch -q one",
    "git switch -q two/x",
    "git switch -q --detach",
    "git switch -qc new/$n",
    "git merge -q --no-edit one",
    "git merge -q --no-edit two/x",
    "git rebase -q one",
    "git cherry-pick two/x",
    "git add -A; GIT_EDITOR=true git rebase --continue || git commit -q --no-edit",
    "git merge --abort || git rebase --abort",
    "git reset -q --hard HEAD~",
    "echo $n >a; git stash -q",
    "git stash pop -q",
    "git branch -qD two/x",
    "git tag -fam $n v1",
    "git pack-refs --all",
    "git branch -m one one$n",
    "git branch -qu one",
    "git config core.hooksPath hooks$n",
    "git remote add up ../$n || git remote set-url --add up ../$n",
    "git remote remove up",
    "git notes add -fm $n",
    "git sparse-checkout set $n",
    "git sparse-checkout disable",
];

fn commands(most: usize) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(&COMMANDS[..]), 0..=most)
}

fn script(commands: &[&str], count: &mut u32) -> String {
    let line = |command: &&str| {
        *count += 1;
        format!(
            "n={count}; export GIT_{{AUTHOR,COMMITTER}}_DATE=\"@$n +0000\"; ({command}) || true"
        )
    };
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn git_goes_back_and_returns(turns in prop::collection::vec((commands(2), commands(2), commands(2)), 1..5), watch: bool, reftable: bool) {
        let sandbox = Sandbox::repository_with(
            if reftable { "--ref-format=reftable" } else { "" },
            "git switch -qc one; echo 1 >a; commit; git switch -qc two/x HEAD~; echo 2 >a; commit; git switch -qc base HEAD~",
        );
        let session = sandbox.options().watch(watch).open(&sandbox.root, "chat").unwrap();
        let look = || (sandbox.sh(STATE), sandbox.listing());
        let assert_is = |(state, listing): &(String, _)| {
            assert_eq!(&sandbox.sh(STATE), state);
            assert_same(&sandbox.listing(), listing);
        };
        let mut count = 0;
        // The turns since the person last did anything, each with the state before it.
        let mut unbroken = Vec::new();
        for (persons, first_call, second_call) in &turns {
            if !persons.is_empty() {
                sandbox.sh(&script(persons, &mut count));
                unbroken.clear();
            }
            let before = look();
            let turn = sandbox.turn(&session, &script(first_call, &mut count));
            sandbox.call(&session, &script(second_call, &mut count));
            let after = look();
            unbroken.push((turn, before.clone()));

            let bytes = sandbox.sh(GIT_BYTES);
            if session.undo(Undo::last_turn()).unwrap().status == OutcomeStatus::Conflict {
                assert_is(&after);
                done(session.undo(Undo::last_turn().git(GitChoice::Keep)));
            }
            assert_same(&sandbox.listing(), &before.1);
            redo(&session);
            assert_eq!(sandbox.sh(GIT_BYTES), bytes);

            done(session.undo(with_git()));
            assert_is(&before);
            redo(&sandbox.open());
            assert_is(&after);
        }

        let last = look();
        done(session.undo(Undo::turn(unbroken[0].0).git(GitChoice::Undo)));
        assert_is(&unbroken[0].1);
        redo(&session);
        assert_is(&last);

        // Across the person's commands, an undo may refuse. If it goes ahead, a redo returns all.
        let first = session.turns().unwrap()[0].seq;
        let everything = Undo::turn(first).git(GitChoice::Undo).on_conflict(OnConflict::Overwrite);
        if session.undo(everything).unwrap().status == OutcomeStatus::Done {
            sandbox.sh("git fsck --no-dangling --no-progress");
            redo(&session);
        }
        assert_is(&last);
    }
}
