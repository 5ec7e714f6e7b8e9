//! Tables of PowerShell commands. The ignored test runs them in `pwsh`, to check the tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::disk::RealDisk;
use crate::shell::{Dialect, Script, Shell, TestRun};

const FILES: [&str; 6] = ["a", "b c", "d/x.o", "d/Y.O", "d/e/z.o", "d/[k]"];

const READING: &[&str] = &[
    "Get-ChildItem -Recurse | Select-String x",
    "GCI d\\*.o 2>&1 >$null; cat 'b c' -TotalCount 3 # rm a",
    "ls | ? { $_.Length -gt 0 -and $_.Name -like '*.o' } | % { $_.FullName } | select -First 3",
    "(Get-Content a | Measure-Object -Line).Lines",
    "$f = 'a'; if (Test-Path $f) { gc $f } else { Write-Host \"no $f\" }",
    "foreach ($f in gci d) { echo \"$($f.Name): it's `\"x`\"\" }",
    "cd d\r\ngit.exe log --format=%h -- a |\r\n  Out-String",
    "Remove-Item a -WhatIf",
    "ls | sort Length -Descending",
    "<# rm a #> echo 'a;rm a' `\n b",
];

/// Each changes a file in a way that is not foreseen.
const UNKNOWN: &[&str] = &[
    "(Get-Item a).Delete()",
    "gi a | % Delete",
    "gi a | % { $_.Delete() }",
    "[IO.File]::Delete(\"$PWD/a\")",
    "$w = [IO.StreamWriter]\"$PWD/a\"",
    "Invoke-Expression 'rm a'",
    "function ls { ri a }; ls",
    "$c = 'ri'; & $c a",
    "$p = @{Path = 'a'}; Remove-Item @p",
    "echo @\"\n$(ri a)\n\"@",
    "Set-Alias findstr ri; findstr a",
    "echo @{ id = Remove-Item a }",
    "`del a",
];

/// Each with its targets.
const WRITING: &[(&str, &str)] = &[
    ("Remove-Item a, 'b c' -Force -EA SilentlyContinue", "a, b c"),
    ("REMOVE-ITEM -r -Path:.\\d\\e -Confirm:$false", "d/e"),
    ("del b` c; ri “d\\*.o”", "b c, d/x.o, d/Y.O"),
    ("ri a -WhatIf: $false", "a"),
    ("'a' | ri -WhatIf: $false", "a"),
    ("sort -o a 'b c'", "a"),
    ("ri -LiteralPath 'd/[k]'", "d/[k]"),
    ("echo 1 >>a; 'x'>n; gc a 2> d\\log", "a, n, d/log"),
    (
        "Set-Content -Value b a; 1 | Out-File -Enc utf8 -FilePath n",
        "a, n",
    ),
    ("Add-Content a @'\n1; rm d\n'@", "a"),
    ("Copy-Item -Destination d a; move 'b c' n", "d/a, b c, n"),
    ("Rename-Item d\\x.o -NewName w.o", "d/x.o, d/w.o"),
    ("New-Item -Path d -Name x.o -Force", "d/x.o"),
    ("ni -Type Directory n; cd n; ri ..\\a", "a"),
    ("$D = 'd'; ri $d\\x.o, \"$d/e/z.o\"", "d/x.o, d/e/z.o"),
    ("$p = Join-Path $PWD a; if (Test-Path $p) { ri $p }", "a"),
    ("foreach ($f in @('a', 'b c')) { clc $f }", "a, b c"),
    ("echo \"$(ri a)\" && ri ~\\d\\x.o", "a, d/x.o"),
    ("gci d -Recurse -Filter *.o | Remove-Item", "d"),
    ("gci d\\e | % { ri $_.FullName }", "d/e"),
    ("Remove-Item d\\* -Recurse -Include *.o", "d"),
    ("'a', 'b c' | ri", "a, b c"),
    ("pwsh -NoProfile -Command 'ri d\\x.o'", "d/x.o"),
];

fn script(text: &str) -> Script {
    Script::parse_as(text, Dialect::PowerShell)
}

fn workspace() -> (tempfile::TempDir, PathBuf) {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap().join("root");
    std::fs::create_dir_all(root.join("d/e")).unwrap();
    for name in FILES {
        std::fs::write(root.join(name), name).unwrap();
    }
    (scratch, root)
}

#[test]
fn only_what_is_understood_only_reads() {
    for text in READING {
        assert!(
            script(text).only_reads(),
            "{text}: {}",
            super::to_bash(text)
        );
    }
    let too_deep = format!("{}ls{}", "(".repeat(10_000), ")".repeat(10_000));
    let unreadable = ["echo 'a", "echo a>b", "ls &", "ls )", "$a.b = 1", &too_deep];
    let writing = WRITING.iter().map(|(text, _)| text);
    for text in writing.chain(UNKNOWN).chain(&unreadable) {
        assert!(!script(text).only_reads(), "{text:.80}");
    }
}

#[test]
fn what_cmdlets_overwrite_or_delete() {
    let (_scratch, root) = workspace();
    let environment = |name: &str| (name == "HOME").then(|| root.display().to_string());
    let shell = Shell::new(&RealDisk, &root, &environment);
    for (text, wanted) in WRITING {
        let targets = script(text).targets(shell.clone());
        let found: BTreeSet<_> = targets.into_iter().map(|target| target.path).collect();
        let wanted = wanted.split(", ").map(|name| root.join(name)).collect();
        assert_eq!(found, wanted, "{text}: {}", super::to_bash(text));
    }
    let is_known = |text| script(text).foresee(shell.clone(), &|_| None).is_known;
    assert!(is_known("ri a; npm.cmd install; 1 >n"));
    for text in UNKNOWN {
        assert!(!is_known(text), "{text}");
    }
}

#[test]
fn what_tells_the_result_of_tests() {
    for (text, wanted) in [
        ("cd d; pytest -q 2>&1", TestRun::Status),
        ("pytest | Select-Object -Last 5", TestRun::Output),
        ("pytest | Select-Object -First 5", TestRun::Hidden),
        ("try { pytest } catch { }", TestRun::Hidden),
    ] {
        assert_eq!(script(text).test_run(&[]), Some(wanted), "{text}");
    }
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        match std::fs::read(&path) {
            Ok(bytes) => found.extend([(path, bytes)]),
            Err(_) => found.extend(contents(&path)),
        }
    }
    found
}

#[test]
#[ignore = "it needs pwsh"]
fn the_real_powershell_agrees() {
    let reading = READING.iter().map(|text| (*text, None));
    let unknown = UNKNOWN.iter().map(|text| (*text, Some("a")));
    let writing = WRITING
        .iter()
        .map(|(text, targets)| (*text, Some(*targets)));
    for (text, targets) in reading.chain(unknown).chain(writing) {
        let (scratch, root) = workspace();
        let before = contents(&root);
        let mut pwsh = std::process::Command::new("pwsh");
        pwsh.args(["-NoProfile", "-NonInteractive", "-Command", text]);
        pwsh.current_dir(&root).env("HOME", &root);
        for name in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            pwsh.env(name, scratch.path());
        }
        pwsh.env("POWERSHELL_TELEMETRY_OPTOUT", "1");
        let output = pwsh.output().unwrap();
        let after = contents(&root);
        let mut changed: Vec<_> = before.keys().chain(after.keys()).collect();
        changed.retain(|path| before.get(*path) != after.get(*path));
        let targets = targets.into_iter().flat_map(|targets| targets.split(", "));
        for target in targets {
            let count = changed.len();
            changed.retain(|path| !path.starts_with(root.join(target)));
            assert!(changed.len() < count, "{text} keeps {target}: {output:?}");
        }
        assert!(changed.is_empty(), "{text} changes {changed:?}");
    }
}
