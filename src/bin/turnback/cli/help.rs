//! The top-level help, which lists the commands in groups, everyday ones first.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::args::Cli;

/// Each heading, with the names of its commands. `None` stands for all that no other group names.
const GROUPS: [(&str, Option<&str>); 4] = [
    ("Every day", Some("undo redo turns diff log status")),
    ("Setting up", Some("install protect doctor uninstall")),
    ("More", None),
    ("For scripts and programs", Some("turn call serve")),
];

/// The command line's grammar, with that help.
pub fn grammar() -> Command {
    let grammar = Cli::command();
    let heading = *grammar.get_styles().get_header();
    let literal = *grammar.get_styles().get_literal();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for command in members(&grammar, names) {
            let name = command.get_name();
            let about = command.get_about().cloned().unwrap_or_default();
            let _ = writeln!(template, "  {literal}{name:12}{literal:#} {about}");
        }
    }
    let _ = write!(template, "\n{heading}Options:{heading:#}\n{{options}}");
    grammar.help_template(template)
}

fn members<'a>(grammar: &'a Command, names: Option<&str>) -> Vec<&'a Command> {
    if let Some(names) = names {
        let find = |name| grammar.get_subcommands().find(|it| it.get_name() == name);
        return names.split(' ').filter_map(find).collect();
    }
    let is_grouped = |command: &Command| {
        let lists = GROUPS.iter().filter_map(|(_, names)| *names);
        let mut names = lists.flat_map(|names| names.split(' '));
        names.any(|name| name == command.get_name())
    };
    let commands = grammar.get_subcommands();
    commands
        .filter(|command| !command.is_hide_set() && !is_grouped(command))
        .collect()
}
