//! What the log keeps of a call's arguments.

use serde_json::{Map, Value, json};

use crate::log::event::CallBegin;
use crate::model::{is_path_argument, shorten};
use crate::shell::{Dialect, command_in, without_file_text};

/// How many characters of one argument are logged.
const MAX_ARGUMENT: usize = 4096;

/// The arguments to log for `call`, which declares the paths `declared`.
///
/// A tool that writes files carries their text in its arguments, and a file may be ignored or lie
/// outside the workspace. So only its paths are kept, and its command without such text. A recorded
/// file's text is in the store anyway.
pub fn to_log(call: &CallBegin, declared: &[String]) -> Value {
    let is_edit = !call.is_shell() && (call.is_edit() || !declared.is_empty());
    if call.is_read_only() && declared.is_empty() {
        return shortened(call.arguments.clone());
    }
    // An edit's `command` is a patch. Another tool's may run tests.
    let command = command_in(&call.arguments).filter(|_| !is_edit);
    let dialect = Dialect::of(call.tool.as_deref());
    let hidden = command
        .as_ref()
        .map(|text| without_file_text(text, dialect));
    let may_hold_text = is_edit || (!call.is_shell() && is_about_a_file(&call.arguments));
    if !may_hold_text && hidden == command {
        return shortened(call.arguments.clone());
    }

    let fields = call.arguments.as_object().into_iter().flatten();
    let mut kept: Map<_, _> = fields
        .filter(|(name, value)| is_path_argument(name) && value.is_string())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    kept.extend(hidden.map(|command| ("command".into(), command.into())));
    if kept.is_empty() {
        let first = declared.first();
        return shortened(first.map_or(Value::Null, |path| json!({"path": path})));
    }
    shortened(kept.into())
}

/// Whether a file's path or content is among these arguments, at any depth.
fn is_about_a_file(arguments: &Value) -> bool {
    let tells = |name: &str| is_path_argument(name) || matches!(name, "content" | "contents");
    match arguments {
        Value::Array(items) => items.iter().any(is_about_a_file),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, value)| tells(name) || is_about_a_file(value)),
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
