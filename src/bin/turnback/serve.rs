//! `turnback serve`: JSON-RPC on standard input and output, one message a line.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};
use turnback::protocol::{Failure, Request, Response, json_rpc};
use turnback::{Home, Session};

use crate::agents::conversation::{Conversation, forks};
use crate::agents::hosts::Host;
use crate::agents::install;
use crate::agents::plugin::{self, PluginRequest};
use crate::agents::process;
use crate::client::Client;
use crate::error::Result;
use crate::state::host_mark;

const MAX_LINE: u64 = 16 << 20;

/// Opens the session with an id.
type Opener<'a> = &'a dyn Fn(&str) -> Result<Session>;

struct Server<'a> {
    open: Opener<'a>,
    /// The id that was given. For an agent's plugin it names a conversation.
    given: &'a str,
    host: Option<&'a Host>,
    agent: Option<u32>,
    session: Session,
}

/// Answers requests in order until the input ends. `host` is the agent whose plugin is asking.
pub fn serve(open: Opener, given: &str, host: Option<&Host>) -> Result<()> {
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
        } else {
            json_rpc::reply_with(&line, &mut server)
        };
        if let Some(reply) = reply {
            output.write_all((reply + "\n").as_bytes())?;
        }
    }
}

fn session_id(given: &str, host: Option<&Host>) -> Result<String> {
    Ok(match host {
        Some(_) => forks::session_of(&Home::from_env()?, given),
        None => given.into(),
    })
}

impl json_rpc::Service for Server<'_> {
    fn answer(&mut self, request: Request) -> Result<Response, Failure> {
        let request = match (request, self.agent) {
            (Request::BeginCall(call), Some(pid)) if !call.has_agent() => call.agent(pid).into(),
            (request, _) => request,
        };
        self.follow_root();
        let answered = Client::in_process(&self.session).answer_here(request);
        let mut response = answered.map_err(|error| error.with_hint())?;
        match (&mut response, self.host) {
            (Response::Status(status), _) => install::warn_if_outdated(&self.session, status),
            (Response::BeginTurn(_), Some(host)) => {
                host_mark::write(self.session.store(), host.name);
            }
            _ => {}
        }
        Ok(response)
    }

    fn answer_own(&mut self, method: &str, params: &Value) -> Option<Result<Value, Failure>> {
        let host = self.host.filter(|_| method.starts_with("plugin."))?;
        let answered = self.answer_plugin(host, json!({"method": method, "params": params}));
        Some(answered.map_err(|error| error.with_hint()))
    }
}

impl Server<'_> {
    /// Opens the session anew if its root has been renamed. This process's own folder goes along.
    fn follow_root(&mut self) {
        if !self.session.root().exists()
            && let Ok(moved) = (self.open)(self.session.id())
            && moved.root() != self.session.root()
            && !self.session.store().exists()
        {
            self.session = moved;
        }
    }

    fn answer_plugin(&mut self, host: &Host, request: Value) -> Result<Value> {
        let request: PluginRequest = serde_json::from_value(request)?;
        self.follow_fork()?;
        self.follow_root();
        let conversation = Conversation {
            host,
            session: Client::in_process(&self.session).settled(),
            id: self.given,
        };
        let result = plugin::answer(conversation, request);
        self.follow_fork()?;
        result
    }

    /// Changes session if the conversation has inherited one, or left its own to a fork.
    fn follow_fork(&mut self) -> Result<()> {
        let id = session_id(self.given, self.host)?;
        if id != self.session.id() {
            self.session = (self.open)(&id)?;
        }
        Ok(())
    }
}
