//! `turnback serve`, and the server behind `turnback ui`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_same};

struct Server(Child, BufReader<ChildStdout>);

impl Server {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut child = sandbox
            .command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let out = BufReader::new(child.stdout.take().unwrap());
        Self(child, out)
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(&self.1.by_ref().lines().next().unwrap().unwrap()).unwrap()
    }

    fn send(&mut self, line: &str) -> Value {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.read()
    }

    /// The host and the token, with its slash, that `ui` announces.
    fn address(&mut self) -> (String, String) {
        let url = self.read()["url"].take();
        let (host, token) = url
            .as_str()
            .unwrap()
            .strip_prefix("http://")
            .unwrap()
            .split_once('/')
            .unwrap();
        (host.into(), token.into())
    }

    #[track_caller]
    fn ask(&mut self, method: &str, params: impl serde::Serialize) -> Value {
        let mut reply = self.send(
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        );
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_terminal_undoes_beside_the_server() {
    let sandbox = Sandbox::repository("");
    let mut server = Server::start(&sandbox, "--session chat serve");
    let before = sandbox.listing();
    let seq = server.ask(
        "turn.begin",
        json!({"text": "go", "content": [{"type": "image"}]}),
    )["seq"]
        .take();
    assert_eq!(
        server.ask("call.begin", json!({"id": "1", "tool": "bash"}))["protected"],
        true
    );
    sandbox.sh("rm -r src");
    assert!(sandbox.run("undo").err.contains("busy"));
    assert_eq!(
        server.ask("call.end", json!({"id": "1"}))["changed"],
        json!(["src/m"])
    );
    assert_eq!(
        server.ask("undo", json!({"dryRun": true})),
        sandbox.json("undo --dry-run")
    );
    sandbox.ok("undo");
    assert_same(&sandbox.listing(), &before);
    assert_eq!(server.ask("surface", json!({}))["events"], json!([]));
    server.ask("redo", json!({}));
    let visible = server.ask("surface", json!({}))["events"][0].take();
    assert_eq!(
        (&visible["seq"], &visible["data"]["content"][0]["type"]),
        (&seq, &json!("image"))
    );
    assert_eq!(server.ask("status", json!({}))["watching"], true);
}

#[test]
fn bad_requests_get_an_error_and_the_server_carries_on() {
    let sandbox = Sandbox::repository("");
    let mut server = Server::start(&sandbox, "serve");
    let request = |method, params: Value| {
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
    };
    for (line, code, kind, told) in [
        ("{oops".into(), -32700, "invalidInput", "not JSON"),
        (
            "[".repeat(100_000),
            -32700,
            "invalidInput",
            "recursion limit",
        ),
        ("x".repeat(17 << 20), -32600, "invalidInput", "16 MiB"),
        ("7".into(), -32600, "invalidInput", "jsonrpc"),
        (request("dance", json!({})), -32601, "invalidInput", "dance"),
        (
            request("undo", json!({"dry_run": true})),
            -32602,
            "invalidInput",
            "dry_run",
        ),
        (
            request("call.begin", json!({"id": "1"})),
            -32000,
            "noTurn",
            "begin a turn",
        ),
        (request("undo", json!({"seq": 9})), -32000, "noTurn", "9"),
    ] {
        let error = server.send(&line)["error"].take();
        assert_eq!(
            (&error["code"], &error["data"]["kind"]),
            (&json!(code), &json!(kind)),
            "{error}"
        );
        assert!(error["message"].as_str().unwrap().contains(told), "{error}");
    }
    assert!(
        server.send(&format!(
            "\u{feff}{}\r",
            request("turn.begin", json!({"text": "go"}))
        ))["result"]["seq"]
            .is_u64()
    );
}

#[test]
fn the_page_answers_only_its_own_address_and_applies_only_previews() {
    let sandbox = Sandbox::repository("");
    sandbox.ok("run -- rm a");
    let mut server = Server::start(&sandbox, "--json ui");
    let (host, token) = &server.address();
    assert!(host.starts_with("127.0.0.1:"));
    let fetch = |start: &str, headers: &str, body: Value| {
        let mut stream = TcpStream::connect(host).unwrap();
        let body = body.to_string();
        let mut reply = String::new();
        write!(
            stream,
            "{start} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (
            reply[9..12].to_owned(),
            serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or(Value::Null),
        )
    };
    let api = format!("POST /{token}api");
    let own = format!("Host: {host}");
    let plan = fetch(
        &api,
        &own,
        json!({"method": "undo", "params": {"dryRun": true}}),
    )
    .1["result"]["plan"]
        .take();
    let undo = json!({"method": "undo", "params": {"plan": plan}});
    for (start, headers, status) in [
        ("POST /wrong/api", &*own, "403"),
        (&api, "Host: elsewhere.test", "403"),
        (
            &api,
            &format!("{own}\r\nOrigin: http://elsewhere.test"),
            "403",
        ),
        (&api, &format!("{own}\r\nOrigin: http://é.test"), "403"),
        (&format!("GET /{token}api"), &own, "405"),
    ] {
        assert_eq!(
            fetch(start, headers, undo.clone()).0,
            status,
            "{start} {headers}"
        );
    }
    assert!(fetch(&api, &own, json!({"method": "undo", "params": {}})).1["error"].is_object());
    assert_eq!(sandbox.read("a"), "(none)");
    assert_eq!(
        fetch(&api, &own, undo.clone()).1["result"]["status"],
        "done"
    );
    assert_eq!(fetch(&api, &own, undo).1["error"]["kind"], "stale");
}

#[test]
fn the_page_answers_every_connection_of_a_burst_while_all_stay_open() {
    let sandbox = Sandbox::repository("");
    sandbox.ok("run -- rm a");
    for _ in 0..10 {
        let mut server = Server::start(&sandbox, "--json ui");
        let (host, token) = server.address();
        let streams = (0..32)
            .map(|_| TcpStream::connect(&host).unwrap())
            .collect::<Vec<_>>();
        for mut stream in &streams {
            // Only so that a starved connection fails the test instead of hanging it.
            stream
                .set_read_timeout(Some(Duration::from_mins(1)))
                .unwrap();
            write!(stream, "GET /{token} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
            let lines = BufReader::new(stream).lines().map(Result::unwrap);
            let head = lines
                .take_while(|line| !line.is_empty())
                .collect::<Vec<_>>();
            assert_eq!(head[0], "HTTP/1.1 200 OK");
            assert!(head.iter().any(|line| line.eq_ignore_ascii_case("content-type: text/html; charset=utf-8")));
            assert!(head.iter().any(|line| line.contains("default-src 'self'")));
        }
    }
}

#[test]
fn a_request_that_is_hard_to_read_is_answered_by_its_id() {
    let sandbox = Sandbox::repository("");
    let mut server = Server::start(&sandbox, "serve");
    let request = |text: &str| {
        format!(r#"{{"jsonrpc":"2.0","method":"turn.begin","params":{{"text":{text}}},"id":7}}"#)
    };
    assert!(server.send(&request(r#""ab\ud83d""#))["result"].is_object());
    assert_eq!(
        server.ask("log", json!({}))["turns"][0]["text"],
        "ab\u{fffd}"
    );
    let refused = server.send(&request(&("[".repeat(200) + &"]".repeat(200))));
    assert!(
        refused["id"] == 7 && refused["error"].is_object(),
        "{refused}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not rename a folder that is in use")]
fn serve_follows_its_root_through_a_rename() {
    let mut sandbox = Sandbox::repository("");
    let before = sandbox.listing();
    let mut server = Server::start(&sandbox, "serve");
    server.ask("turn.begin", json!({"text": "work"}));
    sandbox.sh("mv ../project ../renamed");
    sandbox.root = sandbox.top.join("renamed");
    server.ask("call.begin", json!({"id": "c"}));
    sandbox.sh("rm a");
    server.ask("call.end", json!({"id": "c"}));
    sandbox.ok("undo");
    assert_same(&sandbox.listing(), &before);
}
