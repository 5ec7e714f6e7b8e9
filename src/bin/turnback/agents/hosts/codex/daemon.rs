//! Codex's daemon, which holds the threads of its terminal interface: JSON-RPC over a WebSocket.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};
use turnback::ErrorKind;

use crate::agents::hosts::host::Remote;
use crate::error::{CommandError, Result};

const SOCKET: &str = "app-server-control/app-server-control.sock";
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Daemon {
    socket: WebSocket<UnixStream>,
    thread: String,
    last_id: u64,
}

fn failure(why: impl std::fmt::Display) -> CommandError {
    CommandError::new(ErrorKind::Io, format!("Codex's daemon: {why}"))
}

impl Daemon {
    pub fn connect(codex_home: &Path, thread: &str) -> Result<Self> {
        let stream = UnixStream::connect(codex_home.join(SOCKET))
            .map_err(|_| failure("it is not running"))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let (socket, _) = tungstenite::client("ws://localhost/", stream).map_err(failure)?;
        let mut daemon = Self {
            socket,
            thread: thread.into(),
            last_id: 0,
        };
        let client = json!({"name": "turnback", "version": env!("CARGO_PKG_VERSION")});
        daemon.ask("initialize", &json!({"clientInfo": client}))?;
        if daemon.status()? == "notLoaded" {
            return Err(failure("it does not run this conversation"));
        }
        Ok(daemon)
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<Value> {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params});
        self.socket
            .send(Message::text(request.to_string()))
            .map_err(failure)?;
        let deadline = Instant::now() + TIMEOUT;
        while Instant::now() < deadline {
            let Message::Text(text) = self.socket.read().map_err(failure)? else {
                continue;
            };
            let mut reply: Value = serde_json::from_str(&text)?;
            // The daemon sends notifications and requests of its own in between.
            if reply["id"] == self.last_id && reply["method"].is_null() {
                return match reply["error"]["message"].as_str() {
                    Some(why) => Err(failure(why)),
                    None => Ok(reply["result"].take()),
                };
            }
        }
        Err(failure("it does not answer"))
    }

    fn status(&mut self) -> Result<Value> {
        let read = self.ask("thread/read", &json!({"threadId": self.thread}))?;
        Ok(read["thread"]["status"]["type"].clone())
    }
}

impl Remote for Daemon {
    fn prompts(&mut self) -> Result<Vec<String>> {
        let mut params = json!({"threadId": self.thread, "sortDirection": "asc", "itemsView": "notLoaded", "limit": 100});
        let mut ids = Vec::new();
        loop {
            let page = self.ask("thread/turns/list", &params)?;
            let turns = page["data"].as_array().into_iter().flatten();
            ids.extend(turns.filter_map(|turn| turn["id"].as_str().map(String::from)));
            if page["nextCursor"].is_null() || page["nextCursor"] == params["cursor"] {
                return Ok(ids);
            }
            params["cursor"] = page["nextCursor"].clone();
        }
    }

    fn wait_until_idle(&mut self) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        while self.status()? == "active" {
            if Instant::now() > deadline {
                return Err(failure("a turn is running"));
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Ok(())
    }

    fn copy(&mut self) -> Result<String> {
        let forked = self.ask(
            "thread/fork",
            &json!({"threadId": self.thread, "excludeTurns": true}),
        )?;
        let id = forked["thread"]["id"].as_str();
        Ok(id.ok_or_else(|| failure("its fork has no id"))?.into())
    }

    fn cut_from(&mut self, prompt: &str) -> Result<()> {
        let params = json!({"threadId": self.thread, "beforeTurnId": prompt});
        self.ask("thread/revert", &params).map(drop)
    }

    // A hook gets only the text, with such marks in place of images and skills.
    fn can_send(&self, prompt: &str) -> bool {
        let has_more = prompt.contains("[Image #") || prompt.contains('$');
        !has_more && !prompt.is_empty()
    }

    fn send(&mut self, prompt: &str) -> Result<()> {
        let input = json!([{"type": "text", "text": prompt, "text_elements": []}]);
        self.ask(
            "turn/start",
            &json!({"threadId": self.thread, "input": input}),
        )
        .map(drop)
    }

    fn how_to_load(&self, place: &str) -> String {
        format!("To bring the conversation back too, type: /resume {place}")
    }
}
