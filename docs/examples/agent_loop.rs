//! A small agent loop with real write and shell tools. It works, undoes, reopens its session and redoes.
//!
//! Run it with `cargo run --example agent_loop`. It stays in a temporary folder.

use std::error::Error;
use std::process::Command;

use serde_json::{Value, json};
use turnback::{Call, Home, Json, Message, NewEvent, Options, Redo, Session, ToolResult, Undo};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Stands in for a model: given the visible messages, it asks for a tool, or answers.
fn model(context: &[Message]) -> Value {
    match context.last().and_then(Message::text) {
        Some("write a greeting") => {
            json!({"tool": "write", "path": "hello.txt", "content": "hello\n"})
        }
        Some("file it away") => {
            json!({"tool": "shell", "command": "mkdir old && mv hello.txt old"})
        }
        _ => json!({"text": "Done."}),
    }
}

/// Runs a tool as a recorded call, and returns what to tell the model. An async loop would use
/// `record_async` and `record_async_checked` in the same way.
fn run_tool(session: &Session, request: &Value) -> Result<String> {
    let text = |field: &str| request[field].as_str().unwrap_or_default();
    let (result, capture) = if text("tool") == "write" {
        let path = session.root().join(text("path"));
        let write = || std::fs::write(&path, text("content"));
        let recorded = session.record(Call::edit(&path), write);
        (recorded.value.map(|()| "written".into()), recorded.capture)
    } else {
        let command = text("command");
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(session.root());
        let recorded = session.record_checked(
            Call::shell(command),
            || shell.output(),
            ToolResult::of_process,
        );
        (
            recorded.value.map(|output| output.status.to_string()),
            recorded.capture,
        )
    };
    println!("{} changed {:?}", text("tool"), capture?.changed);
    Ok(result.unwrap_or_else(|error| error.to_string()))
}

fn turn(session: &Session, prompt: &str) -> Result {
    session.begin_turn(prompt)?;
    loop {
        let reply = model(&session.messages()?);
        session.append(NewEvent::new("assistant/message", Json::of(&reply)?))?;
        if reply["tool"].is_null() {
            return Ok(session.end_turn().map(drop)?);
        }
        let result = run_tool(session, &reply)?;
        session.append(NewEvent::new(
            "tool/result",
            Json::of(&json!({"text": result}))?,
        ))?;
    }
}

/// Prints and returns how many messages the model sees, and whether the greeting is filed away.
fn report(session: &Session, when: &str) -> Result<(usize, bool)> {
    let state = (
        session.messages()?.len(),
        session.root().join("old/hello.txt").exists(),
    );
    println!("{when}: {} messages, filed away: {}", state.0, state.1);
    Ok(state)
}

fn main() -> Result {
    let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let open = || {
        Options::new()
            .home(Home::at(data.path()))
            .open(project.path(), "chat-42")
    };

    let session = open()?;
    turn(&session, "write a greeting")?;
    turn(&session, "file it away")?;
    session.undo(Undo::last_turn())?;
    assert_eq!(report(&session, "after undo")?, (4, false));
    drop(session);

    let session = open()?;
    session.redo(Redo::new())?;
    assert_eq!(report(&session, "after a restart and redo")?, (8, true));

    let first = session.messages()?;
    let summary = Json::of(&json!({"text": "Earlier, a greeting was written."}))?;
    session.append(NewEvent::new("user/message", summary).replacing(first[0].seq, first[3].seq))?;
    session.undo(Undo::last_turn())?;
    assert_eq!(report(&session, "after compaction and undo")?, (1, false));
    Ok(())
}

#[cfg(unix)]
#[test]
fn runs() -> Result {
    main()
}
