//! The programs that do to files what a cmdlet does.

use super::cmdlets::{Action, Bound};
use super::value::{Value, words};
use super::{Translator, WILDCARDS};

impl Translator {
    /// The command for a cmdlet that takes paths.
    pub(super) fn file_command(&mut self, action: Action, bound: &Bound) -> String {
        let is_literal = bound.has("literalpath") || action == Action::Creates;
        let wildcards = if is_literal { "" } else { WILDCARDS };
        let paths = bound.values("path literalpath").into_iter();
        let mut paths: Vec<_> = paths.map(Value::into_path).collect();
        let only_pretends = bound.has("whatif") && bound.values("whatif").is_empty();
        if action == Action::Lists {
            self.listing = Some(listing(bound, &paths, wildcards));
        }
        if action == Action::Lists || only_pretends {
            return format!("ls{}", words(&paths, wildcards));
        }
        self.is_understood &= bound.is_whole;
        let picks = !bound.values("filter include exclude").is_empty();
        if picks && action == Action::Like("rm") {
            self.listing = Some(listing(bound, &paths, wildcards));
            paths.clear();
        }
        if action == Action::Creates || action == Action::Like("mkdir") {
            let name = bound.values("name").pop();
            if let Some(name) = name {
                self.is_understood &= paths.len() <= 1;
                paths = vec![paths.pop().unwrap_or(Value::text(".")).join(&name)];
            }
        }
        if paths.is_empty() {
            paths.push(Value::unknown());
        }

        let (program, destination) = match action {
            Action::Like(program) => (program, None),
            Action::Transfers(program) => {
                let given = bound.values("destination").pop();
                (program, Some(given.unwrap_or(Value::text("."))))
            }
            Action::Renames => ("mv", Some(renamed(&paths[0], bound))),
            _ => (creator(bound), None),
        };
        let destination = Vec::from_iter(destination.map(Value::into_path));
        let sources = words(&paths, wildcards);
        let command = format!("{program} --{sources}{}", words(&destination, ""));
        // Paths that come from a pipe or a loop are most likely those that were last listed.
        let destroys = matches!(program, "rm" | "mv" | "tee");
        let takes_listed = destroys && paths.iter().any(Value::is_unknown);
        match self.listing.take_if(|_| takes_listed) {
            Some(listing) => format!("{listing} | xargs rm | {command}"),
            None => command,
        }
    }
}

/// The `find` that lists at least what `Get-ChildItem` does with these arguments.
fn listing(bound: &Bound, paths: &[Value], wildcards: &str) -> String {
    let is_recursive = bound.has("recurse") || bound.has("depth");
    let mut names = bound.values("filter include");
    let mut starts = Vec::new();
    for path in paths {
        match path.split_name() {
            // The wildcards at the end of a path apply at every depth.
            Some((folder, name)) if is_recursive && name.contains(['*', '?']) => {
                starts.push(folder);
                names.extend((name != "*" || names.is_empty()).then(|| Value::text(&name)));
            }
            _ => starts.push(path.clone()),
        }
    }
    let tests = names
        .iter()
        .map(|name| format!(" -iname {}", name.quoted("")));
    let tests = tests.collect::<Vec<_>>().join(" -o");
    let takes_all = is_recursive && !bound.has("exclude") && bound.is_whole;
    let rest = if takes_all { "" } else { super::SOME_OF_THEM };
    format!("find{}{tests}{rest}", words(&starts, wildcards))
}

/// Where `Rename-Item` puts `path`: in the folder that it is in.
fn renamed(path: &Value, bound: &Bound) -> Value {
    let name = bound.values("newname").pop();
    let name = name.and_then(|name| name.split_name());
    match (path.split_name(), name) {
        (Some((folder, _)), Some((_, name))) => folder.join(&Value::text(&name)),
        _ => Value::unknown(),
    }
}

/// The program that does what `New-Item` does.
fn creator(bound: &Bound) -> &'static str {
    let kind = bound.values("itemtype").pop();
    let kind = kind.and_then(|kind| kind.as_text()).unwrap_or_default();
    if kind.starts_with(['d', 'D']) {
        "mkdir"
    } else if bound.has("force") {
        "tee"
    } else {
        "touch"
    }
}
