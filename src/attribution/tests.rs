//! The rules as tables. Times and samples are plain values here, so nothing waits.

use std::time::Duration;

use super::activity::{FileWrite, Observer};
use super::ruling::{Claimant, rule};
use super::samples::{Samples, Span};
use super::verdict::{CallFacts, ChangeFacts, CommandKind, Expected, JobRun, Run, judge};
use crate::disk::{Sample, Written};
use crate::log::event::{CallBegin, CommandEffects, ToolRun};
use crate::log::{OpenCall, Place};
use crate::model::samples::{file, folder, path};
use crate::model::{
    Activity, CallSeq, Change, Content, Doubt, Entry, EventSeq, Kind, Nanos, Offset, Stat, TurnSeq,
    Verdict,
};
use Verdict::{Agent, Person};

const UNSURE: Verdict = Verdict::Doubt(Doubt::NoEvidence);
const SLOW: Run = Run::Finished(ToolRun {
    started: None,
    quick: false,
});

fn at(millis: u64) -> Nanos {
    Nanos(1_000_000_000_123_000) + Duration::from_millis(millis)
}

/// Judges the facts that some words stand for. A tool that `waited` started at 10 s.
fn verdict_on(words: &str) -> Verdict {
    let mut call = CallFacts {
        run: SLOW,
        command: CommandKind::Unknown,
        is_otherwise_quiet: false,
    };
    let mut change = ChangeFacts {
        at: at(20_000),
        ..ChangeFacts::default()
    };
    for word in words.split_whitespace() {
        match word {
            "open" => call.run = Run::Unfinished,
            "refused" => call.run = Run::Refused,
            "quick" => {
                call.run = Run::Finished(ToolRun {
                    started: None,
                    quick: true,
                });
            }
            "waited" => {
                call.run = Run::Finished(ToolRun {
                    started: Some(at(10_000).micros()),
                    quick: true,
                });
            }
            "job" | "new-job" | "unwatched-job" => {
                call.run = Run::Job(JobRun {
                    started_up: at(if word == "job" { 10_000 } else { 30_000 }),
                    watched_since: (word != "unwatched-job").then_some(at(0)),
                });
            }
            "hooks" => call.run = Run::Hooks,
            "creation" => change.is_creation = true,
            "no-command" => call.command = CommandKind::Absent,
            "known" => call.command = CommandKind::Known,
            "daemon" => call.command = CommandKind::Delegating,
            "quiet" => call.is_otherwise_quiet = true,
            "long-before" => change.at = at(1_000),
            "just-before" => change.at = at(9_000),
            "declared" => change.expected = Some(Expected::Declared),
            "named" => change.expected = Some(Expected::Named),
            "output" => change.expected = Some(Expected::Output),
            "idle" => change.activity = Some(Activity::Idle),
            "writing" => change.activity = Some(Activity::Writing),
            "held" => change.activity = Some(Activity::WritingThisFile),
            "removal" => change.is_removal = true,
            "burst" => change.is_in_burst = true,
            "tools-too" => change.has_tools_change = true,
            "may-be-output" => change.may_be_output = true,
            _ => panic!("{word}"),
        }
    }
    judge(&call, &change)
}

#[test]
fn the_first_row_that_fits_decides() {
    let [refused, early, idle] = [Doubt::Refused, Doubt::Early, Doubt::Idle].map(Verdict::Doubt);
    for (words, wanted) in [
        // 1. The tool was not running.
        ("refused", Person),
        ("refused burst removal", Person),
        ("refused named idle", Person),
        ("refused named", refused),
        ("refused writing", refused),
        ("waited long-before", Person),
        ("waited long-before removal burst", Person),
        ("waited just-before", Person),
        ("waited just-before declared idle", Person),
        ("waited long-before declared tools-too", Person),
        ("waited just-before removal known", Person),
        ("waited long-before named", early),
        ("waited long-before writing", early),
        ("waited just-before removal", early),
        ("waited just-before declared tools-too", early),
        ("waited just-before named", Agent),
        ("waited just-before writing", Agent),
        ("waited", Agent),
        // 2. The processes wrote nothing.
        ("idle", Person),
        ("idle quick burst", Person),
        ("idle known", Person),
        ("idle named tools-too", Person),
        ("idle no-command tools-too", Person),
        ("idle daemon tools-too", idle),
        ("idle named", idle),
        ("idle known output", idle),
        ("idle daemon", idle),
        ("idle no-command", idle),
        // 3. It was to be expected.
        ("declared no-command", Agent),
        ("named removal", Agent),
        ("known output", Agent),
        ("known held", Agent),
        // 4. The moment or the number.
        ("quick removal", Agent),
        ("known quiet writing", Agent),
        ("known burst", Agent),
        // 5. The command is known.
        ("known", Person),
        ("known writing", Person),
        ("known removal open", Person),
        ("known may-be-output", UNSURE),
        // 6. There is no command.
        ("no-command", Agent),
        ("no-command removal open", Agent),
        // 7. Anything else.
        ("", UNSURE),
        ("quiet", UNSURE),
        ("writing", UNSURE),
        ("removal", UNSURE),
        ("daemon", UNSURE),
        ("open", UNSURE),
    ] {
        assert_eq!(verdict_on(words), wanted, "{words}");
    }
}

#[test]
fn a_job_or_a_hook_gets_a_change_only_on_evidence() {
    for (words, wanted) in [
        ("job held", Agent),
        ("job named", Agent),
        ("job named removal", Agent),
        ("job known output writing", Agent),
        ("job named idle", Person),
        ("job known output removal", Person),
        ("job", Person),
        ("job removal burst", Person),
        ("job known quiet writing burst", Person),
        ("job quiet writing", UNSURE),
        ("job daemon named idle", Verdict::Doubt(Doubt::Idle)),
        ("new-job quiet writing", UNSURE),
        ("new-job burst", Agent),
        ("new-job removal", UNSURE),
        ("new-job idle no-command", Person),
        ("new-job no-command", Person),
        ("new-job known quiet writing", Person),
        ("unwatched-job named removal", Agent),
        ("unwatched-job named creation", Agent),
        ("unwatched-job named", UNSURE),
        ("unwatched-job burst", Person),
        ("hooks output", Agent),
        ("hooks held", Agent),
        ("hooks output writing", Agent),
        ("hooks quiet writing", UNSURE),
        ("hooks output idle", Person),
        ("hooks writing", Person),
        ("hooks no-command burst", Person),
    ] {
        assert_eq!(verdict_on(words), wanted, "{words}");
    }
}

fn stat(inode: u64, written_at: u64) -> Stat {
    Stat {
        kind: Kind::File,
        mode: 0o644,
        uid: 0,
        gid: 0,
        links: 1,
        size: 0,
        device: 0,
        inode,
        mtime: at(written_at),
        ctime: at(written_at),
        born: None,
    }
}

/// The activity for the change of a file at 105 ms. There is a sample every 10 ms from 50 ms on, and
/// `words` say how the file changed, and what the sample at 110 ms shows.
fn activity_for(words: &str) -> Option<Activity> {
    let old = stat(1, 0);
    let mut new = stat(1, 105);
    let (mut text, mut sample, mut shown_at) = ("other text", Sample::default(), 110);
    let (mut may_be_in_process, mut counts_dirtied_pages) = (false, true);
    let mut may_be_log = false;
    for word in words.split_whitespace() {
        match word {
            "appended" => text = "old and more",
            "same-size" => text = "new",
            "emptied" => text = "",
            "by-rename" => new.inode = 2,
            "moved-later" => (new.inode, new.ctime) = (2, at(150)),
            "unwatched" => new = stat(1, 20),
            "dirtied" => sample.tools.dirtied = true,
            "hidden" => sample.tools.hidden = true,
            "printed" => sample.tools.bytes = 100,
            "printed-a-dot" => sample.tools.bytes = 2,
            "held" => sample.open_files = vec![1],
            "drew" => {
                sample.agent = Written {
                    bytes: 100,
                    dirtied: true,
                    hidden: false,
                }
            }
            "soon-after" => shown_at = 130,
            "long-after" => shown_at = 180,
            "in-process" => may_be_in_process = true,
            "log" => may_be_log = true,
            "on-fuse" => counts_dirtied_pages = false,
            _ => panic!("{word}"),
        }
    }
    let mut samples = Samples::starting_at(at(50));
    let mut sample = Some(sample);
    for millis in (60..=200).step_by(10) {
        let taken = Span {
            start: at(millis),
            end: at(millis),
        };
        samples.add(
            taken,
            sample.take_if(|_| millis == shown_at).unwrap_or_default(),
        );
    }
    let observer = Observer {
        samples: &samples,
        counted_device: counts_dirtied_pages.then_some(0),
        extends: &|_, new| new == Content::of(b"old and more"),
    };
    observer.at_write(&FileWrite {
        before: &file("old").with_clues(&old),
        after: &file(text).with_clues(&new),
        stat: &new,
        may_be_in_process,
        may_be_log,
    })
}

#[test]
fn the_processes_were_idle_only_if_nothing_that_they_wrote_could_be_the_file() {
    use Activity::{Idle, Writing, WritingThisFile};
    for (words, wanted) in [
        ("", Some(Idle)),
        ("by-rename", Some(Idle)),
        ("dirtied", Some(Writing)),
        ("dirtied soon-after", None),
        ("dirtied long-after", Some(Idle)),
        ("hidden", None),
        ("unwatched", None),
        ("emptied", None),
        ("moved-later", None),
        ("printed", Some(Idle)),
        ("printed on-fuse", None),
        ("printed-a-dot on-fuse", Some(Idle)),
        ("printed appended", None),
        ("printed same-size", None),
        ("printed-a-dot appended", Some(Idle)),
        ("printed-a-dot appended log", None),
        ("appended log", Some(Idle)),
        ("printed-a-dot appended held", Some(WritingThisFile)),
        ("printed by-rename held", Some(Idle)),
        ("held", Some(Idle)),
        ("drew appended", Some(Idle)),
        ("drew appended in-process", None),
    ] {
        assert_eq!(activity_for(words), wanted, "{words}");
    }
}

/// A call with a command that may write anything, and that names the path `named`.
fn call(seq: u64, named: &str) -> OpenCall {
    OpenCall {
        place: Place {
            seq: EventSeq(seq),
            frame: Offset::START,
        },
        begin: CallBegin {
            named: vec![path(named)],
            command: Some(CommandEffects::default()),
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
    let is_named = |call: &OpenCall, change: &Change| {
        change
            .path
            .is_in_any(&call.begin.named)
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
        writing: Some(wrote_at.iter().map(span).collect()),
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
            writing: None,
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
