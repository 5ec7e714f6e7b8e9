//! Telling a command's options from its operands. A list of options is written as one string, with
//! spaces between them.

/// A word without its quotes. Variables and patterns in it stay as they are written.
pub type Word = String;

/// A program's arguments, sorted into options and operands.
pub struct Arguments<'a> {
    pub all: &'a [Word],
    pub options: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// Sorts `all`. `with_values` lists the options whose value is the next word.
    pub fn of(all: &'a [Word], with_values: &str) -> Self {
        let mut options = Vec::new();
        let mut operands = Vec::new();
        let mut rest = all;
        while let Some((word, after)) = rest.split_first() {
            if word == "--" {
                operands.extend(after.iter().map(String::as_str));
                break;
            } else if word.starts_with('-') {
                options.push(word.as_str());
                rest = past_value(word, after, with_values);
            } else {
                operands.push(word.as_str());
                rest = after;
            }
        }
        Self {
            all,
            options,
            operands,
        }
    }

    /// Whether one of `options` is given.
    pub fn has(&self, options: &str) -> bool {
        self.options.iter().any(|word| gives_option(word, options))
    }

    /// The values of `options`, given as `NAME VALUE` or `NAME=VALUE`.
    pub fn values(&self, options: &str) -> Vec<&'a str> {
        let mut values = Vec::new();
        for (index, word) in self.all.iter().enumerate() {
            if options.split(' ').any(|name| ends_with_option(word, name)) {
                values.extend(self.all.get(index + 1).map(String::as_str));
            } else if let Some((name, value)) = word.split_once('=')
                && lists(options, name)
            {
                values.push(value);
            }
        }
        values
    }
}

/// The words that follow `option`, without its value if it takes one.
pub fn past_value<'a>(option: &str, after: &'a [Word], with_values: &str) -> &'a [Word] {
    let Some((next, rest)) = after.split_first() else {
        return after;
    };
    // The number of jobs may be left out: `make -j 6 test`, but `make -j test`.
    let is_count = next.starts_with(|first: char| first.is_ascii_digit() || "$`".contains(first));
    let counts_jobs = is_count && (ends_with_option(option, "-j") || option == "--jobs");
    // In a run of letters, the first that takes a value takes the rest of the run for it.
    let run = if is_run_of_letters(option) {
        option
    } else {
        ""
    };
    let mut letters = run.char_indices().skip(1);
    let first_with_value = letters.find(|(_, letter)| lists(with_values, &format!("-{letter}")));
    let ends_run = first_with_value.is_some_and(|(at, _)| at + 1 == option.len());
    if counts_jobs || lists(with_values, option) || ends_run {
        rest
    } else {
        after
    }
}

/// The words from the first that is neither an option nor an option's value.
pub fn past_options<'a>(mut words: &'a [Word], with_values: &str) -> &'a [Word] {
    while let Some((word, after)) = words.split_first()
        && word.starts_with(['-', '+'])
    {
        words = past_value(word, after, with_values);
    }
    words
}

/// Whether `word` gives one of `options`, perhaps shortened or among other letters. An option that
/// is listed with a `*` stands for all that start so.
pub fn gives_option(word: &str, options: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    let is_short = word.starts_with('-') && !word.starts_with("--");
    options.split_whitespace().any(|option| {
        if let Some(start) = option.strip_suffix('*') {
            word.starts_with(start)
        } else if option.starts_with("--") {
            name.len() > 2 && option.starts_with(name)
        } else {
            word == option || (option.len() == 2 && is_short && word.contains(&option[1..]))
        }
    })
}

/// Whether `word` is the option `name`, or a run of letters such as `-sSLo` with `name` last.
pub fn ends_with_option(word: &str, name: &str) -> bool {
    let letter = name.strip_prefix('-').filter(|letter| letter.len() == 1);
    word == name || (is_run_of_letters(word) && letter.is_some_and(|last| word.ends_with(last)))
}

fn is_run_of_letters(word: &str) -> bool {
    let letters = word.strip_prefix('-');
    letters.is_some_and(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

pub fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.contains(['/', '-']))
}

/// Whether the shell fills in a part of `word`. A `$` at the end of a pattern is no variable.
pub fn holds_variable(word: &str) -> bool {
    let starts_one = |next: char| next.is_alphanumeric() || "_{@*".contains(next);
    let mut after_dollars = word.split('$').skip(1);
    after_dollars.any(|rest| rest.starts_with(starts_one))
}
