//! `turnback ui`: the timeline page and its requests, on loopback, for whoever has the token.

mod api;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;

use turnback::{ErrorKind, Session};

use crate::error::{CommandError, Result};
use crate::helper::random_word;
use api::Api;

const MAX_BODY: usize = 1 << 20;
const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

macro_rules! with_scripts {
    ([$($file:expr),* $(,)?], [$($script:literal),* $(,)?]) => {
        &[$($file,)* $(($script, SCRIPT, include_str!($script)),)*]
    };
}

/// Each file's name, type and text.
const FILES: &[(&str, &str, &str)] = with_scripts!(
    [
        ("", "text/html; charset=utf-8", include_str!("page.html")),
        ("page.css", STYLE, include_str!("page.css")),
    ],
    [
        "api.js",
        "changes.js",
        "choices.js",
        "dom.js",
        "keys.js",
        "lines.js",
        "memory.js",
        "page.js",
        "parts.js",
        "patch.js",
        "plan.js",
        "preview.js",
        "sessions.js",
        "still.js",
        "text.js",
        "timeline.js",
        "toast.js",
        "turn.js",
        "words.js",
        "workspace.js"
    ]
);
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

struct Server {
    api: Api,
    port: u16,
    token: String,
}

/// Serves until the process is stopped. `announce` gets the page's address.
pub fn serve(session: Session, port: u16, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let api = Api::new(&session)?;
    drop(session);
    let failed = |why: &dyn std::fmt::Display| {
        CommandError::new(ErrorKind::Io, format!("the page cannot be served: {why}"))
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|why| failed(&why))?;
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
        .map_err(|why| failed(&format!("{why}; try another --port")))?;
    let port = listener.local_addr().map_err(|why| failed(&why))?.port();
    let token = random_word()? + &random_word()?;
    announce(&format!("http://127.0.0.1:{port}/{token}/"))?;
    let server = Server { api, port, token };
    let app = axum::Router::new()
        .fallback(respond)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(Arc::new(server));
    runtime
        .block_on(axum::serve(listener, app).into_future())
        .map_err(|why| failed(&why))
}

async fn respond(
    State(server): State<Arc<Server>>,
    request: Parts,
    body: Bytes,
) -> impl IntoResponse {
    // On a thread of its own, a request holds up no other, and an undo finishes even if the page
    // is closed.
    let reply = tokio::task::spawn_blocking(move || server.route(&request, &body)).await;
    let (status, kind, body) =
        reply.unwrap_or_else(|why| (StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("{why}\n")));
    (status, HEADERS, [("Content-Type", kind)], body)
}

impl Server {
    fn route(&self, request: &Parts, body: &[u8]) -> (StatusCode, &'static str, String) {
        let refuse = |status, why: &str| (status, TEXT, format!("{why}\n"));
        let header = |name| {
            request
                .headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        // Another name means that some site has pointed its own at this address.
        let is_own = |host: &&str| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|name| *host == format!("{name}:{}", self.port))
        };
        let Some(host) = header("Host").filter(is_own) else {
            return refuse(
                StatusCode::FORBIDDEN,
                "This server answers only to 127.0.0.1.",
            );
        };
        if header("Origin").is_some_and(|origin| origin != format!("http://{host}")) {
            return refuse(
                StatusCode::FORBIDDEN,
                "Requests from other sites are refused.",
            );
        }
        let path = request.uri.path().trim_start_matches('/');
        // Hashes compare in constant time.
        let is_token =
            |token: &str| blake3::hash(token.as_bytes()) == blake3::hash(self.token.as_bytes());
        let Some((_, name)) = path.split_once('/').filter(|(token, _)| is_token(token)) else {
            return refuse(
                StatusCode::FORBIDDEN,
                "Open the whole address that `turnback ui` printed.",
            );
        };
        match (&request.method, FILES.iter().find(|file| file.0 == name)) {
            (&Method::GET | &Method::HEAD, Some((_, kind, text))) => {
                (StatusCode::OK, kind, (*text).into())
            }
            (&Method::POST, None) if name == "api" => (StatusCode::OK, JSON, self.api.reply(body)),
            (_, None) if name != "api" => refuse(StatusCode::NOT_FOUND, "There is no such page."),
            _ => refuse(
                StatusCode::METHOD_NOT_ALLOWED,
                "That method is not allowed here.",
            ),
        }
    }
}
