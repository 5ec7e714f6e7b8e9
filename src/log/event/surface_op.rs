//! How a message enters the surface, and the two JSON shapes of that.

use serde::{Deserialize, Serialize};

/// How a message enters the surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(from = "Wire", into = "Wire")]
#[non_exhaustive]
pub enum SurfaceOp {
    /// At the end.
    Append,
    /// In place of an inclusive span of visible messages, as compaction does.
    #[non_exhaustive]
    Replace {
        /// The seq of the first message replaced.
        start: u64,
        /// The seq of the last.
        end: u64,
    },
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = r#"surfaceOp must be "append" or {"op": "replace", "start": SEQ, "end": SEQ}"#
)]
#[cfg_attr(test, schemars(inline))]
enum Wire {
    Word(Word),
    Span(Span),
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, schemars(inline))]
enum Word {
    Append,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", tag = "op")]
#[cfg_attr(test, schemars(inline))]
enum Span {
    Replace { start: u64, end: u64 },
}

impl From<Wire> for SurfaceOp {
    fn from(wire: Wire) -> Self {
        match wire {
            Wire::Word(Word::Append) => Self::Append,
            Wire::Span(Span::Replace { start, end }) => Self::Replace { start, end },
        }
    }
}

impl From<SurfaceOp> for Wire {
    fn from(op: SurfaceOp) -> Self {
        match op {
            SurfaceOp::Append => Self::Word(Word::Append),
            SurfaceOp::Replace { start, end } => Self::Span(Span::Replace { start, end }),
        }
    }
}
