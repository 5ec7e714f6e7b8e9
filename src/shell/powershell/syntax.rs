//! Splitting PowerShell's text into statements, commands and words.
//!
//! Only the syntax of everyday commands is known. tree-sitter's grammar is not used, since it takes
//! the `>>b` in `echo a >>b` for an argument, and fails on `rm a,b` and `git log --format=%h`.

/// Nothing that is nested deeper is read.
const MAX_NESTING: usize = 24;
const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
const DOUBLE_QUOTES: [char; 4] = ['"', '“', '”', '„'];

/// Commands, each with the operator that follows it: `|`, `&&`, `||` or `;`.
pub type Block = Vec<(Command, &'static str)>;

/// A command, an expression or a statement such as `if`.
#[derive(Default)]
pub struct Command {
    /// Each argument is a list, as `a, b` is.
    pub arguments: Vec<Vec<Word>>,
    /// The files that it is redirected to.
    pub outputs: Vec<Word>,
    /// Whether it starts with the call operator, `&`.
    pub is_call: bool,
}

pub type Word = Vec<Piece>;

pub enum Piece {
    Bare(String),
    Quoted(String),
    Variable(String),
    /// `(…)`, `$(…)` or `@(…)`.
    Group(Block),
    /// `{…}`.
    Braces(Block),
}

/// Reads as much of `text` as it can. Also returns whether all of it was understood.
pub fn parse(text: &str) -> (Block, bool) {
    let mut reader = Reader {
        rest: text,
        nesting: 0,
        is_understood: !text.contains('\0'),
    };
    let block = reader.block(None);
    (block, reader.is_understood)
}

struct Reader<'a> {
    rest: &'a str,
    nesting: usize,
    is_understood: bool,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let first = self.peek()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    /// Takes `start` if the text goes on with it.
    fn take(&mut self, start: &str) -> bool {
        let after = self.rest.strip_prefix(start);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take_while(&mut self, is_taken: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|next| !is_taken(next));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes the text before `end`, and `end` itself.
    fn take_until(&mut self, end: &str) -> &'a str {
        let parts = self.rest.split_once(end);
        self.is_understood &= parts.is_some();
        let (taken, rest) = parts.unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    /// Skips spaces, comments and the backtick that continues a line.
    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|next| next.is_whitespace() && !is_line_end(next));
            if self.take("<#") {
                self.take_until("#>");
            } else if self.take("#") {
                self.take_while(|next| !is_line_end(next));
            } else if !self.take("`\r\n") && !self.take("`\n") {
                return;
            }
        }
    }

    /// Reads commands up to the bracket `closing`, or else to the end.
    fn block(&mut self, closing: Option<char>) -> Block {
        let mut block = Block::new();
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            self.rest = "";
        }
        loop {
            let command = self.command();
            let mut operators = ["&&", "||", "|"].into_iter();
            let operator = operators.find(|operator| self.take(operator));
            if !command.arguments.is_empty() || !command.outputs.is_empty() {
                block.push((command, operator.unwrap_or(";")));
            } else if let (Some(operator), Some(last)) = (operator, block.last_mut()) {
                // A line may start with the pipe that continues the one before.
                last.1 = operator;
            }
            if operator.is_some() {
                continue;
            }
            let end = self.next();
            if end == closing {
                break;
            }
            self.is_understood &= end.is_some_and(|end| end == ';' || is_line_end(end));
            if end.is_none() {
                break;
            }
        }
        self.nesting -= 1;
        block
    }

    fn command(&mut self) -> Command {
        let mut command = Command::default();
        self.skip_blanks();
        command.is_call = !self.rest.starts_with("&&") && self.take("&");
        let mut continues_list = false;
        loop {
            self.skip_blanks();
            match self.peek() {
                Some(next) if continues_list && is_line_end(next) => drop(self.next()),
                None | Some(';' | '|' | '&' | ')' | '}' | '\n' | '\r') => return command,
                Some(',') => continues_list = self.take(","),
                _ if self.take_redirection() => {
                    if !self.take("&1") {
                        self.skip_blanks();
                        command.outputs.push(self.word(false));
                    }
                }
                _ => {
                    let is_first = command.arguments.is_empty();
                    let word = self.word(is_first);
                    let is_variable = matches!(word[..], [Piece::Variable(_)]);
                    match command.arguments.last_mut() {
                        Some(list) if continues_list => list.push(word),
                        _ => command.arguments.push(vec![word]),
                    }
                    continues_list = false;
                    self.skip_blanks();
                    if is_first && is_variable && self.take("=") {
                        command.arguments.push(vec![vec![Piece::Bare("=".into())]]);
                    }
                }
            }
        }
    }

    /// Takes `>` or `>>`, with the number of its stream.
    fn take_redirection(&mut self) -> bool {
        let after_stream = self.rest.strip_prefix(['*', '1', '2', '3', '4', '5', '6']);
        let Some(rest) = after_stream.unwrap_or(self.rest).strip_prefix('>') else {
            return false;
        };
        self.rest = rest;
        self.take(">");
        true
    }

    /// Reads a word. The first of a command ends at the `=` of an assignment.
    fn word(&mut self, is_first: bool) -> Word {
        let mut word = Word::new();
        // The keys of a hash table would pass for commands, and hide those of its values.
        self.is_understood &= !self.rest.starts_with("@{");
        if self.take("{") {
            return vec![Piece::Braces(self.block(Some('}')))];
        }
        if self.take("(") || self.take("@(") {
            word.push(Piece::Group(self.block(Some(')'))));
        } else if self.take("@'") {
            word.push(Piece::Quoted(self.take_until("\n'@").into()));
        } else if self.take("@\"") {
            let text = self.take_until("\n\"@");
            self.is_understood &= !text.contains("$(");
            word.push(Piece::Quoted(text.into()));
        }
        while let Some(next) = self.peek() {
            let starts_bare = matches!(word.first(), Some(Piece::Bare(_)));
            let is_assigned = is_first && matches!(word[..], [Piece::Variable(_)]);
            match next {
                '(' => {
                    // After anything but a keyword or a command's name, this calls a method.
                    let is_name = |name: &str| !name.contains(['.', ':']);
                    self.is_understood &= matches!(&word[..], [Piece::Bare(name)] if is_name(name));
                    break;
                }
                ';' | '|' | '&' | ',' | ')' | '{' | '}' => break,
                '>' if !starts_bare => break,
                '=' if is_assigned => break,
                _ if next.is_whitespace() => break,
                _ => {}
            }
            self.next();
            match next {
                '$' => self.after_dollar(&mut word),
                '`' => {
                    // This starts a command's name, which would pass for a string.
                    self.is_understood &= !(is_first && word.is_empty());
                    self.after_backtick(&mut word);
                }
                _ if SINGLE_QUOTES.contains(&next) => self.string(&SINGLE_QUOTES, &mut word),
                _ if DOUBLE_QUOTES.contains(&next) => self.string(&DOUBLE_QUOTES, &mut word),
                _ => {
                    // Whether `a>b` redirects depends on what `a` is.
                    self.is_understood &= !matches!(next, '<' | '>');
                    match word.last_mut() {
                        Some(Piece::Bare(text)) => text.push(next),
                        _ => word.push(Piece::Bare(next.into())),
                    }
                }
            }
        }
        word
    }

    /// Reads the rest of a string, which one of `quotes` ends.
    fn string(&mut self, quotes: &[char], word: &mut Word) {
        let expands = quotes == DOUBLE_QUOTES;
        let is_special = |next| quotes.contains(&next) || (expands && matches!(next, '$' | '`'));
        loop {
            let text = self.take_while(|next| !is_special(next));
            word.push(Piece::Quoted(text.into()));
            match self.next() {
                Some('$') => self.after_dollar(word),
                Some('`') => self.after_backtick(word),
                Some(_) if self.rest.starts_with(quotes) => {
                    word.extend(self.next().map(|quote| Piece::Quoted(quote.into())));
                }
                end => return self.is_understood &= end.is_some(),
            }
        }
    }

    fn after_dollar(&mut self, word: &mut Word) {
        if self.take("(") {
            return word.push(Piece::Group(self.block(Some(')'))));
        }
        let name = if self.take("{") {
            self.take_until("}")
        } else {
            self.take_while(|next| next.is_alphanumeric() || "_:?".contains(next))
        };
        word.push(match name {
            "" => Piece::Quoted("$".into()),
            _ => Piece::Variable(name.into()),
        });
    }

    fn after_backtick(&mut self, word: &mut Word) {
        let escaped = match self.next() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(other) if !"0abefuv".contains(other) => other,
            _ => return self.is_understood = false,
        };
        word.push(Piece::Quoted(escaped.into()));
    }
}

fn is_line_end(character: char) -> bool {
    matches!(character, '\n' | '\r')
}
