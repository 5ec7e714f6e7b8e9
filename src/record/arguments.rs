//! What the log keeps of a call's arguments.

use serde_json::{Map, Value, json};

use crate::log::event::CallBegin;
use crate::model::{is_path_argument, shorten};

/// How many characters of one argument are logged.
const MAX_ARGUMENT: usize = 4096;

/// The arguments to log for `call`, which declares the paths `declared`.
///
/// A tool that writes files carries their text in its arguments, and a file may be ignored or lie
/// outside the workspace. So only its paths are kept. A recorded file's text is in the store anyway.
pub fn to_log(call: &CallBegin, declared: &[String]) -> Value {
    let is_edit = call.is_edit() || !declared.is_empty();
    let may_hold_text = is_edit || (names_a_file(&call.arguments) && !call.is_read_only());
    if call.is_shell() || !may_hold_text {
        return shortened(call.arguments.clone());
    }

    // An edit's `command` is a patch. Another tool's may run tests.
    let is_command = |name: &str| !is_edit && matches!(name, "command" | "cmd");
    let fields = call.arguments.as_object().into_iter().flatten();
    let kept: Map<_, _> = fields
        .filter(|(name, value)| (is_path_argument(name) && value.is_string()) || is_command(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if kept.is_empty() {
        return shortened(
            declared
                .first()
                .map_or(Value::Null, |path| json!({"path": path})),
        );
    }
    shortened(kept.into())
}

/// Whether a path is among these arguments, at any depth.
fn names_a_file(arguments: &Value) -> bool {
    match arguments {
        Value::Array(items) => items.iter().any(names_a_file),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, value)| is_path_argument(name) || names_a_file(value)),
        _ => false,
    }
}

/// `value` with each long string cut.
pub fn shortened(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > MAX_ARGUMENT => shorten(&text, MAX_ARGUMENT).into(),
        Value::Array(items) => items.into_iter().map(shortened).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter();
            fields
                .map(|(name, value)| (name, shortened(value)))
                .collect()
        }
        other => other,
    }
}
