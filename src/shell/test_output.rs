//! Reading a test runner's summary, since an exit status may be hidden by a pipe, or untrue.

use crate::model::TestResult;

const LINES_READ: usize = 40;

/// A line that starts with one of these is a runner's word that its tests failed.
const FAILURES: &[&str] = &[
    "FAIL",
    "--- FAIL",
    "test result: FAILED",
    "error: test failed",
    "error: could not compile",
    "BUILD FAILED",
    "[INFO] BUILD FAILURE",
];
/// After one of these, something went wrong, though perhaps not in the tests.
const TROUBLE: &[&str] = &[
    "error",
    "Error",
    "ERROR",
    "npm error",
    "npm ERR!",
    "make: ***",
    "Traceback",
    "!!!",
    "Terminated",
    "Killed",
];
const PASSES: &[&str] = &[
    "test result: ok.",
    "ok  \t",
    "OK (",
    "BUILD SUCCESSFUL",
    "[INFO] BUILD SUCCESS",
    "100% tests passed",
];

/// A summary holds only numbers and these words. A test's own name or log may hold any count.
const SUMMARY_WORDS: &str = "test tests suites files result examples example run runs total in ok \
    passed passing pass failed failing fail failure failures error errors cancelled skipped skips \
    ignored pending todo measured filtered out finished xfailed xpassed deselected warning warnings \
    rerun assertions duration summary of s ms";

/// A line with one of these, in any case, is a runner's word that it ran no test.
const NO_TESTS: &[&str] = &[
    "no tests ran",
    "no tests found",
    "no tests were found",
    "no tests to run",
    "no tests executed",
    "no test files",
    "no test is available",
];

/// What a command's output says of its tests, if anything. `Unknown` means that none ran.
pub fn verdict_of_output(output: &str) -> Option<TestResult> {
    let result = result_in_output(output);
    // One run may have many summaries, and cargo's last is often of no tests.
    let counts = output
        .lines()
        .filter_map(|line| tests_run(without_colors(line).trim()));
    if result != TestResult::Failed && counts.max() == Some(0) {
        return Some(TestResult::Unknown);
    }
    (result != TestResult::Unknown).then_some(result)
}

/// How many tests ran at least, if this line tells.
fn tests_run(line: &str) -> Option<u64> {
    let lower = line.to_ascii_lowercase();
    if NO_TESTS.iter().any(|words| lower.contains(words)) {
        return Some(0);
    }
    if line.starts_with("ok  \t") || line.starts_with("100% tests passed") {
        return Some(1);
    }
    let line = line
        .trim_start_matches("[INFO] ")
        .trim_start_matches("Ran ");
    let passes = count_of(line, &["passed", "passing", "pass"]);
    let total = count_of(
        line,
        &["test", "tests", "example", "examples", "run", "runs"],
    );
    let has_skipped = count_of(line, &["skipped", "deselected"]) > Some(0);
    let has_only_skipped = has_skipped && count_of(line, &["failure", "failures"]).is_none();
    let count = passes.or(has_only_skipped.then_some(0)).or(total);
    // A wrong guess that some ran only leaves the result to the status.
    count.filter(|&count| count > 0 || is_summary(line))
}

/// What the end of a command's output says of its tests.
fn result_in_output(output: &str) -> TestResult {
    let lines = output.lines().rev().map(without_colors);
    let lines = lines.filter(|line| !line.trim().is_empty());
    let mut has_passed = false;
    let mut is_unclear = false;
    // From the last line back.
    for line in lines.take(LINES_READ) {
        let line = line.trim();
        let starts = |beginnings: &[&str]| beginnings.iter().any(|start| line.starts_with(start));
        let failures = count_of(
            line,
            &[
                "failed",
                "failing",
                "fail",
                "failure",
                "failures",
                "cancelled",
            ],
        );
        let errors = count_of(line, &["error", "errors"]);
        let is_pytests_summary =
            line.contains(" in ") && line.trim_end_matches(['=', ' ']).ends_with('s');
        let counts_failures = failures > Some(0) || (errors > Some(0) && is_pytests_summary);
        if starts(FAILURES) || (counts_failures && is_summary(line)) {
            return TestResult::Failed;
        }
        // More tests began after the last summary, and never ended.
        let was_cut_short = !has_passed && line.starts_with("running ");
        is_unclear |= starts(TROUBLE) || errors.max(failures) > Some(0) || was_cut_short;
        let passes = count_of(line, &["passed", "passing", "pass"]);
        let has_matched_nothing = passes == Some(0) && count_of(line, &["filtered"]) > Some(0);
        let counts_passes = passes > Some(0) || count_of(line, &["failures"]) == Some(0);
        has_passed |= (starts(PASSES) && !has_matched_nothing)
            || line == "OK"
            || (counts_passes && is_summary(line));
    }
    if has_passed && !is_unclear {
        TestResult::Passed
    } else {
        TestResult::Unknown
    }
}

fn without_colors(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        plain += piece.split_once(char::is_alphabetic).unwrap_or_default().1;
    }
    plain
}

fn is_summary(line: &str) -> bool {
    // .NET ends its summary with the name of a file.
    let counts = line.split(", Duration:").next().unwrap_or(line);
    let words = counts.split(|character: char| !character.is_ascii_alphabetic());
    words.filter(|word| !word.is_empty()).all(|word| {
        let mut known = SUMMARY_WORDS.split_whitespace();
        known.any(|known| known.eq_ignore_ascii_case(word))
    })
}

/// The largest number that `line` gives for one of `labels`, as in `3 failed` or `Failed: 3`.
fn count_of(line: &str, labels: &[&str]) -> Option<u64> {
    let mut largest = None;
    for part in line.split([',', ';', '|']) {
        let words = part.split([' ', '\t', ':', '=', '(', ')']);
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let number_at = |index: usize| words.get(index)?.parse::<u64>().ok();
        for (index, word) in words.iter().enumerate() {
            if labels.iter().any(|label| label.eq_ignore_ascii_case(word)) {
                let before = index.checked_sub(1).and_then(number_at);
                largest = largest.max(before.or_else(|| number_at(index + 1)));
            }
        }
    }
    largest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(wanted: TestResult, outputs: &[&str]) {
        for output in outputs {
            assert_eq!(result_in_output(output), wanted, "{output}");
        }
    }

    #[test]
    fn summaries_of_a_pass() {
        assert_all(
            TestResult::Passed,
            &[
                "1 passed in 0.01s\n",
                "test_reports_2_errors PASSED\r\n===== 3 passed, 1 xfailed in 1.20s =====\r\n",
                "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored\n\n",
                "Test Suites: 2 passed, 2 total\nTests:       9 passed, 9 total\nTime: 1 s",
                "ℹ tests 4\nℹ pass 4\nℹ fail 0",
                "Ran 3 tests in 0.001s\n\nOK",
                "ok  \texample.com/a\t0.002s\n?   \texample.com/b\t[no test files]",
                "10 tests, 0 failures (1 skipped)",
                "Passed!  - Failed:     0, Passed:     5, Skipped:     0",
            ],
        );
    }

    #[test]
    fn a_run_of_no_tests_is_told_from_one_that_ends_with_none() {
        let empty = "running 0 tests\ntest result: ok. 0 passed; 0 failed; 5 filtered out";
        let after_some = format!("test result: ok. 3 passed; 0 failed\n{}", empty.repeat(50));
        for (output, has_run_none) in [
            (empty, true),
            ("no tests ran in 0.01s", true),
            ("=== 3 skipped in 0.01s ===", true),
            ("Ran 0 tests in 0.000s\n\nOK", true),
            ("No tests found, exiting with code 0", true),
            ("Tests:       3 skipped, 3 total", true),
            ("ℹ tests 0\nℹ pass 0\nℹ fail 0", true),
            ("0 passing (1ms)", true),
            ("0 examples, 0 failures", true),
            ("ok  \texample.com/a\t0.002s [no tests to run]", true),
            ("[INFO] No tests to run.\n[INFO] BUILD SUCCESS", true),
            (&after_some, false),
            ("", false),
            ("Ran 3 tests in 0.001s\n\nOK (skipped=1)", false),
            (
                "ok  \texample.com/a\t0.002s\n?   \texample.com/b\t[no test files]",
                false,
            ),
            ("100% tests passed, 0 tests failed out of 5", false),
            ("10 tests, 0 failures (1 skipped)", false),
        ] {
            let verdict = verdict_of_output(output);
            assert_eq!(
                verdict == Some(TestResult::Unknown),
                has_run_none,
                "{output}"
            );
        }
    }

    #[test]
    fn summaries_of_a_failure() {
        assert_all(
            TestResult::Failed,
            &[
                "1 failed, 40 passed in 0.31s",
                "==== 2 passed, 1 error in 0.10s ====",
                "test result: ok. 3 passed; 0 failed\nerror: test failed, to rerun pass `--lib`",
                "error: could not compile `demo` (lib) due to 1 previous error",
                " Tests  1 failed | 8 passed (9)",
                "# pass 3\n# fail 1",
                "# pass 1\n# fail 0\n# cancelled 1",
                "Tests  \x1b[1;31m1 failed\x1b[39m | 8 passed (9)",
                "FAILED (errors=1)",
                "ok  \texample.com/a\t0.002s\nFAIL",
                "4 passing (9ms)\n1 failing",
            ],
        );
    }

    #[test]
    fn output_that_settles_nothing() {
        assert_all(
            TestResult::Unknown,
            &[
                "",
                "no tests ran in 0.01s",
                "test_a PASSED",
                "ok 1 - adds",
                "✔ gives up after 3 failed logins\nℹ pass 1\nℹ fail 0",
                "attempt 1 failed, retrying\n3 passed in 0.1s",
                "only 2 passed the check",
                "test result: ok. 0 passed; 0 failed; 5 filtered out; finished in 0.00s",
                "test result: ok. 3 passed; 0 failed\nrunning 5 tests",
                "!!!! KeyboardInterrupt !!!!\n2 passed in 3.00s",
                "Tests: 9 passed, 9 total\nnpm error code 1",
            ],
        );
    }
}
