//! The command with which an agent starts turnback's hook, in the words of that agent's shell.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agents::hosts::hooks::{Hooks, Moment, OnWindows};

const IF_MISSING: &str = "turnback could not run, so this change cannot be undone";
/// PowerShell takes each of these for a single quote.
const QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// A hook's command, as the settings file has it.
#[derive(PartialEq, Deserialize)]
pub struct HookCommand {
    pub command: String,
    /// If there are any, `command` is only the program.
    #[serde(default)]
    pub args: Vec<String>,
}

impl HookCommand {
    /// The command that runs `binary` for `host` at `moment`. If the hook must succeed, a shell's
    /// command says so when turnback is missing, and does not fail.
    pub fn new(
        binary: &str,
        host: &str,
        hooks: &Hooks,
        moment: Moment,
        is_of_project: bool,
    ) -> Result<Self, String> {
        if hooks.takes_arguments
            && (cfg!(windows) || can_spare_the_shell(binary, moment, is_of_project))
        {
            return Ok(Self {
                command: binary.into(),
                args: vec!["hook".into(), host.into()],
            });
        }
        let is_plain =
            |character: char| character.is_alphanumeric() || r":\._-".contains(character);
        let if_missing = format!("echo '{}'", (hooks.warning)(IF_MISSING));
        let command = match hooks.on_windows {
            _ if cfg!(unix) => {
                let program = shlex::try_quote(binary).map_err(|why| why.to_string())?;
                let run = format!("{program} hook {host}");
                if hooks.must_succeed {
                    format!("{run} || {if_missing}")
                } else {
                    run
                }
            }
            OnWindows::Pipeline => format!("& {} hook {host}", quote_for_powershell(binary)),
            OnWindows::UsersShell if binary.chars().all(is_plain) => {
                format!("{binary} hook {host}")
            }
            OnWindows::PowerShell | OnWindows::PowerShellIfAsked | OnWindows::UsersShell => {
                let program = quote_for_powershell(binary);
                format!("try {{ & {program} hook {host} }} catch {{ {if_missing} }}")
            }
        };
        Ok(Self {
            command,
            args: Vec::new(),
        })
    }

    /// The same for Copilot CLI on Windows, if this has arguments. It would drop them, give the rest
    /// to PowerShell unquoted, and refuse its tool if that fails. It prefers a `powershell` field,
    /// which Claude Code ignores.
    pub fn for_powershell(&self) -> Option<String> {
        let (program, words) = (quote_for_powershell(&self.command), self.args.join(" "));
        let is_needed = cfg!(windows) && !self.args.is_empty();
        is_needed.then(|| format!("try {{ & {program} {words} }} catch {{ echo '{{}}' }}"))
    }

    /// The program, if this is turnback's hook for `host`. It has turnback in its name, or is one of
    /// `binaries`.
    pub fn own_program(&self, host: &str, binaries: &[&Path]) -> Option<PathBuf> {
        let words = if self.args.is_empty() {
            let command = self.command.trim_start_matches("try { ");
            let command = command.trim_start_matches("& ");
            shlex::split(&if cfg!(windows) {
                respell_for_sh(command)
            } else {
                command.into()
            })
            .unwrap_or_default()
        } else {
            [std::slice::from_ref(&self.command), &self.args].concat()
        };
        let [program, verb, name, ..] = &words[..] else {
            return None;
        };
        let program = Path::new(program);
        let file_name = program.file_name().unwrap_or_default().to_string_lossy();
        let is_turnback = binaries.contains(&program) || file_name.contains("turnback");
        (is_turnback && verb == "hook" && name == host).then(|| program.into())
    }
}

fn quote_for_powershell(word: &str) -> String {
    let mut quoted = String::new();
    for character in word.chars() {
        quoted.push(character);
        quoted.extend(QUOTES.contains(&character).then_some(character));
    }
    format!("'{quoted}'")
}

/// A command for Windows, in a form that splits by the rules of `sh`. A backslash is part of a path
/// there, and a doubled quote stands for one.
fn respell_for_sh(command: &str) -> String {
    let mut respelled = command.replace('\\', "/").replace("''", r#"'"'"'"#);
    for quote in &QUOTES[1..] {
        respelled = respelled.replace(&format!("{quote}{quote}"), &quote.to_string());
    }
    respelled
}

/// Whether a hook on Unix can do without a shell, which takes half as long as the hook itself.
///
/// The prompt's hook keeps it, to say in plain words when turnback is missing. So does a path that
/// needs quotes, since Claude Code before 2.1.139 ignores `args` and gives the rest to a shell.
/// So does a project's hook before a tool: Copilot CLI runs that too, and refuses the tool if it fails.
fn can_spare_the_shell(binary: &str, moment: Moment, is_of_project: bool) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "/._-+@".contains(character);
    let must_not_fail = moment == Moment::Prompt || (moment == Moment::BeforeTool && is_of_project);
    !must_not_fail && binary.chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_is_quoted_for_powershell_reads_back() {
        for path in [r"C:\a b\t.exe", r"C:\it's\t.exe", r"C:\it’s\t.exe"] {
            let words = shlex::split(&respell_for_sh(&quote_for_powershell(path)));
            assert_eq!(words, Some(vec![path.replace('\\', "/")]));
        }
    }
}
