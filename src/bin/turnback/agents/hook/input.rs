//! Reading the JSON that an agent sends to a hook.

use std::io::{self, Read};

use turnback::protocol::mend_json;

use crate::error::{CommandError, Result};

const MAX_BYTES: u64 = 64 << 20;

pub fn read() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        // The agent would otherwise fail to write the rest.
        io::copy(&mut io::stdin(), &mut io::sink())?;
        return Err(CommandError::invalid(
            "its event is larger than the limit of 64 MiB",
        ));
    }
    Ok(mend_json(&String::from_utf8_lossy(&bytes)))
}
