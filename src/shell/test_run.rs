//! Whether a script runs tests, and what can tell their result.

use super::arguments::lists;
use super::command::Invocation;
use super::program::{Effect, Runs};
use super::script::{Run, Script};

/// With one of these options, a runner succeeds without running any test.
const RUNS_NOTHING: &str = "--help -h --version --no-run --collect-only --co --list --listTests \
    --list-tests --dry-run -DskipTests";

/// What can tell the result of the tests that a command runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestRun {
    /// The command succeeds only if they pass.
    Status,
    /// Its status is another program's, but its output ends with their summary.
    Output,
    /// Nothing can.
    Hidden,
}

impl Script {
    /// What can tell the result of its tests, or `None` if it runs none. `extra_runners` come from
    /// the settings.
    pub fn test_run(&self, extra_runners: &[String]) -> Option<TestRun> {
        let keeps_the_end = |run: &&Run| run.command.program.row.keeps_the_end;
        // For each run of tests, whether its summary reaches the output.
        let mut shown = Vec::new();
        for pipeline in &self.pipelines {
            let runs: Vec<_> = pipeline.runs().collect();
            for (index, run) in runs.iter().enumerate() {
                shown.push(match test_run_of(run, extra_runners) {
                    None => continue,
                    Some(TestRun::Status) if run.decides_status => return Some(TestRun::Status),
                    Some(own) => {
                        own != TestRun::Hidden && runs[index + 1..].iter().all(keeps_the_end)
                    }
                });
            }
        }
        match shown[..] {
            [] => None,
            [true] if !self.is_cut_short() => Some(TestRun::Output),
            _ => Some(TestRun::Hidden),
        }
    }
}

/// What could tell the result of one command's tests, if it stood alone.
fn test_run_of(run: &Run, extra_runners: &[String]) -> Option<TestRun> {
    let command = &run.command;
    let mut words = command.invocations().flat_map(|part| &part.words);
    if words.any(|word| lists(RUNS_NOTHING, word)) {
        return None;
    }
    let is_runner = |part: &Invocation| {
        part.row.effect == Effect::Tests || extra_runners.iter().any(|runner| part.invokes(runner))
    };
    let found = if command
        .invocations()
        .chain(&command.launched())
        .any(is_runner)
    {
        TestRun::Status
    } else {
        run.inner.as_ref()?.test_run(extra_runners)?
    };
    let is_detached = command
        .invocations()
        .any(|part| part.row.runs == Runs::Detached);
    Some(if is_detached { TestRun::Hidden } else { found })
}

#[cfg(test)]
mod tests {
    use super::{Script, TestRun};

    fn test_run(command: &str, extra_runners: &[String]) -> Option<TestRun> {
        Script::parse(command).test_run(extra_runners)
    }

    fn proves_tests_pass(command: &str, extra_runners: &[String]) -> bool {
        test_run(command, extra_runners) == Some(TestRun::Status)
    }

    #[test]
    fn the_output_counts_only_if_it_ends_with_the_one_summary() {
        for (command, wanted) in [
            ("pytest -q 2>&1 | tail -5", Some(TestRun::Output)),
            (
                "cd api && uv run pytest |& tee log | tail",
                Some(TestRun::Output),
            ),
            ("pytest; echo done", Some(TestRun::Output)),
            ("bash -c 'pytest || true'", Some(TestRun::Output)),
            ("pytest | head -20", Some(TestRun::Hidden)),
            ("cargo test 2>&1 | grep ok", Some(TestRun::Hidden)),
            ("pytest | tail; npm test | tail", Some(TestRun::Hidden)),
            ("echo 3 passed | tail", None),
        ] {
            assert_eq!(test_run(command, &[]), wanted, "{command}");
        }
    }

    #[test]
    fn commands_whose_success_is_a_pass() {
        for command in [
            "pytest",
            "npm test",
            "pnpm run test:unit",
            "bun test --bail",
            "npx vitest run",
            "yarn jest",
            "python3 -m pytest -q 2>&1",
            ".venv/bin/pytest &> out.txt",
            "go test ./...",
            "cd crates/x && RUST_LOG=1 cargo +nightly test && echo ok",
            "mvn -q clean test",
            "./gradlew test",
            "dotnet test;",
            "make build; make test # all of them || true",
            "(cd web && npm test)",
            "bash -lc 'timeout 60 pytest'",
            "yes | pytest",
            "cargo build &&\n  cargo test\n",
            "rm x || true && pytest",
            "pytest -k 'a || b'",
            "just verify all",
            "env CI=1 pytest",
            "env -u DEBUG CI=1 nice -n 5 timeout -k 5 60 pytest",
            "uv run --frozen pytest",
            "uv --directory api run --with pytest-cov -- python3.12 -u -m pytest",
            "npx -y jest",
            "npm --prefix web test",
            "pnpm --filter api run test",
            "make -C lib check",
            "node --test",
            "set -euo pipefail; pytest 2>&1 | tail",
            "set -o pipefail && cd api && pytest | tail",
            "{ cd web; npm test; }",
        ] {
            assert!(
                proves_tests_pass(command, &["just verify".into()]),
                "{command}"
            );
        }
    }

    #[test]
    fn commands_whose_success_proves_nothing() {
        for command in [
            "",
            "echo pytest",
            "pytest || true",
            "true || pytest",
            "true || yes | pytest",
            "pytest | tail -5",
            "pytest |& tee log",
            "set -o pipefail; set +o pipefail; pytest | tail",
            "(set -o pipefail); pytest | tail",
            "uv run --with pytest ruff check",
            "command -v pytest",
            "npm --prefix test install",
            "pytest; echo done",
            "pytest &",
            "setsid pytest",
            "! pytest",
            "pytest --collect-only",
            "cargo test --no-run",
            "cargo build --features test",
            "npm install jest",
            "cat pytest.ini",
            "echo 'x && pytest'",
            "echo $(pytest)",
            "if true; then pytest; fi",
            "sh -c 'pytest || true'",
            "# pytest",
            "cat <<EOF\npytest\nEOF",
            "pytest <<EOF || true\nx\nEOF",
            "echo {\u{10ffff}",
            "pytest é\\",
            "pytest aaaa…",
        ] {
            assert!(!proves_tests_pass(command, &[String::new()]), "{command}");
        }
    }

    #[test]
    fn deep_nesting_proves_nothing_and_does_not_overflow_the_stack() {
        let command = format!("{}pytest{}", "( ".repeat(50_000), " )".repeat(50_000));
        assert!(!proves_tests_pass(&command, &[]));
    }

    #[test]
    fn a_runner_is_found_behind_a_launcher() {
        for command in [
            "coverage run -m pytest",
            "conda run -n x pytest",
            "xvfb-run -a pytest",
            "docker compose exec api pytest",
            "npm -w web test",
            "python manage.py test",
        ] {
            assert_eq!(test_run(command, &[]), Some(TestRun::Status), "{command}");
        }
        assert_eq!(test_run("docker exec api ls", &[]), None);
    }
}
