//! `turnback ui`: the timeline page and its requests, on loopback, for whoever has the token.

use std::collections::HashMap;
use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use tiny_http::{Header, Method, Response, Server};
use turnback::{ErrorKind, SessionInfo, path_to_text};

use crate::requests::{Desk, Failure, Request, Result};

const THREADS: usize = 4;
const MAX_BODY: u64 = 1 << 20;
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 8] = [
    ("", "text/html; charset=utf-8", include_str!("page.html")),
    ("page.css", "text/css; charset=utf-8", include_str!("page.css")),
    ("page.js", SCRIPT, include_str!("page.js")),
    ("api.js", SCRIPT, include_str!("api.js")),
    ("changes.js", SCRIPT, include_str!("changes.js")),
    ("dom.js", SCRIPT, include_str!("dom.js")),
    ("preview.js", SCRIPT, include_str!("preview.js")),
    ("turn.js", SCRIPT, include_str!("turn.js")),
];
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

struct Site {
    desk: Desk,
    others: Mutex<HashMap<String, Desk>>,
    port: u16,
    token: String,
}

#[derive(Deserialize)]
struct Ask {
    session: Option<String>,
    method: String,
    params: Value,
}

/// Serves until the process is stopped. `announce` gets the page's address.
pub fn serve(desk: Desk, port: u16, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let failed = |why: &dyn std::fmt::Display| Failure::new(ErrorKind::Io, format!("the page cannot be served: {why}"));
    let server =
        Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|why| failed(&format!("{why}; try another --port")))?;
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|why| failed(&why))?;
    let port = server.server_addr().to_ip().map_or(port, |address| address.port());
    let site = Site { desk, others: Mutex::default(), port, token: format!("{:032x}", u128::from_le_bytes(random)) };
    announce(&format!("http://127.0.0.1:{port}/{}/", site.token))?;
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| server.incoming_requests().for_each(|request| site.respond(request)));
        }
    });
    Ok(())
}

impl Site {
    fn respond(&self, mut request: tiny_http::Request) {
        let (status, kind, body) = self.route(&mut request);
        let headers = HEADERS
            .into_iter()
            .chain([("Content-Type", kind)])
            .flat_map(|(name, value)| Header::from_bytes(name, value));
        let _ =
            request.respond(headers.fold(Response::from_data(body).with_status_code(status), Response::with_header));
    }

    fn route(&self, request: &mut tiny_http::Request) -> (u16, &'static str, String) {
        let refuse = |status, why: &str| (status, "text/plain; charset=utf-8", format!("{why}\n"));
        let header =
            |name| request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str());
        // Another name means that some site has pointed its own at this address.
        let is_own =
            |host: &&str| ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", self.port));
        let Some(host) = header("Host").filter(is_own) else {
            return refuse(403, "This server answers only to 127.0.0.1.");
        };
        if header("Origin").is_some_and(|origin| origin != format!("http://{host}")) {
            return refuse(403, "Requests from other sites are refused.");
        }
        let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
        // Hashes compare in constant time.
        let is_token = |token: &str| blake3::hash(token.as_bytes()) == blake3::hash(self.token.as_bytes());
        let Some((_, name)) = path.split_once('/').filter(|(token, _)| is_token(token)) else {
            return refuse(403, "Open the whole address that `turnback ui` printed.");
        };
        match (request.method(), FILES.iter().find(|file| file.0 == name)) {
            (Method::Get | Method::Head, Some((_, kind, text))) => (200, kind, (*text).into()),
            (Method::Post, None) if name == "api" => match self.answer(request.as_reader()) {
                Ok(result) => (200, JSON, json!({"result": result}).to_string()),
                Err(failure) => (200, JSON, json!({"error": failure}).to_string()),
            },
            (_, None) if name != "api" => refuse(404, "There is no such page."),
            _ => refuse(405, "That method is not allowed here."),
        }
    }

    fn answer(&self, body: &mut dyn Read) -> Result<Value> {
        let Ask { session, method, params } = serde_json::from_reader(std::io::BufReader::new(body.take(MAX_BODY)))?;
        match &*method {
            "sessions" => return Ok(json!({"latest": self.desk.session.id(), "sessions": self.sessions()?})),
            "status" | "log" | "diff" => {}
            "undo" | "redo" if params["dryRun"] == true || params["plan"].is_string() => {}
            _ => return Err(Failure::invalid("the page may only look, and undo or redo what it has previewed")),
        }
        self.desk_of(session)?.answer(Request::deserialize(json!({"method": method, "params": params}))?)
    }

    fn sessions(&self) -> Result<Vec<SessionInfo>> {
        let root = path_to_text(self.desk.session.root());
        Ok(self.desk.home.sessions()?.into_iter().filter(|session| session.root == root).collect())
    }

    fn desk_of(&self, session: Option<String>) -> Result<Desk> {
        let Some(id) = session.filter(|id| id != self.desk.session.id()) else { return Ok(self.desk.clone()) };
        let mut others = self.others.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(desk) = others.get(&id) {
            return Ok(desk.clone());
        }
        let desk = self.desk.sibling(&id)?;
        others.insert(id, desk.clone());
        Ok(desk)
    }
}
