//! JSON-RPC 2.0: from one line of input to the line that answers it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::failure::Failure;
use super::request::{Request, Response};
use crate::error::ErrorKind;
use crate::model::mend_json;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const UNKNOWN_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const REFUSED: i32 = -32000;

/// What carries out the requests.
#[doc(hidden)]
pub trait Service {
    /// Answers one of the protocol's requests.
    fn answer(&mut self, request: Request) -> Result<Response, Failure>;

    /// Answers a method of the service's own. Returns `None` if it has no such method.
    fn answer_own(&mut self, _method: &str, _params: &Value) -> Option<Result<Value, Failure>> {
        None
    }
}

impl<F: FnMut(Request) -> Result<Response, Failure>> Service for F {
    fn answer(&mut self, request: Request) -> Result<Response, Failure> {
        self(request)
    }
}

#[derive(Serialize)]
struct Reply {
    jsonrpc: &'static str,
    id: Value,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Body {
    Result(Box<Response>),
    #[serde(rename = "result")]
    OwnResult(Value),
    Error(RpcError),
}

#[derive(Serialize)]
struct RpcError {
    code: i32,
    message: String,
    data: ErrorData,
}

#[derive(Serialize)]
struct ErrorData {
    kind: ErrorKind,
}

impl RpcError {
    fn new(code: i32, failure: Failure) -> Self {
        Self {
            code,
            message: failure.message,
            data: ErrorData { kind: failure.kind },
        }
    }

    fn invalid(code: i32, message: impl std::fmt::Display) -> Self {
        Self::new(code, Failure::invalid(message))
    }
}

impl Reply {
    fn new(id: Value, body: Body) -> Self {
        Self {
            jsonrpc: "2.0",
            id,
            body,
        }
    }
}

/// Has `answer` carry out the request, or the batch of requests, in `line`. Returns the reply
/// without a line break, or `None` for a blank line and for notifications.
pub fn reply(
    line: &[u8],
    mut answer: impl FnMut(Request) -> Result<Response, Failure>,
) -> Option<String> {
    reply_with(line, &mut answer)
}

/// As [`reply`], for a service that may have methods of its own.
#[doc(hidden)]
pub fn reply_with(line: &[u8], service: &mut dyn Service) -> Option<String> {
    let line = line
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(line)
        .trim_ascii();
    if line.is_empty() {
        return None;
    }
    let mended = str::from_utf8(line).map(mend_json);
    let line = mended.as_ref().map_or(line, String::as_bytes);
    match serde_json::from_slice(line) {
        Ok(Value::Array(batch)) if !batch.is_empty() => {
            let replies: Vec<Reply> = batch
                .into_iter()
                .filter_map(|message| reply_to(message, service))
                .collect();
            (!replies.is_empty()).then(|| to_line(&replies))
        }
        Ok(message) => reply_to(message, service).map(|reply| to_line(&reply)),
        Err(why) => {
            let error = RpcError::invalid(PARSE_ERROR, format!("the line is not JSON: {why}"));
            Some(to_line(&Reply::new(id_in(line), Body::Error(error))))
        }
    }
}

/// The id of a request that cannot be read as a whole, so that its sender need not wait for ever.
fn id_in(line: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Identified {
        id: Value,
    }
    serde_json::from_slice(line).map_or(Value::Null, |Identified { id }| id)
}

/// The reply to a line that is not even read, such as one that is too long.
pub fn refusal(why: &str) -> String {
    to_line(&Reply::new(
        Value::Null,
        Body::Error(RpcError::invalid(INVALID_REQUEST, why)),
    ))
}

fn to_line(reply: &impl Serialize) -> String {
    // Only a map whose keys are not strings could fail, and no result holds one.
    serde_json::to_string(reply).unwrap_or_default()
}

fn reply_to(mut message: Value, service: &mut dyn Service) -> Option<Reply> {
    let id = message.get("id").cloned();
    let method = match message["method"].as_str() {
        Some(method) if message["jsonrpc"] == "2.0" => method.to_owned(),
        _ => {
            let why = r#"a request is an object with "jsonrpc": "2.0" and a "method""#;
            return Some(Reply::new(
                id.unwrap_or_default(),
                Body::Error(RpcError::invalid(INVALID_REQUEST, why)),
            ));
        }
    };
    let body = carry_out(&method, message["params"].take(), service).unwrap_or_else(Body::Error);
    // A message without an id is a notification, which is carried out but not answered.
    Some(Reply::new(id?, body))
}

fn carry_out(method: &str, params: Value, service: &mut dyn Service) -> Result<Body, RpcError> {
    let refused = |failure| RpcError::new(REFUSED, failure);
    if let Some(result) = service.answer_own(method, &params) {
        return result.map(Body::OwnResult).map_err(refused);
    }
    let response = service.answer(decode(method, params)?).map_err(refused)?;
    Ok(Body::Result(Box::new(response)))
}

fn decode(method: &str, params: Value) -> Result<Request, RpcError> {
    if !Request::METHODS.contains(&method) {
        let known = Request::METHODS.join(", ");
        return Err(RpcError::invalid(
            UNKNOWN_METHOD,
            format!("there is no method {method:?}; there are {known}"),
        ));
    }
    let bad_params =
        |why: String| RpcError::invalid(INVALID_PARAMS, format!("bad params for {method}: {why}"));
    let params = match params {
        Value::Object(_) => params,
        Value::Null => json!({}),
        Value::Array(items) if items.is_empty() => json!({}),
        _ => return Err(bad_params("they must be an object".into())),
    };
    let mut request = json!({"method": method});
    request["params"] = params;
    Request::deserialize(request).map_err(|why| bad_params(why.to_string()))
}
