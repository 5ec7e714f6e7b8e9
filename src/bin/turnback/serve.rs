//! `turnback serve`: JSON-RPC on standard input and output, one message a line.

use std::io::{self, BufRead, Read, Write};

use serde::Deserialize;
use serde_json::{Value, json};
use turnback::protocol::{Failure, Request, Response, json_rpc, mend_json};
use turnback::{Home, Session};

use crate::agents::conversation::forks;
use crate::agents::hosts::Host;
use crate::agents::install;
use crate::agents::plugin::{Plugin, PluginRequest};
use crate::agents::process;
use crate::answer;
use crate::error::Result;
use crate::helper;
use crate::state::host_mark;

const MAX_LINE: u64 = 16 << 20;
/// JSON-RPC leaves this code to the server.
const SERVER_ERROR: i32 = -32000;

/// Opens the session with an id.
type Opener<'a> = &'a dyn Fn(&str) -> Result<Session>;

struct Server<'a> {
    open: Opener<'a>,
    /// The id that was given. For an agent's plugin it names a conversation.
    given: &'a str,
    host: Option<&'a dyn Host>,
    agent: Option<u32>,
    session: Session,
}

/// Answers requests in order until the input ends. `host` is the agent whose plugin is asking.
pub fn serve(open: Opener, given: &str, host: Option<&dyn Host>) -> Result<()> {
    let mut server = Server {
        open,
        given,
        host,
        agent: process::find(),
        session: open(&session_id(given, host)?)?,
    };
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    loop {
        let mut line = Vec::new();
        if input
            .by_ref()
            .take(MAX_LINE + 1)
            .read_until(b'\n', &mut line)?
            == 0
        {
            return Ok(());
        }
        let reply = if line.len() as u64 > MAX_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Some(json_rpc::refusal(
                "the request line is longer than the limit of 16 MiB",
            ))
        } else if let Some(reply) = server.reply_to_plugin(&line) {
            Some(reply.to_string())
        } else {
            json_rpc::reply(&line, |request| server.answer(request))
        };
        if let Some(reply) = reply {
            output.write_all((reply + "\n").as_bytes())?;
        }
    }
}

fn session_id(given: &str, host: Option<&dyn Host>) -> Result<String> {
    Ok(match host {
        Some(_) => forks::session_of(&Home::from_env()?, given),
        None => given.into(),
    })
}

impl Server<'_> {
    fn answer(&mut self, request: Request) -> Result<Response, Failure> {
        let request = match (request, self.agent) {
            (Request::BeginCall(call), Some(pid)) if !call.has_agent() => call.agent(pid).into(),
            (request, _) => request,
        };
        self.follow_root();
        helper::wait_for_postponed(&self.session);
        let mut response = answer::answer(&self.session, request).map_err(|error| error.0)?;
        if let Response::Status(status) = &mut response {
            install::warn_if_outdated(&self.session, status);
        }
        if let (Response::BeginTurn(_), Some(host)) = (&response, self.host) {
            host_mark::write(self.session.store(), host.name());
        }
        Ok(response)
    }

    /// This process's own folder goes along when the root is renamed.
    fn follow_root(&mut self) {
        if !self.session.root().exists()
            && let Ok(moved) = (self.open)(self.session.id())
            && moved.root() != self.session.root()
            && !self.session.store().exists()
        {
            self.session = moved;
        }
    }

    /// Returns `None` if the line is no request of a plugin's own.
    fn reply_to_plugin(&mut self, line: &[u8]) -> Option<Value> {
        let host = self.host?;
        let message: Value = serde_json::from_str(&mend_json(str::from_utf8(line).ok()?)).ok()?;
        let request = PluginRequest::deserialize(&message).ok()?;
        let mut reply = json!({"jsonrpc": "2.0", "id": message["id"]});
        match self.answer_plugin(host, request) {
            Ok(result) => reply["result"] = result,
            Err(error) => {
                let data = json!({"kind": error.kind()});
                reply["error"] =
                    json!({"code": SERVER_ERROR, "message": error.to_string(), "data": data});
            }
        }
        Some(reply)
    }

    fn answer_plugin(&mut self, host: &dyn Host, request: PluginRequest) -> Result<Value> {
        self.follow_fork()?;
        self.follow_root();
        helper::wait_for_postponed(&self.session);
        let plugin = Plugin {
            host,
            session: &self.session,
            conversation: self.given,
        };
        let result = plugin.answer(request);
        self.follow_fork()?;
        result
    }

    /// The conversation may have inherited a session, or left its own to a fork.
    fn follow_fork(&mut self) -> Result<()> {
        let id = session_id(self.given, self.host)?;
        if id != self.session.id() {
            self.session = (self.open)(&id)?;
        }
        Ok(())
    }
}
