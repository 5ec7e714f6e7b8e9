//! The table of well-known programs.

use super::conditions::{awk_reads, has_no_goal, has_no_operand, only_checks_types, sed_reads};
use super::program::Changes::{
    self, ChecksOut, Commands, Creates, Fixes, Formats, Installs, Merges, OtherScript, Outputs,
    PackageScript, PackageScripts, Patches, Recipes, ShellScript, Watches,
};
use super::program::Condition::{Check, Only, Without};
use super::program::Effect::{Builds, Prepares, Reads, Tests};
use super::program::{Access, Program, Runs, Targets, row};

const WRAPS: Runs = Runs::Command(0);
const POWERSHELL: &str = "powershell powershell.exe pwsh pwsh.exe";

/// A command gets the first row whose subcommand it has, and else the program's own row.
#[rustfmt::skip]
pub static PROGRAMS: &[Program] = &[
    // Wrappers. One that `Reads` adds no write to those of its command.
    row("command").sub("-v, -V").does(Reads).files(Access::None),
    row("command").runs(WRAPS).does(Reads),
    row("nice").runs(WRAPS).does(Reads).values("-n --adjustment"),
    row("time").runs(WRAPS).does(Reads).when(Without("-o --output"))
        .values("-f -o --format --output"),
    row("timeout gtimeout").runs(Runs::Command(1)).does(Reads)
        .values("-k -s --kill-after --signal"),
    row("env").runs(WRAPS).when(Without("-S --split-string")).moves("-C --chdir")
        .values("-u -C -P --unset --chdir"),
    row("sudo doas").runs(WRAPS).moves("-D -i -R --chdir --login --chroot")
        .values("-u -g -p -C -D -R -T -U --user --group --prompt --chdir --chroot").delegates(true),
    row("builtin busybox chronic cross-env nohup unbuffer").runs(WRAPS),
    row("exec").runs(WRAPS).values("-a"),
    row("setsid").runs(Runs::Detached),
    row("caffeinate").runs(WRAPS).values("-t -w"),
    row("ionice").runs(WRAPS).values("-c -n --class --classdata"),
    row("stdbuf").runs(WRAPS).values("-i -o -e --input --output --error"),
    row("chrt taskset").runs(Runs::Command(1)),
    // It makes the lock file that it is given, so it is never a plain wrapper.
    row("flock").runs(Runs::Command(1)).when(Only(""))
        .values("-w -E --timeout --wait --conflict-exit-code"),
    row("xvfb-run").runs(WRAPS).when(Without("-e --error-file"))
        .values("-e -f -n -p -s -w --error-file --auth-file --server-num --server-args --wait"),
    row("xargs").runs(Runs::ForEachInput).does(Reads).when(Only("-0 -r -n1"))
        .values("-I -n -P -L -d").targets(Targets::Xargs),
    row("sh bash").sub("-c").runs(Runs::Script).does(Reads).when(Without("")),
    row("zsh dash").sub("-c").runs(Runs::Script),
    row(POWERSHELL).sub("-c, -Command, -command").runs(Runs::Script),
    row(POWERSHELL).values("-ExecutionPolicy"),
    row("sh bash zsh dash").values("-o -O").changes(ShellScript),
    row("docker").sub("exec, run, compose exec, compose run").runs(Runs::Somewhere).delegates(true),
    row("docker-compose").sub("exec, run").runs(Runs::Somewhere).delegates(true),
    row("at code dmypy docker docker-compose emacsclient kubectl launchctl mysql nx podman psql \
         redis-cli screen service ssh su systemctl systemd-run tmux vagrant watchman bazel sbt \
         buck2 mvnd turbo").delegates(true),

    // Programs that read.
    row("cargo gcc git go java make node npm pip python ruby rustc").sub("--version")
        .does(Reads).when(Only("")),
    row(": [ du echo false ls printf pwd readlink realpath sleep stat test true type which")
        .does(Reads).files(Access::None),
    row("basename cksum cmp column comm cut date df diff dirname egrep expr fgrep fold grep head \
         hexdump id jq md5sum nl nproc od paste pgrep printenv ps rev seq sha1sum sha256sum \
         strings tac tr uname wc whoami zcat").does(Reads).files(Access::Reads),
    row("cat tail").does(Reads).files(Access::Reads).keeps_the_end(true),
    row("base64 less").files(Access::Reads).changes(Changes::Targets),
    row("file").does(Reads).when(Without("-C --compile")).files(Access::None),
    row("tree").does(Reads).when(Without("-o -R")).files(Access::None),
    row("rg").does(Reads).when(Without("--pre --hostname-bin")).files(Access::Reads),
    row("fd").does(Reads).when(Without("-x -X --exec --exec-batch")),
    row("find").does(Reads).targets(Targets::Find)
        .when(Without("-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf"))
        .changes(Changes::Targets),
    row("sort").does(Reads).files(Access::Edits).targets(Targets::ValuesOf("-o --output"))
        .when(Without("-o -T --output --compress-program --temporary-directory"))
        .changes(Changes::Targets),
    row("sed").does(Reads).when(Check(sed_reads)).files(Access::Edits)
        .targets(Targets::OperandsWith("-i --in-place")).changes(Changes::Targets),
    row("awk").does(Reads).when(Check(awk_reads)).files(Access::Edits),
    row("uniq").does(Reads).when(Check(has_no_operand)).files(Access::Edits),

    // The shell's own state.
    row("cd").does(Reads).files(Access::None).targets(Targets::EntersFolder),
    row("pushd").does(Prepares).files(Access::None).targets(Targets::EntersFolder)
        .changes(Changes::Targets),
    row("popd").does(Prepares).targets(Targets::LeavesFolder).changes(Changes::Targets),
    row(". source").does(Prepares).files(Access::None).changes(ShellScript),
    row("set").does(Prepares).changes(Changes::Targets),
    row("break continue exit kill read return shift umask wait yes").changes(Changes::Targets),

    // Programs that write.
    row("mkdir").does(Prepares).files(Access::Alters).targets(Targets::MakesFolders)
        .changes(Creates),
    row("rm").does(Prepares).files(Access::Alters).targets(Targets::Operands)
        .changes(Changes::Targets),
    row("tee").does(Prepares).files(Access::Edits).targets(Targets::Operands).keeps_the_end(true)
        .changes(Changes::Targets),
    row("rmdir shred unlink").files(Access::Alters).targets(Targets::Operands)
        .changes(Changes::Targets),
    row("truncate").files(Access::Alters).targets(Targets::Operands)
        .values("-s -r --size --reference").changes(Changes::Targets),
    row("chgrp chmod chown setfacl touch").files(Access::Alters).changes(Creates),
    row("rimraf trash").targets(Targets::Operands).changes(Changes::Targets),
    row("cp").files(Access::Copies).targets(Targets::Copy).values("-t --target-directory")
        .changes(Changes::Targets),
    row("mv").files(Access::Copies).targets(Targets::Move).values("-t --target-directory")
        .changes(Changes::Targets),
    row("ln").files(Access::Edits).targets(Targets::Copy).values("-t --target-directory")
        .changes(Changes::Targets),
    row("install").files(Access::Copies).targets(Targets::Copy)
        .values("-t --target-directory -m -o -g").changes(Changes::Targets),
    row("rsync").files(Access::Copies).targets(Targets::Rsync)
        .values("-e -f --rsh --exclude --include --filter --exclude-from --include-from --chmod \
                 --files-from --log-file --chown --backup-dir --link-dest --max-size --bwlimit"),
    row("dd").files(Access::Edits).targets(Targets::ValuesOf("of")).changes(Changes::Targets),
    row("bzip2 gzip xz").files(Access::Copies).targets(Targets::OperandsWithout("-c -k --keep")),
    row("gunzip").targets(Targets::OperandsWithout("-c -k --keep")),
    row("zstd").files(Access::Copies),
    row("7z tar zip").files(Access::Archives),
    row("perl").targets(Targets::OperandsWith("-i --in-place")).changes(OtherScript),
    row("curl").targets(Targets::ValuesOf("-o --output")).changes(Changes::Targets),
    row("wget").targets(Targets::ValuesOf("-O --output-document")),
    row("sqlite3").targets(Targets::Sqlite).values("-cmd -init -separator -newline -nullvalue")
        .changes(Changes::Targets),
    row("patch").changes(Patches).values("-p -i -d --input --directory"),
    row("Rscript deno lua php ruby ts-node tsx").changes(OtherScript),

    // Git.
    row("git").does(Reads).when(Without("-O --output --open-files-in-pager --ext-diff"))
        .sub("blame, cat-file, check-ignore, describe, diff, grep, log, ls-files, ls-tree, \
              merge-base, rev-list, rev-parse, shortlog, show, show-ref, status"),
    row("git").sub("branch").does(Reads).when(Only("-a -r -v -vv --all --list --show-current"))
        .changes(Changes::Targets),
    row("git").sub("remote").does(Reads).when(Only("-v")).changes(Changes::Targets),
    row("git").sub("tag").does(Reads).when(Only("-l --list")).changes(Changes::Targets),
    row("git").sub("stash list").does(Reads).when(Only("")),
    row("git").sub("worktree list").does(Reads).when(Only("--porcelain")),
    row("git").sub("clean").targets(Targets::GitClean).changes(Merges),
    row("git").sub("stash").targets(Targets::GitStash).changes(Merges),
    row("git").sub("worktree remove").targets(Targets::GitWorktree),
    row("git").sub("rm, submodule deinit").targets(Targets::GitPaths).changes(Changes::Targets),
    row("git").sub("mv").targets(Targets::Move).changes(Changes::Targets),
    row("git").sub("apply").changes(Patches),
    row("git").sub("add, commit, config, fetch, init, ls-remote, push, reflog")
        .changes(Changes::Targets),
    row("git").sub("am, checkout, cherry-pick, merge, pull, rebase, reset, restore, revert, switch")
        .changes(ChecksOut),
    row("git").values("-C -c -e --exclude"),
    row("gh").sub("co, pr checkout, pr merge, repo sync").changes(ChecksOut).writes_git(true),
    row("gh").sub("pr create").changes(Changes::Targets).writes_git(true),
    row("gh").sub("issue develop, repo clone, repo create, repo fork").writes_git(true),
    row("gh").sub("release download, run download"),
    row("gh").sub("api, auth, issue, pr, release, repo, run, search, status, workflow")
        .changes(Changes::Targets),
    row("gh").values("-R --repo"),

    // JavaScript.
    row("npm pnpm yarn bun").sub("test, t, run test").does(Tests).changes(PackageScript),
    row("npm pnpm yarn bun").sub("run build").does(Builds).changes(PackageScript),
    row("pnpm yarn").sub("jest, mocha, vitest").does(Tests),
    row("pnpm yarn vite next").sub("build").does(Builds).changes(PackageScript),
    row("npm pnpm yarn").sub("exec, dlx").runs(WRAPS)
        .moves("-C -F -r -w --cwd --dir --filter --recursive --workspaces"),
    row("npx bunx").runs(WRAPS).when(Without("-c --call")).moves("-w --workspaces")
        .values("-p -w --package --prefix --workspace"),
    row("npm pnpm yarn bun").sub("add, ci, i, install, remove, rm, uninstall, update, upgrade")
        .changes(Installs("package.json")),
    row("npm pnpm yarn").sub("version").changes(Installs("package.json")).writes_git(true),
    row("npm pnpm yarn").sub("pack").changes(Outputs),
    row("npm pnpm yarn").sub("info, list, ls, outdated, view, why").changes(Changes::Targets),
    row("npm").values("-C -p -w --package --prefix --workspace").changes(PackageScript),
    row("pnpm yarn bun").values("-C -F -p --cwd --dir --filter --package --prefix")
        .changes(PackageScript),
    row("npm-run-all npm-run-all2 run-p run-s").values("--max-parallel").changes(PackageScripts),
    row("concurrently").changes(Commands)
        .values("-c -m -n -p -s --max-processes --names --prefix --prefix-colors --success"),
    row("c8 nyc").sub("check-coverage, report").changes(Outputs),
    row("c8 nyc").runs(WRAPS)
        .values("-e -i -n -o -r -x --exclude --extension --include --report-dir --reporter \
                 --reports-dir --require --branches --functions --lines --statements"),
    row("node tsx").sub("--test").does(Tests),
    row("node").sub("--watch").changes(Watches("")),
    row("node").runs(Runs::File).values("-r --require --import").changes(OtherScript),
    row("ava jasmine jest mocha qunit tap tape uvu vitest").does(Tests),
    row("cypress").sub("run").does(Tests),
    row("karma").sub("run, start").does(Tests),
    row("deno playwright").sub("test").does(Tests),
    row("eslint jshint semistandard standard ts-standard xo").does(Builds).changes(Fixes("--fix")),
    row("tsc").does(Builds).when(Check(only_checks_types)),
    row("esbuild parcel rollup tsup webpack").changes(Outputs),
    row("prettier").changes(Formats("-w --write")),
    row("biome").sub("format").changes(Formats("--write")),
    row("biome oxlint stylelint").changes(Fixes("--apply --fix --write")),
    row("deno dprint").sub("fmt").changes(Formats("")),

    // Python. Each of its versions goes by `python`.
    row("python").sub("-m").runs(WRAPS),
    row("python").runs(Runs::File).values("-W -X").changes(OtherScript),
    row("uv").sub("run, tool run").runs(WRAPS).moves("--directory"),
    row("uvx").runs(WRAPS).moves("--directory").values(UV_OPTIONS),
    row("uv").values(UV_OPTIONS),
    row("poetry pdm hatch pipenv").sub("run").runs(WRAPS).moves("-C --directory"),
    row("poetry pdm hatch").values("-C -P -p -e --directory --project --env"),
    row("conda mamba micromamba").sub("run").runs(WRAPS).moves("--cwd"),
    row("conda mamba micromamba").values("-n -p -r --name --prefix --root-prefix --cwd"),
    row("coverage").sub("run").runs(Runs::Somewhere),
    row("behave nose2 nox py.test pytest tox unittest").does(Tests),
    row("manage.py").sub("test").does(Tests),
    row("mypy pyright").does(Builds),
    row("ruff").sub("check").does(Builds).changes(Fixes("--fix")),
    row("ruff").sub("format").changes(Formats("")),
    row("black").changes(Formats("")),
    row("autopep8 yapf").changes(Formats("-i --in-place")),
    row("isort").changes(Fixes("")),
    row("compileall flake8 py_compile pylint venv").changes(Outputs),
    row("pip pip3").changes(Installs("")),
    row("uv poetry pdm").sub("add, remove").changes(Installs("pyproject.toml")),
    row("uv poetry pdm").sub("build, install, lock, pip install, sync, venv").changes(Outputs),

    // Development servers. They write only their caches, and the files that they hold open.
    row("astro next nuxt vite").sub("dev, preview, start").changes(Outputs),
    row("hugo jekyll mkdocs ng rails webpack").sub("serve, server").changes(Outputs),
    row("flask").sub("run").changes(Outputs),
    row("vite").changes(Outputs),
    row("gunicorn http-server http.server live-server uvicorn").changes(Outputs),

    // Watchers.
    row("node-dev nodemon ts-node-dev").changes(Watches("-x --exec"))
        .values("-d -e -i -r -s -w -x --config --delay --exec --ext --ignore --require --signal --watch"),
    row("tsx").sub("watch").changes(Watches("")),
    row("entr").changes(Watches("")),
    row("watchexec").changes(Watches(""))
        .values("-d -e -f -i -s -w --debounce --exts --filter --ignore --shell --signal --watch"),
    row("chokidar").changes(Watches("-c --command")),
    row("watchmedo").sub("auto-restart, shell-command").changes(Watches("-c --command")),
    row("watchmedo").values("-c -d -i -p --command --directory --ignore-patterns --pattern --patterns"),
    row("ptw pytest-watch pytest-watcher").changes(Outputs),

    // Other languages, and build systems.
    row("bazel cargo dart dotnet flutter go mix rails rake sbt swift").sub("test").does(Tests),
    row("cargo").sub("nextest run").does(Tests),
    row("zig").sub("build test").does(Tests),
    row("bazel cargo dotnet go swift zig").sub("build").does(Builds),
    row("cargo").sub("bench, check, clippy, doc").does(Builds),
    row("go").sub("vet").does(Builds),
    row("go").values("-C"),
    row("bundle").sub("exec").runs(WRAPS),
    row("ctest phpunit rspec").does(Tests),
    row("make gmake gradle gradlew").sub("test, check").does(Tests).changes(Recipes),
    row("make gmake gradle gradlew").sub("all, build").does(Builds).changes(Recipes),
    row("make gmake").does(Builds).when(Check(has_no_goal))
        .values("-C -f -I -l --directory --file").changes(Recipes),
    row("gradle gradlew").values("-p -x -D -P --project-dir").delegates(true),
    row("mvn mvnw").sub("test, verify").does(Tests),
    row("mvn mvnw").sub("compile, package").does(Builds),
    row("mvn mvnw").values("-f -pl -D -P -T"),
    row("cmake").sub("--build").does(Builds),
    row("ninja").does(Builds),
    row("c++ cc clang clang++ g++ gcc javac rustc shellcheck").changes(Outputs),
    row("cargo").sub("add, remove, rm").changes(Installs("Cargo.toml")),
    row("cargo").sub("fetch, install, metadata, tree, update").changes(Outputs),
    row("go").sub("get, mod download, mod tidy").changes(Installs("go.mod go.sum")),
    row("bundle").sub("add, install, remove").changes(Installs("Gemfile")),
    row("composer").sub("install, remove, require").changes(Installs("composer.json")),
    row("cargo go terraform zig").sub("fmt").changes(Formats("")),
    row("dart mix").sub("format").changes(Formats("")),
    row("rustfmt").changes(Formats("")),
    row("clang-format").changes(Formats("-i")),
    row("gofmt shfmt").changes(Formats("-w")),
    row("goimports").changes(Fixes("-w")),
    row("rubocop").changes(Fixes("-a -A --autocorrect*")),
];

const UV_OPTIONS: &str = "-p -w --with --with-editable --with-requirements --from --python \
    --extra --group --only-group --no-group --package --project --directory --env-file --index";
