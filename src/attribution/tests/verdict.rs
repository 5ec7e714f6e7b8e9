//! Which verdict follows from which facts.

use super::{SLOW, UNSURE, at};
use crate::attribution::{CallFacts, ChangeFacts, CommandKind, Expected, JobRun, Run, judge};
use crate::log::event::ToolRun;
use crate::model::{Activity, CallSeq, Doubt, EarlyChange, Verdict};
use Verdict::{Agent, Person};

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
            "probably-refused" => call.run = Run::ProbablyRefused,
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
                    in_host_until: None,
                    started_up: at(if word == "job" { 10_000 } else { 30_000 }),
                    watched_since: (word != "unwatched-job").then_some(at(0)),
                });
            }
            "hooks" | "unwatched-hooks" => {
                let watched_since = Some(at(if word == "hooks" { 0 } else { 30_000 }));
                call.run = Run::Hooks { watched_since };
            }
            "head-start" | "long-head-start" => {
                change.early = Some(EarlyChange {
                    call: CallSeq(1),
                    is_prompt: word == "head-start",
                });
            }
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
            "persons-checkout" => change.is_persons_checkout = true,
            "burst" => change.is_in_burst = true,
            "tools-too" => change.has_tools_change = true,
            "may-be-output" => change.may_be_output = true,
            "in-scope" => (change.may_be_output, change.is_in_scope) = (true, true),
            "quiet-so-far" => change.follows_quiet = true,
            "formatted-later" => change.precedes_formatting = true,
            "tool-wrote-later" => change.precedes_tools_write = true,
            _ => panic!("{word}"),
        }
    }
    judge(&call, &change)
}

#[test]
fn the_first_row_that_fits_decides() {
    let [refused, early, idle] = [Doubt::Refused, Doubt::Early, Doubt::Idle].map(Verdict::Doubt);
    for (words, wanted) in [
        ("persons-checkout burst output", Person),
        // 1. The tool was not running.
        ("refused", Person),
        ("refused burst removal", Person),
        ("refused declared writing", Person),
        ("probably-refused burst removal", Person),
        ("probably-refused named idle", Person),
        ("probably-refused named", refused),
        ("probably-refused writing", refused),
        ("waited long-before", Person),
        ("waited long-before removal burst", Person),
        ("waited just-before", Person),
        ("waited just-before declared idle", Person),
        ("waited long-before named tools-too", Person),
        ("waited long-before declared tools-too idle", Person),
        ("waited long-before declared tools-too", Person),
        (
            "waited long-before declared tools-too formatted-later",
            early,
        ),
        (
            "waited just-before declared tools-too tool-wrote-later formatted-later",
            early,
        ),
        ("waited just-before removal known", Person),
        ("waited long-before named", early),
        ("waited long-before writing", early),
        ("waited just-before removal", early),
        ("waited just-before declared tools-too", early),
        ("waited just-before named", Agent),
        ("head-start named", Agent),
        ("head-start declared tools-too", early),
        ("head-start quick no-command", early),
        ("head-start quick known", Person),
        ("long-head-start declared", early),
        ("waited just-before writing", Agent),
        ("waited long-before named writing", early),
        ("waited long-before named writing tools-too", early),
        (
            "waited just-before named tools-too tool-wrote-later",
            Person,
        ),
        ("waited long-before named tool-wrote-later", Person),
        ("waited long-before writing tool-wrote-later", early),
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
        ("known in-scope quiet-so-far writing", Agent),
        ("known in-scope writing", UNSURE),
        ("quiet-so-far writing", UNSURE),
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
        ("new-job known in-scope", UNSURE),
        ("new-job removal", UNSURE),
        ("new-job idle no-command", Person),
        ("new-job no-command", Person),
        ("new-job known quiet writing", Person),
        ("unwatched-job named removal", Agent),
        ("unwatched-job named creation", Agent),
        ("unwatched-job named", UNSURE),
        ("unwatched-job burst", Person),
        ("hooks output", Agent),
        ("unwatched-hooks output", UNSURE),
        ("unwatched-hooks", Person),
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
