//! Leaving out of a command the text that it may put in a file.
//!
//! `echo KEY=1 >.env` becomes `echo '…' >.env`. The programs and their paths stay, so the result can
//! still be read for its tests, for what it copies, and for the processes that it starts.

use std::ops::Range;

use tree_sitter::Node;

use super::arguments::{Arguments, lists};
use super::command::{Command, Invocation};
use super::dialect::Dialect;
use super::literals::{is_path, written_literals};
use super::program::{Changes, Runs};
use super::script::{MAX_LENGTH, MAX_NESTING, MAX_SHELLS, syntax_tree, unquote};
use crate::model::{ELLIPSIS, shorten};

/// What stands for a word. Without the quotes, a command that ends in it would seem cut short.
const HIDDEN_WORD: &str = "'…'";
/// A command for PowerShell that has one of these, in lower case, may write text to a file.
const POWERSHELL_WRITERS: [&str; 5] = [">", "-content", "-file", "-value", "writeall"];

/// `command` with an ellipsis for each text that it may put in a file.
pub fn without_file_text(command: &str, dialect: Dialect) -> String {
    hide_in(&shorten(command, MAX_LENGTH), dialect, 1)
}

/// Whether a program's output is made of its arguments.
pub fn prints_its_arguments(program: &Invocation) -> bool {
    lists("echo printf", program.name())
}

/// `depth` is how many shells the command runs in.
fn hide_in(command: &str, dialect: Dialect, depth: usize) -> String {
    if dialect == Dialect::PowerShell {
        let lower_case = command.to_lowercase();
        let may_write = POWERSHELL_WRITERS.iter().any(|it| lower_case.contains(it));
        return if may_write {
            without_strings(command)
        } else {
            command.into()
        };
    }
    let Some(tree) = syntax_tree(command).filter(|_| depth <= MAX_SHELLS) else {
        return ELLIPSIS.into();
    };
    let mut hider = Hider {
        command,
        depth,
        replacements: Vec::new(),
        here_documents_end: 0,
    };
    hider.visit(tree.root_node(), Context::default());
    // The grammar does not find a here-document that lacks its end.
    if tree.root_node().has_error()
        && let Some(rest) = command.get(hider.here_documents_end..)
        && let Some((_, from_marker)) = rest.split_once("<<")
        && let Some((_, text)) = from_marker.split_once('\n')
    {
        hider.replace(command.len() - text.len()..command.len(), ELLIPSIS);
    }
    hider.into_text()
}

/// Where in a script a node stands.
#[derive(Clone, Copy, Default)]
struct Context {
    nesting: usize,
    /// What is printed there goes to a file, a pipe or a variable.
    is_output_taken: bool,
    /// It is a part of some text for a file.
    is_text: bool,
}

/// Collects the parts of one command that are to be replaced.
struct Hider<'a> {
    command: &'a str,
    depth: usize,
    replacements: Vec<(Range<usize>, String)>,
    /// Where the text of the last here-document that was found ends.
    here_documents_end: usize,
}

impl Hider<'_> {
    fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.replacements.push((range, text.into()));
    }

    fn visit(&mut self, node: Node, mut context: Context) {
        context.nesting += 1;
        let range = node.byte_range();
        match node.kind() {
            _ if context.nesting > MAX_NESTING => return self.replace(range, HIDDEN_WORD),
            "word" | "number" | "raw_string" | "ansi_c_string" if context.is_text => {
                return self.replace(range, HIDDEN_WORD);
            }
            "string_content" if context.is_text => return self.replace(range, ELLIPSIS),
            "heredoc_body" if !range.is_empty() => {
                self.here_documents_end = range.end;
                return self.replace(range, format!("{ELLIPSIS}\n"));
            }
            "command" => return self.visit_command(node, context),
            "herestring_redirect" | "variable_assignment" => context.is_text = true,
            "redirected_statement" | "pipeline" | "function_definition" => {
                context.is_output_taken = true;
            }
            "command_substitution" | "process_substitution" => {
                context.is_output_taken = true;
                context.is_text = false;
            }
            _ => {}
        }
        for child in node.named_children(&mut node.walk()) {
            self.visit(child, context);
        }
    }

    fn visit_command(&mut self, node: Node, mut context: Context) {
        context.is_output_taken |= node.child_by_field_name("redirect").is_some();
        let mut nodes = Vec::from_iter(node.child_by_field_name("name"));
        nodes.extend(node.children_by_field_name("argument", &mut node.walk()));
        let text_of = |node: &Node| self.command.get(node.byte_range()).unwrap_or_default();
        let words: Vec<_> = nodes.iter().map(|node| unquote(text_of(node))).collect();
        let mut command = Command::new(&words);
        let runs_for_each_input = command.program.row.runs == Runs::ForEachInput;
        if runs_for_each_input && !command.program.rest().is_empty() {
            command = Command::new(command.program.rest());
        }
        let first_argument = words.len() - command.program.words.len() + 1;

        for (index, (&node, word)) in nodes.iter().zip(&words).enumerate() {
            let is_argument = index >= first_argument;
            if is_argument && let Some(script) = self.changed_script(&command, word) {
                let quoted = shlex::try_quote(&script).unwrap_or(HIDDEN_WORD.into());
                self.replace(node.byte_range(), quoted);
                continue;
            }
            let is_text = is_argument && is_text(&command.program, word, context);
            self.visit(node, Context { is_text, ..context });
        }
        for redirection in node.children_by_field_name("redirect", &mut node.walk()) {
            self.visit(redirection, context);
        }
    }

    /// An argument without its text for files, if it is a script that has some.
    fn changed_script(&self, command: &Command, argument: &String) -> Option<String> {
        let is_interpreter = matches!(command.program.row.changes, Changes::OtherScript);
        let hidden = if command.script() == Some(argument) {
            hide_in(argument, command.dialect(), self.depth + 1)
        } else if is_interpreter && !written_literals(argument).is_empty() {
            without_strings(argument)
        } else {
            return None;
        };
        (hidden != *argument).then_some(hidden)
    }

    fn into_text(mut self) -> String {
        self.replacements.sort_by_key(|(range, _)| range.start);
        let mut text = String::new();
        let mut end = 0;
        for (range, replacement) in &self.replacements {
            let between = self.command.get(end..range.start).unwrap_or_default();
            let is_next_word = between.trim_matches(' ').is_empty() && text.ends_with(replacement);
            if !is_next_word && range.start >= end {
                text.extend([between, replacement]);
            }
            end = end.max(range.end);
        }
        text + self.command.get(end..).unwrap_or_default()
    }
}

/// Whether an argument is text that its program may put in a file.
fn is_text(program: &Invocation, argument: &str, context: Context) -> bool {
    if prints_its_arguments(program) {
        return context.is_output_taken;
    }
    if !lists("sed perl", program.name()) {
        return false;
    }
    let arguments = Arguments::of(&program.words[1..], "-e --expression");
    let mut scripts = arguments.values("-e --expression");
    if scripts.is_empty() && program.name() == "sed" {
        // On macOS, an empty word follows `-i`.
        scripts.extend(arguments.operands.iter().find(|word| !word.is_empty()));
    }
    let is_script = scripts.contains(&argument) || argument.starts_with("--expression=");
    is_script && (context.is_output_taken || arguments.has("-i --in-place"))
}

/// A script in any language with an ellipsis in each string, but for those that may name a file.
fn without_strings(script: &str) -> String {
    let is_in_name = |byte: u8| byte.is_ascii_lowercase() || b"/_-.".contains(&byte);
    let mut text = String::new();
    let mut rest = script;
    while let Some(at) = rest.find(['\'', '"', '`']) {
        let (code, quote) = (&rest[..at], &rest[at..=at]);
        let after_quote = &rest[at + 1..];
        let (string, after) = after_quote.split_once(quote).unwrap_or((after_quote, ""));
        text.extend([code, quote]);
        if string.bytes().all(is_in_name) || is_path(&string.replace('\\', "/")) {
            text.push_str(string);
        } else {
            text.push(ELLIPSIS);
        }
        text.push_str(quote);
        rest = after;
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_for_files_goes_and_the_rest_stays() {
        for (command, wanted) in [
            ("echo -n K=1 2 >>.env; echo ok", "echo '…' >>.env; echo ok"),
            ("echo \"K=é$(cat a)\" >b", "echo \"…$(cat a)\" >b"),
            ("printf 'K=1' | sudo tee a", "printf '…' | sudo tee a"),
            ("{ echo 1; echo 2; } >a", "{ echo '…'; echo '…'; } >a"),
            (">a echo 1", ">a echo '…'"),
            ("cat >a <<E\nK=$x 1\nE\nls", "cat >a <<E\n…\nE\nls"),
            ("cat <<'E' | tee a\n1\nE", "cat <<'E' | tee a\n…\nE"),
            ("tee a <<<K=1", "tee a <<<'…'"),
            ("export K=1; A=2 env >a", "export K='…'; A=2 env >a"),
            ("sed -i '' s/a/1/ f", "sed -i '' '…' f"),
            ("ls | xargs sed -i s/a/1/", "ls | xargs sed -i '…'"),
            ("ls | xargs", "ls | xargs"),
            ("perl -pi -e s/a/1/ f", "perl -pi -e '…' f"),
            ("sed -n 1p f; cp .env b", "sed -n 1p f; cp .env b"),
            ("bash -lc 'echo 1 >a'", "bash -lc \"echo '…' >a\""),
            (
                "python -c \"open('.env', 'w').write('K=1')\"",
                "python -c \"open('.env', 'w').write('…')\"",
            ),
            ("node -e 'log(\"A 1\")'", "node -e 'log(\"A 1\")'"),
        ] {
            assert_eq!(without_file_text(command, Dialect::Bash), wanted);
        }
        let command = r"Set-Content '.\a.txt' 'K=1'";
        let hidden = without_file_text(command, Dialect::PowerShell);
        assert_eq!(hidden, r"Set-Content '.\a.txt' '…'");
    }

    #[test]
    fn a_here_document_goes_even_without_its_end() {
        let long = format!("cat >.env <<E\n{}E", "K=hush\n".repeat(MAX_LENGTH));
        for command in ["cat >.env <<E\nK=hush", &long] {
            let hidden = without_file_text(command, Dialect::Bash);
            assert!(!hidden.contains("hush"), "{hidden:.80}");
        }
    }
}
