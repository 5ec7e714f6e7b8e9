//! What the end of a call tells: when its tool ran, and what it printed.

use std::time::Duration;

use crate::attribution::{Run, Timing};
use crate::log::OpenCall;
use crate::log::event::ToolRun;
use crate::model::{CallSeq, Nanos};
use crate::protocol::call::End;
use crate::transaction::Reader;

/// A tool's end is reported this long after it, at most, unless the machine is very busy.
const REPORT_DELAY: Duration = Duration::from_millis(300);

/// What the end of a call tells about its changes.
pub struct Ending<'a> {
    pub call: CallSeq,
    pub run: Run,
    pub timing: Timing,
    /// The end of what the tool printed.
    pub output: Option<&'a str>,
}

impl<'a> Ending<'a> {
    /// The ending of `call`, as `end` reported it at the time `reported`.
    pub fn of(reader: Reader, call: &OpenCall, end: &'a End, reported: Nanos) -> Self {
        let began = call.begin.began.nanos();
        let duration = end.duration_ms.map(Duration::from_millis);
        let started = duration.map(|duration| reported - duration - REPORT_DELAY);
        let started = started.filter(|&started| started > began);
        let latest_start = duration.map_or(began, |duration| began.max(reported - duration));
        let quick = reader.config.quick_tool;
        // A call that was taken to only read finds all that has changed since the last capture.
        let may_find_older = call.begin.capture_failed && end.command.is_some();
        let finished = Run::Finished(ToolRun {
            started: started
                .map(Nanos::micros)
                .or(may_find_older.then_some(call.begin.file_clock)),
            quick: duration.unwrap_or(reported.since(began)) < quick,
        });
        Self {
            call: call.seq(),
            run: match (end.refused, end.status_unknown) {
                (Some(true), Some(true)) => Run::ProbablyRefused,
                (Some(true), _) => Run::Refused,
                _ => finished,
            },
            timing: Timing {
                duration,
                quick_until: (!quick.is_zero()).then(|| latest_start + quick),
            },
            output: end.output.as_deref(),
        }
    }
}
