//! What a call's arguments say: a line that sums it up, and whether it reached a checkpoint.

use serde_json::Value;

use crate::log::State;
use crate::log::event::{CallBegin, CallStatus};
use crate::model::{EventSeq, TestResult, is_path_argument, shorten};
use crate::protocol::review::CheckpointKind;
use crate::shell::{Dialect, Script, TestRun, command_in};

const MAX_SUMMARY: usize = 200;

/// The first argument that names a file.
fn file(arguments: &Value) -> Option<&str> {
    let mut fields = arguments.as_object()?.iter();
    fields.find_map(|(name, value)| value.as_str().filter(|_| is_path_argument(name)))
}

/// One line that sums a call up: its command, or else its file, or else its arguments as they are.
pub fn summary(arguments: &Value) -> String {
    let text = match (command_in(arguments), file(arguments)) {
        (Some(command), _) => command,
        (None, Some(file)) => file.to_owned(),
        (None, None) if arguments.is_null() => String::new(),
        (None, None) => arguments.to_string(),
    };
    shorten(&one_line(&text), MAX_SUMMARY)
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What can tell the result of a call's tests, or `None` if it runs none.
pub fn test_run_of(call: &CallBegin, test_commands: &[String]) -> Option<TestRun> {
    let command = command_in(&call.arguments).filter(|_| !call.is_edit())?;
    Script::parse_as(&command, Dialect::of(call.tool.as_deref())).test_run(test_commands)
}

/// How a call's tests ended, or `None` if they never started. Output which says that they failed,
/// or that none ran, counts before a good status.
pub fn test_result(
    run: TestRun,
    status: CallStatus,
    in_output: Option<TestResult>,
) -> Option<TestResult> {
    Some(match (run, status) {
        (_, CallStatus::Refused) => return None,
        (TestRun::Status, CallStatus::Succeeded) => in_output.unwrap_or(TestResult::Passed),
        (TestRun::Status, CallStatus::Failed) => TestResult::Failed,
        (TestRun::Hidden, _) => in_output
            .filter(|&result| result == TestResult::Failed)
            .unwrap_or(TestResult::Unknown),
        _ => in_output.unwrap_or(TestResult::Unknown),
    })
}

/// The checkpoint that a call reached at the event `end`.
pub fn reached(state: &State, end: EventSeq, tests: Option<TestResult>) -> Option<CheckpointKind> {
    if tests == Some(TestResult::Passed) {
        return Some(CheckpointKind::TestPass);
    }
    let is_burst = state.calls.edit_bursts.binary_search(&end).is_ok();
    is_burst.then_some(CheckpointKind::EditBurst)
}
