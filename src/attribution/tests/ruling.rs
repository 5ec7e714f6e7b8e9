//! Changes that are judged together, and claims that compete.

use std::time::Duration;

use super::{SLOW, UNSURE, at, stat};
use crate::attribution::samples::Span;
use crate::attribution::{Claimant, Expected, JobRun, Run, Timing, rule};
use crate::log::event::{CallBegin, ToolRun};
use crate::log::{OpenCall, Place};
use crate::model::samples::{file, folder, path};
use crate::model::{Activity, CallSeq, Change, Doubt, Entry, EventSeq, Offset, TurnSeq, Verdict};
use Verdict::{Agent, Person};

/// A call with a command that may write anything, and that names the path `named`.
fn call(seq: u64, named: &str) -> OpenCall {
    OpenCall {
        place: Place {
            seq: EventSeq(seq),
            frame: Offset::START,
        },
        begin: CallBegin {
            named: vec![path(named)],
            command: Some(Box::default()),
            began: at(0).micros(),
            ..CallBegin::default()
        },
        command_hash: None,
        has_changes: false,
        run: None,
    }
}

/// A change that call 1 may have made.
fn change(name: &str, before: Entry, after: Entry, millis: u64) -> Change {
    Change {
        turn: Some(TurnSeq(0)),
        call: Some(CallSeq(1)),
        at: Some(at(millis).micros()),
        ..Change::new(path(name), before, after)
    }
}

fn edit(name: &str, millis: u64) -> Change {
    change(name, file("old"), file("new"), millis)
}

fn ruled(claimants: &[Claimant], mut changes: Vec<Change>) -> Vec<Change> {
    let is_named = |claimant: &Claimant, change: &Change| {
        change
            .path
            .is_in_any(&claimant.call.begin.named)
            .then_some(Expected::Named)
    };
    rule(claimants, &mut changes, &is_named);
    changes
}

/// The verdicts for a slow call that names `named`, and whose tools wrote at the given times.
fn verdicts(named: &str, wrote_at: &[u64], changes: Vec<Change>) -> Vec<Verdict> {
    let span = |&millis: &u64| Span {
        start: at(millis),
        end: at(millis + 10),
    };
    let claimant = Claimant {
        call: &call(1, named),
        run: SLOW,
        timing: Timing::default(),
        claimed: (0..changes.len()).collect(),
        writing: Some(wrote_at.iter().map(span).collect()),
        persons_checkout: None,
        is_formatting: None,
    };
    let changes = ruled(&[claimant], changes);
    changes.iter().filter_map(|change| change.verdict).collect()
}

#[test]
fn a_burst_is_many_unexplained_files_without_a_pause() {
    let files = |folder: &str, count: u64, gap: u64| -> Vec<Change> {
        let nth = |n| edit(&format!("{folder}/{n}"), n * gap);
        (0..count).map(nth).collect()
    };
    assert_eq!(verdicts("named", &[], files("d", 8, 20)), [Agent; 8]);
    assert_eq!(verdicts("named", &[], files("d", 7, 0)), [UNSURE; 7]);
    assert_eq!(verdicts("named", &[], files("d", 8, 40)), [UNSURE; 8]);
    assert_eq!(verdicts("named", &[], vec![edit("a", 0); 8]), [UNSURE; 8]);

    let beside = |others, one| verdicts("named", &[], [vec![one], others].concat())[0];
    let removal = |dated_by_folder| Change {
        dated_by_folder,
        ..change("gone", file("old"), Entry::Absent, 0)
    };
    assert_eq!(beside(files("named", 8, 0), edit("mine", 0)), UNSURE);
    assert_eq!(beside(files("d", 8, 0), removal(true)), UNSURE);
    assert_eq!(beside(files("d", 8, 0), removal(false)), Agent);
}

#[test]
fn removing_or_moving_a_folder_is_no_burst() {
    let entries = (0..9).map(|n| (format!("/{n}"), file("text").with_clues(&stat(n, 0))));
    let top = (String::new(), folder(0o755).with_clues(&stat(9, 0)));
    let entries: Vec<_> = [top].into_iter().chain(entries).collect();
    let gone = |(name, entry): &(String, Entry)| {
        change(&format!("from{name}"), entry.clone(), Entry::Absent, 0)
    };
    let come = |(name, entry): &(String, Entry)| {
        change(&format!("to{name}"), Entry::Absent, entry.clone(), 0)
    };
    assert_eq!(
        verdicts("named", &[], entries.iter().map(gone).collect()),
        [UNSURE; 10]
    );
    let moved = entries.iter().map(gone).chain(entries.iter().map(come));
    assert_eq!(verdicts("named", &[], moved.collect()), [UNSURE; 20]);
}

#[test]
fn a_known_command_makes_no_burst_of_renames() {
    let mut known = call(1, "named");
    known.begin.command.as_mut().unwrap().is_known = true;
    let entry = |n| file("text").with_clues(&stat(n, 0));
    let gone = |n| change(&format!("{n}.js"), entry(n), Entry::Absent, 0);
    let come = |n| change(&format!("{n}.cjs"), Entry::Absent, entry(n), 0);
    let renames = || (1..10).map(gone).chain((1..10).map(come)).collect();
    for (call, changes, wanted) in [
        (&known, renames(), Person),
        (&known, (1..10).map(gone).collect::<Vec<_>>(), Agent),
        (&call(1, "named"), renames(), Agent),
    ] {
        let claimant = Claimant {
            call,
            run: SLOW,
            timing: Timing::default(),
            claimed: (0..changes.len()).collect(),
            writing: None,
            persons_checkout: None,
            is_formatting: None,
        };
        for change in ruled(&[claimant], changes) {
            assert_eq!(change.verdict, Some(wanted), "{}", change.path);
        }
    }
}

#[test]
fn a_save_at_the_prompt_is_the_persons_if_the_tool_cannot_have_made_both_changes() {
    let early = Verdict::Doubt(Doubt::Early);
    let writing = Some(Activity::Writing);
    for (duration, activity, wanted) in [
        (300, writing, Person),
        (1500, writing, early),
        (300, None, early),
    ] {
        let claimant = Claimant {
            call: &call(1, "a"),
            run: Run::Finished(ToolRun {
                started: Some(at(1000).micros()),
                quick: false,
            }),
            timing: Timing {
                duration: Some(Duration::from_millis(duration)),
                quick_until: None,
            },
            claimed: vec![0, 1],
            writing: None,
            persons_checkout: None,
            is_formatting: None,
        };
        let tools = Change {
            activity,
            ..edit("a", 1600)
        };
        let found = ruled(&[claimant], vec![edit("a", 200), tools]);
        assert_eq!(
            [found[0].verdict, found[1].verdict],
            [Some(wanted), Some(Agent)]
        );
    }
}

#[test]
fn a_save_to_a_file_that_the_tool_changes_too_is_the_persons() {
    let save = |millis| Change {
        activity: Some(Activity::Idle),
        ..edit("a", millis)
    };
    assert_eq!(
        verdicts("a", &[], vec![save(0), edit("a", 900)]),
        [Person, Agent]
    );
    assert_eq!(
        verdicts("a", &[], vec![edit("a", 0), save(900)]),
        [Agent, Person]
    );
    assert_eq!(
        verdicts("a", &[], vec![save(0), save(900)]),
        [Verdict::Doubt(Doubt::Idle); 2]
    );

    let made = Change {
        before: Entry::Absent,
        ..save(0)
    };
    let removed = change("a", file("new"), Entry::Absent, 900);
    assert_eq!(
        verdicts("other", &[], vec![made, removed]),
        [Person, UNSURE]
    );
}

#[test]
fn writing_at_that_moment_counts_only_if_it_is_rare() {
    let seen = || {
        vec![Change {
            activity: Some(Activity::Writing),
            ..edit("a", 500)
        }]
    };
    assert_eq!(verdicts("named", &[0, 500, 990], seen()), [Agent]);
    let all_the_time: Vec<u64> = (0..1000).step_by(50).collect();
    assert_eq!(verdicts("named", &all_the_time, seen()), [UNSURE]);
}

#[test]
fn a_change_in_scope_is_the_tools_if_it_comes_first_or_ends_a_quiet_spell() {
    let span = |millis| Span {
        start: at(millis),
        end: at(millis + 10),
    };
    let writing = Some(Activity::Writing);
    // The tests that follow write all the time from the second second on.
    for (millis, activity, wanted) in [
        (100, None, Agent),
        (600, None, UNSURE),
        (600, writing, Agent),
        (1800, writing, UNSURE),
    ] {
        let claimant = Claimant {
            call: &call(1, "named"),
            run: SLOW,
            timing: Timing {
                duration: None,
                quick_until: Some(at(250)),
            },
            claimed: vec![0],
            writing: Some((1000..3000).step_by(50).map(span).collect()),
            persons_checkout: None,
            is_formatting: None,
        };
        let mut changes = [Change {
            activity,
            ..edit("a", millis)
        }];
        rule(&[claimant], &mut changes, &|_, _| Some(Expected::InScope));
        assert_eq!(changes[0].verdict, Some(wanted), "{millis}");
    }
}

#[test]
fn the_parts_of_one_act_share_a_verdict() {
    let moved = file("text").with_clues(&stat(7, 0));
    let rename = vec![
        change("from", moved.clone(), Entry::Absent, 0),
        change("to", Entry::Absent, moved, 0),
    ];
    assert_eq!(verdicts("to", &[], rename), [Agent, Agent]);
    let new_folder = vec![
        change("d", Entry::Absent, folder(0o755), 0),
        change("d/mine", Entry::Absent, file("new"), 0),
        change("d/named", Entry::Absent, file("new"), 0),
    ];
    assert_eq!(verdicts("d/named", &[], new_folder), [Agent, UNSURE, Agent]);
    let database = vec![edit("app.db", 0), edit("app.db-wal", 900)];
    assert_eq!(verdicts("app.db", &[], database), [Agent, Agent]);
}

#[test]
fn a_file_that_comes_and_goes_within_a_call_is_not_brought_back() {
    let draft = file("text").with_clues(&stat(7, 0));
    let life = |activity| {
        let made = change("draft", Entry::Absent, draft.clone(), 0);
        let removed = change("draft", draft.clone(), Entry::Absent, 100);
        let arrived = change("final", file("old"), draft.clone(), 100);
        vec![
            Change { activity, ..made },
            removed,
            Change {
                activity,
                ..arrived
            },
        ]
    };
    let idle = Some(Activity::Idle);
    assert_eq!(verdicts("final", &[], life(None)), [Agent; 3]);
    assert_eq!(verdicts("other", &[], life(idle)), [Person; 3]);
    assert_eq!(
        verdicts("other", &[], life(idle)[..2].to_vec()),
        [Person; 2]
    );

    // Tests make files one by one, and remove them all at once.
    let made = |n: u64| change(&format!("{n}"), Entry::Absent, file("new"), n * 100);
    let removed = |n| change(&format!("{n}"), file("new"), Entry::Absent, 5000);
    let changes = (0..8).map(made).chain((0..8).map(removed)).collect();
    assert_eq!(verdicts("other", &[], changes), [Agent; 16]);
}

#[test]
fn a_change_goes_to_the_call_with_the_strongest_claim() {
    let (one, two) = (call(1, "ones"), call(2, "twos"));
    let quick = Run::Finished(ToolRun {
        started: None,
        quick: true,
    });
    for (name, runs, holder, verdict) in [
        ("twos", [quick, Run::Unfinished], Some(2), Agent),
        ("other", [SLOW, quick], Some(2), Agent),
        ("other", [SLOW, SLOW], Some(1), UNSURE),
        ("other", [Run::Refused, Run::Unfinished], Some(2), UNSURE),
        ("other", [Run::Refused, Run::Refused], None, Person),
    ] {
        let claimants = [(&one, runs[0]), (&two, runs[1])];
        let claimants = claimants.map(|(call, run)| Claimant {
            call,
            run,
            timing: Timing::default(),
            claimed: vec![0],
            writing: None,
            persons_checkout: None,
            is_formatting: None,
        });
        let of_both = Change {
            also: vec![(TurnSeq(0), CallSeq(2))],
            ..edit(name, 0)
        };
        let found = ruled(&claimants, vec![of_both]).remove(0);
        let wanted = (holder.map(CallSeq), Some(verdict));
        assert_eq!((found.call, found.verdict), wanted, "{name} {runs:?}");
    }
}

#[test]
fn the_hooks_after_a_call_compete_with_its_job() {
    let call = call(1, "named");
    let job = Run::Job(JobRun {
        in_host_until: None,
        started_up: at(0),
        watched_since: None,
    });
    let hooks = |watched_since| Run::Hooks { watched_since };
    for (runs, name, verdict) in [
        (vec![job, hooks(Some(at(0)))], "named", Some(Agent)),
        (vec![hooks(Some(at(0))), job], "named", Some(Agent)),
        (vec![hooks(None)], "named", Some(UNSURE)),
        (vec![hooks(Some(at(0)))], "other", None),
    ] {
        let claimant = |&run| Claimant {
            call: &call,
            run,
            timing: Timing::default(),
            claimed: vec![0],
            writing: None,
            persons_checkout: None,
            is_formatting: None,
        };
        let claimants: Vec<Claimant> = runs.iter().map(claimant).collect();
        let unclaimed = Change {
            turn: None,
            call: None,
            ..edit(name, 500)
        };
        let found = ruled(&claimants, vec![unclaimed]).remove(0);
        assert_eq!(
            (found.verdict, found.call),
            (verdict, verdict.map(|_| CallSeq(1))),
            "{runs:?}"
        );
    }
}
