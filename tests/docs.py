"""Runs the `console` examples of the docs, compares what they print, and checks the links.

    python3 tests/docs.py PATH_OF_TURNBACK [--update]

The tour is one session in an empty folder. Each other example starts in a new copy of the project
that the tour's first example makes.

Every command must succeed. Comments straight above an example, which readers do not see, can
prepare it, and can expect another exit status of its last command:

    <!-- setup: git branch stable -->
    <!-- exit: 3 -->

`--update` writes in what the examples print. It leaves a page alone where a command's exit status
or first line is not as written, since that example may no longer show what its text says.
"""

import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
TOUR = TOP / "docs/tour.md"
EXAMPLE = re.compile(r"(?P<head>(?:<!-- .* -->\n)*```console\n)(?P<body>(?s:.*?))(?=```)")
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# Each command's output is followed by its exit status, between form feeds.
RESULT = re.compile(r"(.*?)\f(\d+)\f", re.DOTALL)
# What a busy machine prints in place of "just now".
SLOW_AGE = re.compile(r"\d+ seconds ago")
# A link within the project: its file, if that is another, and its heading, if it names one.
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
GIT_CONFIG = """\
[user]
name = a
email = a@example.com
[init]
defaultBranch = main
# Git's upkeep would go on in `.git` after a commit has returned.
[maintenance]
auto = false
"""


@dataclass
class Command:
    """One command of an example, with what the page expects and what it then did."""

    text: str
    is_setup: bool = False
    wanted_output: str = ""
    wanted_status: int = 0
    output: str = ""
    status: int | None = None

    def fault(self) -> str | None:
        """Why `--update` must not accept this command's result, if it must not."""
        if self.status != self.wanted_status:
            return f"exits with {self.status}, not {self.wanted_status}:\n{self.output}"
        found, wanted = (text.partition("\n")[0] for text in (self.output, self.wanted_output))
        if found != wanted and not self.is_setup:
            return f"begins with {found!r}, not {wanted!r}; if that is right, edit the page"
        return None


def parse(example: re.Match[str]) -> list[Command]:
    setup = re.findall(r"<!-- setup: (.*) -->", example["head"])
    commands = [Command(text, is_setup=True) for text in setup]
    commands += [Command(text, wanted_output=out) for text, out in COMMAND.findall(example["body"])]
    if status := re.search(r"<!-- exit: (\d+) -->", example["head"]):
        commands[-1].wanted_status = int(status[1])
    return commands


def run(commands: list[Command], turnback: Path) -> None:
    """Runs the commands in one shell, and fills in their results."""
    steps = (f"eval {shlex.quote(command.text)}; printf '\\f%d\\f' $?\n" for command in commands)
    script = "exec 2>&1 </dev/null\n" + "".join(steps)
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".gitconfig").write_text(GIT_CONFIG)
        environment = {"PATH": f"{turnback.parent}:{os.environ['PATH']}", "HOME": home}
        # Every command counts as quick, so that no result depends on how busy the machine is.
        environment["TURNBACK_QUICK_TOOL_MS"] = "3600000"
        done = subprocess.run(
            ["bash", "-c", script], cwd=home, env=environment, capture_output=True, text=True
        )
    printed = SLOW_AGE.sub("just now", done.stdout.replace(home, "/home/you"))
    for command, (output, status) in zip(commands, RESULT.findall(printed), strict=True):
        command.output, command.status = output, int(status)


def transcript(commands: list[Command]) -> str:
    shown = (command for command in commands if not command.is_setup)
    return "".join(f"$ {command.text}\n{command.output}" for command in shown)


def check(page: Path, turnback: Path, update: bool) -> bool:
    """Runs a page's examples, and tells whether the page is right now."""
    old = page.read_text()
    examples = [parse(example) for example in EXAMPLE.finditer(old)]
    commands = [command for example in examples for command in example]
    if page == TOUR:
        run(commands, turnback)
    else:
        for example in examples:
            project = parse(next(EXAMPLE.finditer(TOUR.read_text())))
            run(project + example, turnback)

    bodies = map(transcript, examples)
    new = EXAMPLE.sub(lambda example: example["head"] + next(bodies), old)
    faults = [f"{page}: `{command.text}` {why}" for command in commands if (why := command.fault())]
    if update and not faults:
        page.write_text(new)
        return True
    diff = difflib.unified_diff(old.split("\n"), new.split("\n"), str(page), lineterm="")
    for line in [*diff, *faults]:
        print(line)
    return new == old and not faults


def anchors(page: Path) -> set[str]:
    """The names by which links reach a page's headings."""
    headings = HEADING.findall(page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_links(page: Path) -> bool:
    """Tells whether each of a page's links leads somewhere."""
    is_right = True
    for file, anchor in LINK.findall(page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            print(f"{page}: the link to {file}#{anchor} leads nowhere")
            is_right = False
    return is_right


def main(turnback: Path, update: bool) -> int:
    pages = [TOP / "README.md", *sorted(TOP.glob("docs/**/*.md"))]
    wrong = [page for page in pages if not check(page, turnback, update)]
    wrong += [page for page in pages if not check_links(page)]
    count = sum(len(EXAMPLE.findall(page.read_text())) for page in pages)
    print(f"{count} examples were run")
    return 0 if count and not wrong else 1


sys.exit(main(Path(sys.argv[1]).resolve(), "--update" in sys.argv))
