//! The explicit rules of a makefile.

use std::collections::HashMap;

/// No more targets are followed.
const MAX_TARGETS: usize = 200;
const MAX_TARGETS_IN_RULE: usize = 8;
const MAX_TARGET_LENGTH: usize = 200;

/// Each target that the goals lead to, with the lines of its recipe. Without goals, the first
/// target is the goal. Empty if a goal has no explicit rule.
pub fn rules_for(makefile: &str, goals: &[&str]) -> Vec<(String, Vec<String>)> {
    let text = makefile.replace("\\\n", " ");
    // The prerequisites and the recipe of each target.
    let mut rules: HashMap<&str, (Vec<&str>, Vec<&str>)> = HashMap::new();
    let mut current = Vec::new();
    let mut pending = goals.to_vec();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('\t') {
            for target in &current {
                let recipe = &mut rules.entry(*target).or_default().1;
                recipe.push(line.trim_start_matches(['\t', ' ', '@', '-', '+']));
            }
        } else if let Some((targets, needs)) = line.split_once(':')
            && !line.contains('=')
        {
            current = targets
                .split_whitespace()
                .take(MAX_TARGETS_IN_RULE)
                .collect();
            current.retain(|target| target.len() <= MAX_TARGET_LENGTH);
            for target in &current {
                rules.entry(target).or_default().0.push(needs);
                if pending.is_empty() && !target.starts_with('.') && !target.contains('%') {
                    pending.push(target);
                }
            }
        }
    }
    let mut reached = Vec::new();
    if pending.iter().all(|goal| rules.contains_key(goal)) {
        while let Some(target) = pending.pop().filter(|_| reached.len() < MAX_TARGETS) {
            if let Some((needs, recipe)) = rules.remove(target) {
                // What a variable among the prerequisites leads to is unknown, as if it were run.
                let unknown = needs.iter().filter(|needs| needs.contains('$')).take(1);
                reached.extend(unknown.map(|_| (String::new(), vec!["$(UNKNOWN)".into()])));
                pending.extend(needs.into_iter().flat_map(str::split_whitespace));
                reached.push((target.into(), recipe.into_iter().map(Into::into).collect()));
            }
        }
    }
    reached
}
