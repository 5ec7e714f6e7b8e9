//! What a script does to the workspace as a whole: whether it only reads, only builds, or uses git.

use super::arguments::Word;
use super::command::Command;
use super::program::Effect;
use super::script::{Run, Script, Step};

impl Script {
    /// Whether it writes no file. Whatever is not understood may write.
    pub fn only_reads(&self) -> bool {
        let reads = |run| effect_of(run) == Effect::Reads;
        self.is_plain && self.runs().next().is_some() && self.runs().all(reads)
    }

    /// Whether all its work is to test, build or check. Such commands seldom change sources.
    pub fn only_tests_or_builds(&self) -> bool {
        let mut work = self.effects();
        work.retain(|effect| !matches!(effect, Effect::Reads | Effect::Prepares));
        !self.is_cut_short() && !work.is_empty() && !work.contains(&Effect::Writes)
    }

    /// Whether it may run git or touch its data. The name counts anywhere in the text, since an
    /// argument or a here-document may be a script in another language.
    pub fn runs_git(&self) -> bool {
        let is_in_word = |character: char| character.is_alphanumeric() || character == '.';
        let mut words = self.text.split(|character| !is_in_word(character));
        words.any(|word| matches!(word, "git" | "git.exe" | ".git" | "gh"))
    }

    /// The effect of each command, those of inner shells included.
    fn effects(&self) -> Vec<Effect> {
        let effects = self.steps().flat_map(|step| match step {
            Step::Run(run) => match &run.inner {
                Some(inner) => inner.effects(),
                None => vec![effect_of(run)],
            },
            // What a loop does with its words is not followed.
            Step::Each(..) => vec![Effect::Writes],
            _ => Vec::new(),
        });
        effects.collect()
    }
}

fn effect_of(run: &Run) -> Effect {
    if run.command.script().is_some() && !run.inner.as_ref().is_some_and(Script::only_reads) {
        return Effect::Writes;
    }
    run.command.effect()
}

/// Whether the process with these arguments tests or builds. The script of a shell is not read,
/// since its commands show as processes of their own.
pub fn is_test_or_build(arguments: &[Word]) -> bool {
    let effect = Command::new(arguments).effect();
    matches!(effect, Effect::Tests | Effect::Builds)
}

#[cfg(test)]
mod tests {
    use super::{Script, is_test_or_build};

    const BUILDS: &[&str] = &[
        "make",
        "make -j4",
        "make -j 6",
        "make -kj 32 -C lib CC=clang",
        "make --jobs 6 clean all",
        "make -j test",
        "make -j 6 test",
        "mvn -ntp -pl api -Pdevelop package",
        "pnpm -w test",
        "python3 -u -m pytest",
        "python3.12 -W ignore -um unittest",
        "python -u manage.py test",
        "/usr/bin/python3 .venv/bin/pytest",
        "node node_modules/.bin/jest",
        "uv run --frozen pytest",
        "uv --directory api run --with x mypy .",
        "npx -y tsc -p . --noEmit",
        "conda run -n x pytest",
        "coverage run -m pytest",
    ];
    const OTHERS: &[&str] = &[
        "ls",
        "jest -u",
        "npm test -- -u",
        "gradle --write-locks build",
        "uv run --frozen ruff check --fix",
        "uv run --with pytest ruff format",
        "python -u rewrite.py -m pytest",
        "node node_modules/.bin/eslint --fix .",
        "make format",
        "make clean",
        "make -j 6 install",
        "make -C test format",
        "tsc",
    ];

    #[test]
    fn a_build_is_known_behind_any_wrapper_as_text_and_as_a_process() {
        for (commands, wanted) in [(BUILDS, true), (OTHERS, false)] {
            for wrapper in ["", "env -u X A=1", "sudo -u me nice -n 5", "env -C d"] {
                for command in commands {
                    let line = format!("{wrapper} {command}");
                    let builds = Script::parse(&line).only_tests_or_builds();
                    assert_eq!(builds, wanted, "{line}");
                    let arguments = shlex::split(&line).unwrap();
                    assert_eq!(is_test_or_build(&arguments), wanted, "{line}");
                }
            }
        }
        assert!(!is_test_or_build(&[]));
    }

    #[test]
    fn a_script_builds_if_all_its_work_does() {
        for (script, wanted) in [
            ("cargo build --release 2>&1 | tail", true),
            ("cd a && npx tsc --noEmit; pytest", true),
            ("mkdir -p build && make -j $(nproc)", true),
            ("source .venv/bin/activate && pytest", true),
            ("bash -euo pipefail -c 'set -x; make'", true),
            ("cargo fmt && cargo test", false),
            ("sh -c 'cargo fmt'; cargo test", false),
            ("make; echo aaaa…", false),
        ] {
            let builds = Script::parse(script).only_tests_or_builds();
            assert_eq!(builds, wanted, "{script}");
        }
    }

    #[test]
    fn a_script_beyond_the_limits_may_write() {
        let in_shells = |count| {
            let wrap = |inner: String, _| shlex::try_join(["sh", "-c", &inner]).unwrap();
            (0..count).fold("ls".to_owned(), wrap)
        };
        assert!(Script::parse(&in_shells(3)).only_reads());
        for script in [
            in_shells(4),
            format!("ls {}", "a".repeat(70_000)),
            format!("ls; {}ls{}", "( ".repeat(10_000), " )".repeat(10_000)),
            format!("{}ls", "nice ".repeat(10_000)),
            format!("{}ls", "xargs ".repeat(10_000)),
        ] {
            assert!(!Script::parse(&script).only_reads(), "{script:.40}");
        }
    }
}
