//! Seeded nonsense for the readers of what agents send and store: events, typed commands, settings
//! and transcripts. A fuzz target can link only the library, so these stand in for one.
//!
//! For a long run, set `PROPTEST_CASES`.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value};

use super::commands::words;
use super::hosts::event::EventKind;
use super::hosts::{self, Host, command_table};
use super::install::edited;

/// The names of fields that some reader looks for.
const NAMES: &str = "agent_id agentName backgroundTaskId backup backupFileName command \
    conversation_id cwd directory duration duration_ms error exitCode failure_type file_path \
    forked_from_id forkedFrom generation_id hooks interrupted is_interrupt llmContent matcher \
    notebook_path output parent_agent_id parent_tool_use_id path payload prompt prompt_id promptId \
    reason run_in_background sessionId snapshot snapshotMessageId source stderr stdout \
    submitted_prompt text_result_for_llm timestamp tool_calls tool_input tool_name tool_output \
    tool_response tool_result tool_use_id trackingPath turn_id type uuid working_directory \
    workspace_roots";

/// Pieces of text that some reader looks for, between bars.
const PIECES: &str = "undo|redo|turns|/|--| |\n|\r\n|\t|\"|'|\\|{|}|[|]|[]|{}|,|:|- |#|//|/*|*/|é|\
    \u{feff}|0|-1|99999999999999999999|~|..|null|\"hooks\"|*** Add File: |<task-notification>|\
    <status>|<task-id>|<tool-use-id>|<system_notification>|<shellId: | completed with exit code |>|\
    Exit code: 0\n|Process Group PGID: |Background PIDs: |Background shell started.\n|\
    Command moved to background (PID: |file-history-delta|file-history-snapshot";

const TOOLS: &str = "Bash Shell Edit Write Monitor Task apply_patch run_shell_command write_file \
    replace monitor mcp__other";

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn one_of(list: &'static str, separator: char) -> impl Strategy<Value = String> {
    select(list.split(separator).collect::<Vec<_>>()).prop_map(String::from)
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => one_of(PIECES, '|'), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

fn fields_of(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Map<String, Value>> {
    prop::collection::vec((one_of(NAMES, ' '), value), 0..8).prop_map(Map::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<Option<i64>>().prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 16, 4, |inner| {
        prop_oneof![
            fields_of(inner.clone()).prop_map(Value::from),
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
        ]
    })
}

/// `original` with some ranges of it replaced.
fn spliced(original: &str, splices: &[(Index, usize, String)]) -> String {
    let mut characters: Vec<char> = original.chars().collect();
    for (start, length, new) in splices {
        let start = start.index(characters.len() + 1);
        let end = characters.len().min(start + length);
        characters.splice(start..end, new.chars());
    }
    characters.into_iter().collect()
}

/// Reads `fields` as each event of the agent. A tool's paths must never be left relative, since
/// they would then be looked for in the wrong folder.
fn read_as_each_event(host: &Host, mut fields: Map<String, Value>, folder: &Path) {
    let Some(hooks) = host.hooks() else { return };
    fields.insert("session_id".into(), "chat".into());
    fields.insert("cwd".into(), folder.to_str().into());
    fields.remove("workspace_roots");
    for &(name, _) in hooks.events {
        fields.insert("hook_event_name".into(), name.into());
        if let Ok(Some(event)) = hooks.read_event(fields.clone())
            && let EventKind::BeforeTool(tool) | EventKind::AfterTool(tool, _) = event.kind
        {
            let mut paths = tool.paths.iter().chain([&tool.folder]);
            assert!(paths.all(|path| path.has_root()), "{}", host.name);
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_event_is_read_or_refused(
        mut fields in fields_of(value()),
        tool in one_of(TOOLS, ' '),
        input in fields_of(value()),
        response in value(),
    ) {
        fields.insert("tool_name".into(), tool.into());
        fields.entry("tool_input").or_insert(input.into());
        fields.entry("tool_response").or_insert(response);
        for host in hosts::ALL {
            if let Some(hooks) = host.hooks() {
                let _ = hooks.read_event(fields.clone());
            }
            read_as_each_event(host, fields.clone(), &std::env::temp_dir());
        }
    }

    #[test]
    fn only_a_line_that_names_a_command_is_one(line in text()) {
        command_table::expanded_command(&line);
        if words::parse(&line).is_some() {
            let line = line.replace(['"', '\'', '\\'], "");
            prop_assert!(["undo", "redo", "turns"].iter().any(|name| line.contains(name)));
        }
    }

    /// Whatever `install` writes, it can read again, and `uninstall` can too.
    #[test]
    fn damaged_settings_are_refused_or_stay_readable(
        host in any::<Index>(),
        is_installed in any::<bool>(),
        splices in prop::collection::vec((any::<Index>(), 0..12_usize, text()), 1..3),
    ) {
        let host = host.get(hosts::ALL);
        let file = Path::new("/nowhere").join(host.setup.settings_file);
        let mut original = String::new();
        if is_installed {
            original = edited(host, &file, "", true).unwrap();
        }
        let damaged = spliced(&original, &splices);
        let _ = edited(host, &file, &damaged, false);
        if let Ok(once) = edited(host, &file, &damaged, true) {
            prop_assert_eq!(edited(host, &file, &once, true).ok(), Some(once.clone()));
            prop_assert!(edited(host, &file, &once, false).is_ok());
        }
    }

    #[test]
    fn any_transcript_gives_one_prompt_for_each_row(
        rows in prop::collection::vec(prop_oneof![
            fields_of(value()).prop_map(|row| Value::from(row).to_string()),
            text(),
        ], 0..6),
        asked in prop::collection::vec(text(), 0..3),
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rows.join("\n")).unwrap();
        for transcripts in hosts::ALL.iter().filter_map(|host| host.transcripts.as_ref()) {
            (transcripts.parent)(file.path());
            (transcripts.prompts)(file.path());
            (transcripts.copies)(file.path(), &asked);
            let prompts = (transcripts.prompts_of_rows)(file.path(), asked.clone()).unwrap();
            prop_assert_eq!(prompts.len(), asked.len());
        }
    }
}
