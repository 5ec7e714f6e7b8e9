//! The conditions in the table of programs that no list of options can state.

use super::arguments::{Arguments, Word, holds_variable, is_assignment, lists};

/// Whether `make` is left to build its default goal.
pub fn has_no_goal(arguments: &Arguments) -> bool {
    arguments.operands.iter().all(|word| is_assignment(word))
}

/// Whether `uniq` is given no file. Its second one would be its output.
pub fn has_no_operand(arguments: &Arguments) -> bool {
    let is_option = |word: &Word| word.len() > 1 && word.starts_with('-') && !holds_variable(word);
    arguments.all.iter().all(is_option)
}

/// Whether `tsc` writes no JavaScript.
pub fn only_checks_types(arguments: &Arguments) -> bool {
    arguments.options.contains(&"--noEmit")
}

/// Whether `sed` only prints some lines, or substitutes once.
pub fn sed_reads(arguments: &Arguments) -> bool {
    let words = arguments.all.iter();
    let (options, others): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
    let Some(script) = others.first() else {
        return false;
    };
    let is_made_of =
        |text: &str, allowed: &str| text.chars().all(|character| allowed.contains(character));
    let is_harmless = match script.split('/').collect::<Vec<_>>()[..] {
        [lines] => is_made_of(lines, "0123456789,;$ pdq"),
        ["", _, command] => is_made_of(command, "pdq"),
        ["", _, ",", _, command] => is_made_of(command, "pd"),
        ["s", _, _, flags] => is_made_of(flags, "gip"),
        _ => false,
    };
    let hides_delimiter = script.contains("\\/");
    is_harmless
        && !hides_delimiter
        && options.iter().all(|option| lists("-n -E -r", option))
        && !others.iter().any(|word| holds_variable(word))
}

/// Whether `awk` only prints, and the shell fills nothing into its script.
pub fn awk_reads(arguments: &Arguments) -> bool {
    let is_field =
        |name: &str| name.starts_with(|next: char| next.is_ascii_digit()) || name.starts_with("NF");
    arguments.all.iter().all(|word| {
        let is_other_option = word.starts_with('-') && !word.starts_with("-F");
        let may_write = word.contains(['>', '|', '@']) || word.contains("system");
        let is_filled_in = word.starts_with('$') || !word.split('$').skip(1).all(is_field);
        !is_other_option && !may_write && !is_filled_in
    })
}
