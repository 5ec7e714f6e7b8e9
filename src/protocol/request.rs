//! The table of methods, which pairs each request with its result.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::call::{Call, CallBegun, CallEnded, End};
use super::coverage::{Coverage, GetCoverage};
use super::methods::{
    Appended, Bytes, EndTurn, Events, FileDiffs, GetOutline, GetStatus, GetSurface, ListLog,
    ListSessions, Logged, Outline, Prepare, Prepared, ReadVersion, Resume, Resumed, Sessions,
};
use super::record::{NewEvent, Prompt, Status, TurnBegun, TurnEnded};
use super::review::Diff;
use super::rewind::{Outcome, Redo, Restore, Revert, Undo};
use crate::error::{Error, Result};

/// The params of one method. This lets a front send any [`Request`], and get a typed result back.
pub trait Method: Into<Request> {
    /// What the method returns.
    type Output: Serialize + DeserializeOwned;

    /// Takes the result out of a response. Fails if that answers some other method.
    fn output(response: Response) -> Result<Self::Output>;
}

macro_rules! methods {
    ($($name:literal => $variant:ident($params:ty) -> $output:ty,)*) => {
        /// Any request. In JSON it is `{"method": NAME, "params": {…}}`.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "method", content = "params", deny_unknown_fields)]
        #[non_exhaustive]
        pub enum Request {
            $(
                #[doc = concat!("The method `", $name, "`.")]
                #[serde(rename = $name)]
                $variant($params),
            )*
        }

        impl Request {
            /// The name of every method.
            pub const METHODS: &[&str] = &[$($name),*];
        }

        /// Each method's name, with the schemas of its params and its result.
        #[cfg(test)]
        pub fn schemas(
            params: &mut schemars::SchemaGenerator,
            results: &mut schemars::SchemaGenerator,
        ) -> Vec<(&'static str, schemars::Schema, schemars::Schema)> {
            vec![$(($name, params.subschema_for::<$params>(), results.subschema_for::<$output>())),*]
        }

        /// The result of a [`Request`], in the variant of the same name.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        #[non_exhaustive]
        pub enum Response {
            $(
                #[doc = concat!("The result of `", $name, "`.")]
                $variant($output),
            )*
        }

        $(
            impl From<$params> for Request {
                fn from(params: $params) -> Self {
                    Self::$variant(params)
                }
            }

            impl Method for $params {
                type Output = $output;

                fn output(response: Response) -> Result<$output> {
                    match response {
                        Response::$variant(output) => Ok(output),
                        _ => Err(Error::invalid(concat!("that is no result of ", $name))),
                    }
                }
            }
        )*
    };
}

methods! {
    "prepare" => Prepare(Prepare) -> Prepared,
    "turn.begin" => BeginTurn(Prompt) -> TurnBegun,
    "turn.end" => EndTurn(EndTurn) -> TurnEnded,
    "call.begin" => BeginCall(Call) -> CallBegun,
    "call.end" => EndCall(End) -> CallEnded,
    "append" => Append(NewEvent) -> Appended,
    "surface" => Surface(GetSurface) -> Events,
    "outline" => Outline(GetOutline) -> Outline,
    "status" => Status(GetStatus) -> Status,
    "coverage" => Coverage(GetCoverage) -> Coverage,
    "log" => Log(ListLog) -> Logged,
    "sessions" => Sessions(ListSessions) -> Sessions,
    "undo" => Undo(Undo) -> Outcome,
    "redo" => Redo(Redo) -> Outcome,
    "revert" => Revert(Revert) -> Outcome,
    "restore" => Restore(Restore) -> Outcome,
    "diff" => Diff(Diff) -> FileDiffs,
    "read" => Read(ReadVersion) -> Bytes,
    "resume" => Resume(Resume) -> Resumed,
}

impl Request {
    /// Gives the beginning of a turn or call, or the end of a call, an id that no other request
    /// has. Sent again, as after a crash, it then gets the same answer and is not logged twice.
    #[must_use]
    pub fn repeatable(mut self, id: impl Into<String>) -> Self {
        match &mut self {
            Self::BeginTurn(Prompt { request_id, .. })
            | Self::BeginCall(Call { request_id, .. })
            | Self::EndCall(End { request_id, .. }) => *request_id = Some(id.into()),
            _ => {}
        }
        self
    }
}
