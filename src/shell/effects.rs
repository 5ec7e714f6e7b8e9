//! Whether a script only reads.

use super::program::Effect;
use super::script::{Run, Script};

impl Script {
    /// Whether it writes no file. Whatever is not understood may write.
    pub fn only_reads(&self) -> bool {
        let reads = |run| effect_of(run) == Effect::Reads;
        self.is_plain && self.runs().next().is_some() && self.runs().all(reads)
    }
}

fn effect_of(run: &Run) -> Effect {
    if run.command.script().is_some() && !run.inner.as_ref().is_some_and(Script::only_reads) {
        return Effect::Writes;
    }
    run.command.effect()
}

#[cfg(test)]
mod tests {
    use super::Script;

    #[test]
    fn a_time_limit_adds_no_write() {
        assert!(Script::parse("timeout 5 cat a; nice -n 5 timeout -k 1 5 cat a").only_reads());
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
