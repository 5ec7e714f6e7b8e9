use super::*;
use crate::disk::RealDisk;

const FILES: &[(&str, &str)] = &[
    ("src/a.py", ""),
    ("src/b.py", ""),
    ("build.sh", "set -e\nmake -j2; rm -f $1"),
    ("loop.sh", "sh loop.sh; sh loop.sh"),
    ("a.diff", "--- a/src/a.py\n+++ b/src/a.py\n"),
    (
        "Makefile",
        "app: $(OBJ)\n\tgcc -o $@ $^\nfmt:\n\t@black src\ngen: g.c\ng.c: x\n\t./gen >$@\ntest:\n\t$(CC) t.c\ncheck:\n\t$(RM) old.c\n",
    ),
    (
        "package.json",
        r#"{"scripts": {"fmt": "prettier --write src/*.py", "prefmt": "rm x",
            "t:a": "nyc -r lcov tape t/*.js --token=abc", "t:b": "standard; rm y"}}"#,
    ),
    ("gen.js", "fs.writeFileSync('api.md', text)"),
];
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

/// What is foreseen of a script: its paths, and its flags. Before a path, `~` says that it is
/// formatted, `?` that it is a scope, and `!` that git cleans it.
fn foreseen(script: &str, files: &[(&str, &str)]) -> (String, String) {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    std::fs::create_dir(top.join("src")).unwrap();
    for (name, text) in files {
        std::fs::write(top.join(name), text).unwrap();
    }
    let shell = Shell::new(&RealDisk, &top, &|_| None);
    let found = Script::parse(script).foresee(shell, &|path| std::fs::read_to_string(path).ok());
    let mut paths = found.writes.clone();
    for (sign, patterns) in [
        ('~', &found.formats),
        ('?', &found.scope),
        ('!', &found.cleans),
    ] {
        paths.extend(patterns.iter().map(|pattern| format!("{sign}{pattern}")));
    }
    paths.sort();
    let top = top.display().to_string();
    let flags = [
        (found.is_known, "known"),
        (found.builds, "builds"),
        (found.checks_out, "checkout"),
        (found.writes_git, "git"),
        (found.delegates, "delegates"),
    ];
    let flags: Vec<_> = flags
        .iter()
        .filter(|flag| flag.0)
        .map(|flag| flag.1)
        .collect();
    let paths = paths.join(" ").replace(&format!("{top}/"), "");
    (paths.replace(&top, "."), flags.join(" "))
}

/// Commands, with the paths and the flags that are [`foreseen`].
const COMMANDS: &[(&str, &str, &str)] = &[
    (
        "sed -i s/a/b/ src/*.py && python3 -u -m unittest",
        "src/a.py src/b.py",
        "known builds",
    ),
    (
        "cd src; mv a.py ../c; touch 'd*' >/dev/null",
        "c src/a.py src/d\\*",
        "known",
    ),
    ("mkdir -p src new; cp a.diff src", "new src/a.diff", "known"),
    ("cp -r x/src .", "", ""),
    ("env -C src rm a >b", "b", ""),
    ("uv run --directory src sh -c 'rm a'", "", ""),
    ("find src -name '*.o' | xargs rm", "src/**/*.o", ""),
    ("rm $(ls)", "", ""),
    ("echo >$OUT", "", ""),
    ("find src -name '*.o' -delete", "src/**/*.o", "known"),
    ("find . -name '*.py' -mtime 1 -delete", "", ""),
    (
        "find . -name '*.py' | xargs grep -l x | xargs sed -i s/a/b/",
        "?.",
        "known",
    ),
    ("grep -rl x src | xargs sed -i s/a/b/", "?src", "known"),
    ("sed -i s/a/b/ $(cat list)", "?/", "known"),
    ("rg -l x src | xargs perl -pi -e s/a/b/", "?src", ""),
    ("pip wheel -w wheels .", "wheels", "known builds"),
    (
        "pytest --junitxml=a.diff --cov-report=xml:c -n 4 -q src",
        "a.diff c",
        "known builds",
    ),
    ("esbuild gen.js --outdir=src", "?src", "known builds"),
    ("python -m venv env2", "env2", "known builds"),
    ("run-s 't:*'", "y", "known builds"),
    ("run-p missing", "", ""),
    ("concurrently -n a,b npm:t:a 'rm z'", "z", "known builds"),
    ("nodemon -e js --exec 'node gen.js'", "api.md", "known"),
    ("tsx watch gen.js", "api.md", "known"),
    ("node --watch gen.js", "api.md", "known"),
    ("watchexec -e py -- black src", "~src", "known"),
    ("watchexec ./unknown", "", ""),
    ("git status && pytest", "", "known builds"),
    (
        "git switch -q other && make -B -j 6",
        "app",
        "known builds checkout git",
    ),
    (
        "git checkout -- . src/a.py",
        "src/a.py",
        "known checkout git",
    ),
    (
        "git add . && git commit -m x; git reset HEAD~",
        "",
        "known git",
    ),
    (
        "git rm -r --cached .; git mv src/a.py c",
        "c src/a.py",
        "known git",
    ),
    ("git stash pop", "", "checkout git"),
    ("git clean -fdx", "!.", "checkout git"),
    ("git clean -n; git clean -fd src", "!src", "checkout git"),
    ("git apply a.diff", "src/a.py", "git"),
    ("patch -p1 <a.diff", "src/a.py", ""),
    (
        "gh run watch; sleep 1; curl -s https://example.com",
        "",
        "known",
    ),
    ("gh pr checkout 1", "", "known checkout git"),
    ("rm -rf .git", ".git", "known git"),
    ("curl localhost:3000/x", "", "delegates"),
    ("gradle test", "", "known builds delegates"),
    ("docker compose up", "", "delegates"),
    (
        "npm install --offline x.tgz",
        "package.json x.tgz",
        "known builds",
    ),
    ("npm ci; pip install x", "", "known builds"),
    ("npm run fmt", "x ~src/a.py ~src/b.py", "known"),
    ("npm i -w web x", "package.json web", "builds"),
    ("npm pack", "", "known builds"),
    ("npm run other", "", ""),
    ("cargo fmt; black --check src", "~.", "known"),
    ("ruff check --fix src", "~src", ""),
    ("make fmt", "~src", "known"),
    ("make gen", "g.c", ""),
    (
        "python -m http.server 80 --bind 127.0.0.1",
        "",
        "known builds",
    ),
    ("make test", "", "known builds"),
    ("make check", "old.c", "known builds"),
    ("sh build.sh x", "app x", "known builds"),
    ("sh loop.sh", "", ""),
    ("python3 -B test_x.py", "", "known builds"),
    ("tar xf a.tar", "", ""),
    ("python3 - <<E\nopen('n.py', 'w')\nE", "n.py", ""),
    (
        "cat >s.py <<E\nopen('n.py', 'w')\nE\npython s.py",
        "n.py s.py",
        "",
    ),
    ("node -e \"fs.writeFileSync('n.js', '')\"", "n.js", ""),
];

#[test]
fn what_commands_will_change() {
    let mut wrong = Vec::new();
    for &(script, paths, flags) in COMMANDS {
        let found = foreseen(script, FILES);
        if found != (paths.into(), flags.into()) {
            wrong.push((script, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_scripts_in_other_languages_write() {
    for (text, wanted) in [
        ("print(open('src/a.py').read())", ""),
        (
            "t = open('src/a.py').read(); open('o.py', 'w').write(t)",
            "o.py",
        ),
        (
            "p = 'src/a.py'\nt = open(p).read()\nopen('o.py', 'w').write(t)",
            "o.py",
        ),
        ("name = 'src/m_%04d.py' % 2; open(name, 'w')", "src/m_*.py"),
        (
            "fs.writeFileSync(`src/a${n}.js`, fs.readFileSync('src/b.py'))",
            "src/a*.js",
        ),
        (
            "for f in glob.glob('src/*.py'):\n  os.remove(f)",
            "?src/*.py",
        ),
        ("open('src/' + x + '.py', 'w'); os.makedirs('./src')", ""),
        ("open('src/a.py').read().replace('a', 'x')", ""),
        (
            "Path('o.py').write_text(Path('src/a.py').read_text())",
            "o.py",
        ),
        (
            "work(1); os.remove(sorted(glob.glob('src/c*'))[3])",
            "src/c*",
        ),
        (
            "for n in range(4): open('src/p%d.py' % n, 'w').write('x=2')",
            "src/p*.py",
        ),
        (
            "db = sqlite3.connect('local.db', isolation_level=None)",
            "local.db",
        ),
        ("shutil.copy('src/a.py', 'c.py')", "c.py"),
        ("open(os.path.join('src', 'n.py'), 'w')", "src/n.py"),
        ("(Path('src') / 'n.py').write_text('a.b')", "src/n.py"),
        (
            "def edit(p): open(p, 'w')\nedit('src/a.py')\nlogin('pass.word')",
            "src/a.py",
        ),
        ("db.connect('x7Kq/9Zt+Lm', 'eyJh.eyJz.SflK')", ""),
    ] {
        let files = [("src/a.py", ""), ("src/b.py", ""), ("s.py", text)];
        assert_eq!(foreseen("python s.py", &files).0, wanted, "{text}");
    }
}

#[test]
fn a_text_that_is_cut_anywhere_is_still_read() {
    let text =
        "é: $(é\n\t$@ ${é; open(`é${`, 'w'); remove('é%é{', \"é/é.é\") \u{1b}[é\n--- é\n+++ é";
    for (end, _) in text.char_indices() {
        let files = ["s.py", "Makefile", "package.json"].map(|name| (name, &text[..end]));
        let (_, flags) = foreseen("python s.py; make; npm test; patch <s.py; sh s.py", &files);
        assert_eq!(flags, "builds", "{end}");
    }
}

#[test]
fn a_build_is_known_behind_any_wrapper() {
    for (commands, wanted) in [(BUILDS, true), (OTHERS, false)] {
        for wrapper in ["", "env -u X A=1", "sudo -u me nice -n 5", "env -C d"] {
            for command in commands {
                let line = format!("{wrapper} {command}");
                let (_, flags) = foreseen(&line, &[]);
                assert_eq!(flags.starts_with("known builds"), wanted, "{line}");
            }
        }
    }
}
