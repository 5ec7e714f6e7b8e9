#![no_main]
#![allow(dead_code, reason = "the command's modules are included whole")]

#[path = "../../src/rpc/message.rs"]
mod message;
#[path = "../../src/requests/mod.rs"]
mod requests;

use requests::{Desk, Failure, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    turnback::crash::decoders::with_session(|home, session| {
        let desk = Desk { home, session };
        let mut answer = |request: Request| match &request {
            // The disk is simulated, but an undo would signal the real process with that number.
            Request::CallEnd(end) if serde_json::json!(end)["jobs"].to_string().contains("pid") => {
                Err(Failure::invalid("no processes here"))
            }
            _ => desk.answer(request),
        };
        for line in bytes.split(|&byte| byte == b'\n') {
            message::reply(line, &mut answer);
        }
    })
});
