//! Reading a command line into a [`Script`], in one walk over the tree of tree-sitter's grammar for
//! bash.

use serde_json::Value;
use tree_sitter::{Node, Parser, Tree};

use super::arguments::{Word, lists};
use super::command::Command;
use super::dialect::Dialect;
use super::powershell;
use crate::model::{ELLIPSIS, shorten};

/// No more characters of a script are read.
pub(super) const MAX_LENGTH: usize = 64 << 10;
/// Nothing that is nested deeper is read.
pub(super) const MAX_NESTING: usize = 200;
/// How many shells deep a command is followed, as in `sh -c "bash -c …"`.
pub(super) const MAX_SHELLS: usize = 4;

/// The kinds of node that do nothing by themselves.
const PLAIN_KINDS: &str = "program list pipeline subshell compound_statement negated_command \
    redirected_statement command command_name file_descriptor word number string string_content \
    raw_string concatenation simple_expansion variable_name special_variable_name for_statement \
    do_group if_statement else_clause";

/// A command line, read once. Every branch in it counts as taken. Of one that is not valid, it has
/// as much as can be read.
#[derive(Clone, Default)]
pub struct Script {
    /// In bash, whatever it was written in.
    pub(super) text: String,
    /// What it was written in.
    pub(super) dialect: Dialect,
    pub(super) pipelines: Vec<Pipeline>,
    /// Whether it does nothing but run its commands. It has no substitution, job in the background,
    /// here-document or redirection that writes, and nothing that could not be read.
    pub(super) is_plain: bool,
    /// Whether all of it could be read.
    pub(super) is_whole: bool,
    /// How many shells it runs in.
    depth: usize,
}

/// Commands that hand their output on to each other, with the steps around them.
#[derive(Clone, Default)]
pub struct Pipeline(pub(super) Vec<Step>);

#[derive(Clone)]
pub enum Step {
    Run(Box<Run>),
    /// A variable gets a value, which is here as it is written.
    Assign(String, String),
    /// A loop's variable gets each of these.
    Each(String, Words),
    /// A redirection from a file.
    Read(Words),
    /// A redirection to a file. The grammar takes any arguments that follow for more files.
    Write(Words),
    /// The text of a here-document.
    Input(String),
    EnterSubshell,
    LeaveSubshell,
    /// The steps from here to the next [`Step::LeaveBackground`] are followed by `&`.
    EnterBackground,
    LeaveBackground,
}

/// A command in its place in a script.
#[derive(Clone)]
pub struct Run {
    pub command: Command,
    /// Its words with their quotes, for a shell to expand.
    pub written: Vec<String>,
    /// The script that it gives to another shell.
    pub inner: Option<Script>,
    /// Whether it must have run and succeeded if the whole script did.
    pub decides_status: bool,
}

/// Words as they are written, and without their quotes.
#[derive(Clone)]
pub struct Words {
    pub written: Vec<String>,
    pub unquoted: Vec<Word>,
}

/// The shell command in a call's arguments, whether they give it as text or as words.
pub fn command_in(arguments: &Value) -> Option<String> {
    let places = [&arguments["command"], &arguments["cmd"], arguments];
    match places.into_iter().find(|value| !value.is_null())? {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => {
            let words: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
            shlex::try_join(words?).ok()
        }
        _ => None,
    }
}

impl Script {
    /// Reads a script for bash.
    #[cfg(any(test, fuzzing))]
    pub fn parse(text: &str) -> Self {
        Self::parse_as(text, Dialect::Bash)
    }

    pub fn parse_as(text: &str, dialect: Dialect) -> Self {
        Self::parse_at(text, dialect, 1)
    }

    fn parse_at(text: &str, dialect: Dialect, depth: usize) -> Self {
        let mut text = shorten(text, MAX_LENGTH);
        if dialect == Dialect::PowerShell {
            let is_cut_short = text.ends_with(ELLIPSIS);
            text = shorten(&powershell::to_bash(&text), MAX_LENGTH);
            if is_cut_short {
                text = format!("{text} {ELLIPSIS}");
            }
        }
        let mut script = Self {
            text,
            dialect,
            depth,
            ..Self::default()
        };
        if let Some(tree) = syntax_tree(&script.text) {
            let is_valid = !tree.root_node().has_error() && !script.is_cut_short();
            script.is_plain = is_valid;
            script.is_whole = is_valid;
            script.add(tree.root_node(), 0, is_valid, &mut false);
        }
        script
    }

    /// Reads the script that a command of this one gives to another shell.
    pub(super) fn parse_inner(&self, command: &Command) -> Option<Self> {
        let text = command.script().filter(|_| self.depth < MAX_SHELLS)?;
        Some(Self::parse_at(text, command.dialect(), self.depth + 1))
    }

    /// Whether its end is missing, for its length here or in the log.
    pub(super) fn is_cut_short(&self) -> bool {
        self.text.ends_with(ELLIPSIS)
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.pipelines.iter().flat_map(|pipeline| &pipeline.0)
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.pipelines.iter().flat_map(Pipeline::runs)
    }

    /// The words of each of its commands, with and without their wrappers.
    pub fn command_words(&self) -> Vec<Vec<Word>> {
        let mut commands = Vec::new();
        for run in self.runs() {
            match &run.inner {
                Some(inner) => commands.extend(inner.command_words()),
                None => commands.extend(run.command.invocations().map(|part| part.words.clone())),
            }
        }
        commands
    }

    /// Adds the steps of `node` in the order in which a shell takes them.
    fn add(&mut self, node: Node, nesting: usize, decides_status: bool, pipefail: &mut bool) {
        if nesting > MAX_NESTING {
            self.is_plain = false;
            self.is_whole = false;
            return;
        }
        let kind = node.kind();
        let first_own = self.pipelines.len();
        if matches!(kind, "command" | "for_statement") {
            self.pipelines.push(Pipeline::default());
        }
        self.begin(node);

        let is_chain = match kind {
            "list" => has_child(node, "&&"),
            // The grammar puts whatever follows a here-document on its line inside the redirection.
            "redirected_statement" => !has_child(node, "heredoc_redirect"),
            _ => false,
        };
        let pipefail_before = *pipefail;
        let parts = parts_of(node);
        for (index, &(part, is_in_background)) in parts.iter().enumerate() {
            let is_last = index + 1 == parts.len();
            let gives_status = match kind {
                "program" | "subshell" | "compound_statement" => is_last,
                "pipeline" => is_last || pipefail_before,
                _ => is_chain,
            };
            self.is_plain &= !is_in_background;
            let decides = decides_status && gives_status && !is_in_background;
            if is_in_background {
                self.push(Step::EnterBackground);
            }
            self.add(part, nesting + 1, decides, pipefail);
            if is_in_background {
                self.push(Step::LeaveBackground);
            }
        }
        if !is_chain {
            *pipefail = pipefail_before;
        }

        match kind {
            "command" => self.add_command(node, decides_status, pipefail),
            "subshell" | "command_substitution" => self.push(Step::LeaveSubshell),
            _ => {}
        }
        // The grammar reads `a && b >c` as if the redirection were that of both.
        let is_redirected = kind == "redirected_statement" && is_chain && !has_child(node, "list");
        if is_redirected || matches!(kind, "command" | "pipeline" | "for_statement") {
            let steps = self.pipelines.drain(first_own..).flat_map(|own| own.0);
            let joined = Pipeline(steps.collect());
            self.pipelines.push(joined);
        }
    }

    /// Adds what `node` does before its parts, and notes if it is not plain.
    fn begin(&mut self, node: Node) {
        let text = self.text.get(node.byte_range()).unwrap_or_default();
        self.is_plain &= match node.kind() {
            "variable_assignment" => text.starts_with("LC_") || text.starts_with("LANG="),
            // Braces may expand to options.
            "concatenation" => !(text.starts_with('{') && text.contains('-')),
            kind => kind == "file_redirect" || lists(PLAIN_KINDS, kind),
        };
        let text_of = |field| self.words(node, &[field]).written.concat();
        match node.kind() {
            "variable_assignment" => self.push(Step::Assign(text_of("name"), text_of("value"))),
            "for_statement" => {
                self.push(Step::Each(
                    text_of("variable"),
                    self.words(node, &["value"]),
                ));
            }
            "file_redirect" => self.add_redirection(node),
            "heredoc_redirect" => {
                let mut parts = parts_of(node).into_iter();
                let body = parts.find(|(part, _)| part.kind() == "heredoc_body");
                let text = body.and_then(|(body, _)| self.text.get(body.byte_range()));
                self.push(Step::Input(text.unwrap_or_default().into()));
            }
            "subshell" | "command_substitution" => self.push(Step::EnterSubshell),
            _ => {}
        }
    }

    fn add_command(&mut self, node: Node, decides_status: bool, pipefail: &mut bool) {
        let Words { written, unquoted } = self.words(node, &["name", "argument"]);
        if unquoted.first().is_some_and(|program| program == "set")
            && let Some(pair) = unquoted.windows(2).rfind(|pair| pair[1] == "pipefail")
        {
            *pipefail = pair[0].starts_with('-');
        }
        let command = Command::new(&unquoted);
        self.push(Step::Run(Box::new(Run {
            inner: self.parse_inner(&command),
            command,
            written,
            decides_status,
        })));
    }

    fn add_redirection(&mut self, node: Node) {
        let files = self.words(node, &["destination"]);
        let first = files.unquoted.first().map_or("", String::as_str);
        let joins_descriptors = has_child(node, ">&") && first.parse::<u8>().is_ok();
        let reads = has_child(node, "<");
        let is_harmless = reads || joins_descriptors || first == "/dev/null";
        self.is_plain &= is_harmless && files.unquoted.len() == 1;
        if reads {
            self.push(Step::Read(files));
        } else if !joins_descriptors && !has_child(node, "<&") {
            self.push(Step::Write(files));
        }
    }

    fn push(&mut self, step: Step) {
        match self.pipelines.last_mut() {
            Some(last) => last.0.push(step),
            None => self.pipelines.push(Pipeline(vec![step])),
        }
    }

    fn words(&self, node: Node, fields: &[&str]) -> Words {
        let mut written = Vec::new();
        for field in fields {
            for word in node.children_by_field_name(field, &mut node.walk()) {
                written.extend(self.text.get(word.byte_range()).map(String::from));
            }
        }
        let unquoted = written.iter().map(|word| unquote(word)).collect();
        Words { written, unquoted }
    }
}

impl Pipeline {
    pub(super) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().filter_map(|step| match step {
            Step::Run(run) => Some(&**run),
            _ => None,
        })
    }
}

pub(super) fn syntax_tree(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    // To a shell, all beyond ASCII is just letters. The grammar's scanner passes characters to C
    // functions that are defined for ASCII alone, so it is shown a letter for each such byte.
    let ascii: Vec<u8> = text
        .bytes()
        .map(|byte| if byte.is_ascii() { byte } else { b'x' })
        .collect();
    parser.parse(&ascii, None)
}

/// The parts of a node, each with whether `&` leaves it in the background.
fn parts_of(node: Node) -> Vec<(Node, bool)> {
    let mut parts = Vec::new();
    for child in node.children(&mut node.walk()) {
        if child.is_named() && child.kind() != "comment" {
            parts.push((child, false));
        } else if let ("&", Some(last)) = (child.kind(), parts.last_mut()) {
            last.1 = true;
        }
    }
    parts
}

fn has_child(node: Node, kind: &str) -> bool {
    node.children(&mut node.walk())
        .any(|child| child.kind() == kind)
}

pub(super) fn unquote(text: &str) -> Word {
    match shlex::split(text).as_deref() {
        Some([word]) => word.clone(),
        _ => text.to_owned(),
    }
}
