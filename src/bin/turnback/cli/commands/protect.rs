//! `turnback protect`: turning the wider scope on or off in the person's settings.

use std::io::{self, Write};

use toml_edit::{DocumentMut, Value};
use turnback::{ErrorKind, Home};

use crate::cli::args::ProtectArgs;
use crate::cli::invocation::{Invocation, Purpose};
use crate::error::{CommandError, Result};
use crate::show;
use crate::state::file::{BOM, replace};
use crate::terminal;

pub fn protect(invocation: &Invocation, args: &ProtectArgs) -> Result<()> {
    let mut values = vec![("protect", Value::from(!args.off))];
    for (key, size) in [
        ("protect_budget_bytes", args.budget),
        ("protect_cap_bytes", args.cap),
    ] {
        values.extend(
            size.map(|size| (key, i64::try_from(size.as_u64()).unwrap_or(i64::MAX).into())),
        );
    }
    set_values(&Home::from_env()?, values)?;
    let session = invocation.open(Purpose::Looking)?;
    let coverage = session.coverage()?;
    invocation.print(&coverage, |screen| {
        show::status::protection(screen, &session, &coverage);
    })
}

/// Offers protection after an agent has been set up: asks on a terminal, and else says how.
pub fn offer(invocation: &Invocation) -> Result<()> {
    if invocation.json || invocation.open(Purpose::Looking)?.protects() {
        return Ok(());
    }
    let gap = "Undo cannot bring back .env, ignored data, large untracked files, a deleted .git or anything\noutside the project.";
    if !terminal::can_ask() {
        return terminal::print_raw(
            format!("{gap} `turnback protect` covers those too.\n").as_bytes(),
        );
    }
    write!(
        io::stderr(),
        "\n{gap} Protect those too? The store will then hold secrets, unencrypted. [y/N] "
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        protect(invocation, &ProtectArgs::default())
    } else {
        terminal::print_raw(b"`turnback protect` turns it on at any time.\n")
    }
}

/// Sets values in the person's settings. Everything else in the file stays as it is.
fn set_values(home: &Home, values: Vec<(&str, Value)>) -> Result<()> {
    let file = home
        .settings_file()
        .ok_or_else(|| CommandError::invalid("this user has no folder for settings; set HOME"))?;
    let old = match fs_err::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let mut settings: DocumentMut = old.trim_start_matches(BOM).parse().map_err(|why| {
        let message = format!(
            "{} cannot be used, and was left as it is; mend it and try again: {why}",
            file.display()
        );
        CommandError::new(ErrorKind::Settings, message)
    })?;
    for (key, mut value) in values {
        if let Some(earlier) = settings.get(key).and_then(|item| item.as_value()) {
            *value.decor_mut() = earlier.decor().clone();
        }
        settings[key] = value.into();
    }
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let bom = if old.starts_with(BOM) { BOM } else { "" };
    replace(
        file,
        &format!(
            "{bom}{}",
            settings
                .to_string()
                .replace("\r\n", "\n")
                .replace('\n', line_end)
        ),
    )
}
