"""The Python client, against the real server."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent import futures
from pathlib import Path
from unittest import mock

import anyio
import turnback

POSIX = os.name == "posix"


def servers(session):
    found = subprocess.run(["pgrep", "-f", f"session={session} serve"], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


class HeldTool:
    """A tool for a thread, which deletes a file once it is let finish."""

    def __init__(self, file):
        self._file, self._loop = file, asyncio.get_running_loop()
        self._may_finish = threading.Event()
        self.has_started, self._has_finished = asyncio.Event(), asyncio.Event()

    def __call__(self):
        self._loop.call_soon_threadsafe(self.has_started.set)
        self._may_finish.wait(60)
        self._file.unlink()
        self._loop.call_soon_threadsafe(self._has_finished.set)

    async def finish(self):
        self._may_finish.set()
        await self._has_finished.wait()


class InWorkspace:
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.file = self.root / "file"
        self.file.write_text("before")
        self.name = f"{self.id()}-{os.getpid()}"


class Blocking(InWorkspace, unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.session = turnback.Session.open(self.root, self.name)
        self.addCleanup(self.session.close)

    def calls(self):
        return [call for turn in self.session.turns() for call in turn.calls]

    def test_undo_and_redo_of_files_and_messages(self):
        turn = self.session.begin_turn("tidy up")
        with self.session.call("bash") as call:
            self.file.unlink()
        reply = {"role": "assistant", "content": "done", "tool_calls": None}
        self.session.append("assistant/message", reply)
        conversation = [{"role": "user", "content": "tidy up"}, reply]
        self.assertEqual((call.ended.changed, self.session.messages()), (["file"], conversation))
        self.assertEqual(self.session.undo(dry_run=True).files[0].action, "create")
        self.assertEqual(self.session.diff()[0].from_, None)
        self.assertEqual(self.session.read(self.file, turn.seq), b"before")
        self.assertEqual(self.session.versions("file")[0].by, "agent")
        self.assertEqual(self.session.undo().status, "done")
        self.assertEqual((self.file.read_text(), self.session.messages()), ("before", []))
        self.session.redo()
        self.assertEqual((self.file.exists(), self.session.messages()), (False, conversation))

    def test_tests_pass_only_when_that_is_known(self):
        self.session.begin_turn("test")
        tests = {"command": "pytest"}
        with self.assertRaises(ZeroDivisionError), self.session.call("bash", arguments=tests):
            raise ZeroDivisionError
        for report in ({}, {"exit_code": 1}, {"exit_code": 0}, {"output": "3 passed in 0.1s"}):
            with self.session.call("bash", arguments=tests) as call:
                call.report(**report)
        results = [call.tests for call in self.calls()]
        self.assertEqual(results, ["failed", "unknown", "failed", "passed", "passed"])

    def test_a_call_with_no_turn_or_odd_arguments_is_recorded(self):
        with self.session.call("edit", arguments={"what": object()}, paths=[self.file]):
            self.file.write_text("after")
        self.assertEqual(self.session.messages(), [])
        self.session.undo()
        self.assertEqual(self.file.read_text(), "before")

    def test_the_two_forms_and_the_outline(self):
        self.session.begin_turn("first", id="m1")
        with self.session.shell("rm file"):
            self.file.unlink()
        self.session.begin_turn("second", id="m2")
        with self.session.edit("a", self.root / "b"):
            for name in ("a", "b", "mine"):
                (self.root / name).touch()
        self.assertIn("rm file", self.calls()[0].summary)
        self.session.undo()
        self.assertEqual(os.listdir(self.root), ["mine"])
        outline = [(turn.id, turn.is_hidden) for turn in self.session.outline()]
        self.assertEqual(outline, [("m1", False), ("m2", True)])

    def test_a_result_tells_how_tests_ended(self):
        for result, wanted in [
            (subprocess.CompletedProcess("", 0, b"3 passed in 0.1s", b""), "passed"),
            (subprocess.CompletedProcess("", 0, b"1 failed, 2 passed in 0.1s", b""), "failed"),
            ({"exit_code": 1}, "failed"),
            ("1 failed in 0.1s", "failed"),
            (None, "unknown"),
        ]:
            with self.session.shell("pytest") as call:
                call.report(result)
            self.assertEqual(self.calls()[-1].tests, wanted, result)

    @unittest.skipUnless(sys.platform == "linux", "only Linux tells what a process writes")
    def test_a_save_during_a_command_is_the_persons(self):
        # This process is the person. The pauses keep the writes apart, and longer ones do no harm.
        agent = """if True:
            import subprocess, turnback
            command = "rm file; sleep 0.3; echo; read saved; sleep 0.3"
            with turnback.Session.open(".", "agent") as session:
                with session.shell(command):
                    subprocess.run(command, shell=True)
                session.undo(on_conflict="keep")
        """
        mine = self.root / "mine"
        mine.write_text("draft")
        env = {**os.environ, "TURNBACK_QUICK_TOOL_MS": "0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        words = [sys.executable, "-c", agent]
        with subprocess.Popen(words, cwd=self.root, env=env, **pipes) as running:
            running.stdout.readline()
            mine.write_text("saved")
            running.communicate(b"\n")
        self.assertEqual((self.file.read_text(), mine.read_text()), ("before", "saved"))

    def test_easy_mistakes_are_recorded_or_raise(self):
        with self.assertRaisesRegex(TypeError, "no option 'path'"):
            self.session.call("edit", path="file")
        with self.assertRaises(TypeError):
            self.session.call("bash")(asyncio.sleep)
        for options in ({"paths": "file"}, {"paths": self.file}, {"kind": "eddit"}):
            logs = self.assertLogs("turnback") if "kind" in options else contextlib.nullcontext()
            with logs, self.session.call("edit", **options):
                self.file.unlink()
            self.session.undo()
            self.assertEqual(self.file.read_text(), "before", options)

    def test_a_pool_job_that_times_out_keeps_its_call_open(self):
        started, go_on = threading.Event(), threading.Event()
        with futures.ThreadPoolExecutor() as pool:
            with self.assertRaises(futures.TimeoutError), self.session.shell("rm file"):
                job = pool.submit(lambda: (started.set(), go_on.wait(60), self.file.unlink()))
                started.wait(60)
                job.result(timeout=0)
            self.assertRaisesRegex(turnback.Error, "still running", self.session.undo)
            go_on.set()
        self.session.undo()
        self.assertEqual(self.file.read_text(), "before")

    @mock.patch("turnback._call.SECONDS_FOR_BACKGROUND", 60)
    def test_a_thread_that_the_tool_gives_up_on_is_recorded(self):
        for is_pool in (False, True):
            started, go_on = threading.Event(), threading.Event()

            def tool(started=started, go_on=go_on):
                started.set()
                go_on.wait(60)
                self.file.unlink()

            thread = threading.Thread(target=tool)
            with futures.ThreadPoolExecutor() as pool:
                with self.session.shell("rm file"):
                    pool.submit(tool) if is_pool else thread.start()
                    started.wait(60)
                self.assertRaisesRegex(turnback.Error, "still running", self.session.undo)
                go_on.set()
            self.session.undo()
            self.assertEqual(self.file.read_text(), "before", is_pool)

    def test_parallel_calls_in_a_pool_do_not_hold_each_other_open(self):
        started, go_on = threading.Event(), threading.Event()

        def other():
            with self.session.edit("other"):
                started.set()
                go_on.wait(60)

        with futures.ThreadPoolExecutor() as pool:
            with self.session.edit("file") as call:
                pool.submit(other)
                started.wait(60)
            ended = call.ended
            go_on.set()
        self.assertIsNotNone(ended)

    @unittest.skipUnless(sys.platform == "linux", "only Linux finds a call's processes")
    def test_a_process_that_the_tool_gives_up_on_is_recorded(self):
        command = "(echo; read go; rm file); true"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        for is_killed in (False, True):
            with self.session.shell(command):
                shell = subprocess.Popen(command, shell=True, cwd=self.root, **pipes)
                shell.stdout.readline()
                if is_killed:
                    shell.kill()
                    shell.wait()
            shell.communicate(b"\n")
            self.session.undo()
            self.assertEqual(self.file.read_text(), "before", is_killed)

    def test_the_tool_runs_without_turnback(self):
        self.session.close()
        with self.assertLogs("turnback"), self.session.call("bash") as call:
            self.file.unlink()
        self.assertEqual((call.error.kind, self.file.exists()), ("unavailable", False))

    def test_errors_have_kinds(self):
        self.session.begin_turn("hello")
        for kind, attempt in [
            ("noTurn", lambda: self.session.undo(seq=999)),
            ("invalidInput", lambda: self.session.undo(dryrun=True)),
            ("invalidInput", lambda: self.session.append("tool/result", "x" * (17 << 20))),
            ("unavailable", lambda: turnback.Session.open(self.root, "a", binary="missing")),
        ]:
            with self.assertRaises(turnback.Error) as raised:
                attempt()
            self.assertEqual(raised.exception.kind, kind)

    def test_a_long_reply_and_any_text(self):
        text = "é\u2028\r\n" * 500_000
        self.session.begin_turn(text)
        self.assertEqual(self.session.messages()[0]["content"], text)

    def test_calls_overlap_on_threads(self):
        self.session.begin_turn("both")
        together = threading.Barrier(4)

        def work(name):
            with self.session.call("write", paths=[name]):
                together.wait(60)
                (self.root / name).write_text(name)

        threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
        for step in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                step(thread)
        self.assertEqual([call.changes for call in self.calls()], [1] * 4)
        self.session.undo()
        self.assertEqual(os.listdir(self.root), ["file"])

    @unittest.skipUnless(POSIX, "it needs pgrep")
    def test_a_dead_server_is_restarted_and_none_is_left(self):
        self.session.begin_turn("go")
        with self.session.call("bash") as call:
            self.file.unlink()
            os.kill(*servers(self.name), 9)
        self.assertEqual((call.error, self.session.undo().status), (None, "done"))
        self.session.close()
        self.assertEqual(servers(self.name), [])

        opening = f"turnback.Session.open('.', {self.name!r})"
        code = f"import os, turnback; session = {opening}; os.kill(os.getpid(), 9)"
        self.assertEqual(subprocess.run([sys.executable, "-c", code], cwd=self.root).returncode, -9)
        self.assertTrue(any(not servers(self.name) or time.sleep(0.1) for _ in range(600)))


class WithAsyncio(InWorkspace, unittest.IsolatedAsyncioTestCase):
    async def test_calls_overlap_and_a_cancelled_one_ends(self):
        async with await turnback.AsyncSession.open(self.root, self.name) as session:
            await session.begin_turn("go")
            has_written = asyncio.Event()

            async def slow():
                async with session.call("slow"):
                    self.file.unlink()
                    has_written.set()
                    await asyncio.Event().wait()

            task = asyncio.create_task(slow())
            await has_written.wait()
            async with session.call("quick"):
                (self.root / "new").touch()
            task.cancel()
            await asyncio.wait([task])
            (turn,) = await session.turns()
            self.assertEqual([call.status for call in turn.calls], ["failed", "succeeded"])
            await session.undo(force=True)
        self.assertEqual(os.listdir(self.root), ["file"])

    async def test_a_thread_that_outlives_its_block_is_recorded(self):
        loop = asyncio.get_running_loop()
        for start, prompts in [
            (asyncio.to_thread, []),
            (asyncio.to_thread, ["a prompt in mid-call"]),
            (lambda tool: loop.run_in_executor(None, tool), []),
            (lambda tool: anyio.to_thread.run_sync(tool, abandon_on_cancel=True), []),
        ]:
            tool = HeldTool(self.file)
            async with await turnback.AsyncSession.open(self.root, self.name) as session:
                turn = await session.begin_turn("go")

                async def call(start=start, tool=tool):
                    async with session.shell("rm file"):
                        await start(tool)

                task = asyncio.create_task(call())
                await tool.has_started.wait()
                with self.assertRaises(asyncio.TimeoutError):
                    await asyncio.wait_for(task, 0)
                for prompt in prompts:
                    await session.begin_turn(prompt)
                with self.assertRaisesRegex(turnback.Error, "still running"):
                    await session.undo()
                await tool.finish()
                self.assertEqual((await session.undo(seq=turn.seq)).status, "done")
                self.assertEqual(self.file.read_text(), "before", (start, prompts))

    async def test_what_is_awaited_after_the_block_is_recorded(self):
        async def tool():
            await go_on.wait()
            self.file.unlink()

        for start in (tool, lambda: asyncio.create_task(tool())):
            go_on = asyncio.Event()
            async with await turnback.AsyncSession.open(self.root, self.name) as session:
                await session.begin_turn("go")
                async with session.edit("file"):
                    work = start()
                go_on.set()
                await work
                await session.undo()
                self.assertEqual(self.file.read_text(), "before")

    @mock.patch("turnback._call.SECONDS_FOR_BACKGROUND", 0)
    async def test_a_task_that_lasts_does_not_hold_its_call_open(self):
        async with await turnback.AsyncSession.open(self.root, self.name) as session:
            async with session.edit("file") as call:
                connection = asyncio.create_task(asyncio.Event().wait())
                await asyncio.to_thread(self.file.unlink)
            await asyncio.to_thread(any, (call.ended or time.sleep(0.1) for _ in range(600)))
            self.assertEqual((call.ended.changed, connection.done()), (["file"], False))

    async def test_the_threads_of_others_hold_no_call_open(self):
        tool = HeldTool(self.file)
        async with await turnback.AsyncSession.open(self.root, self.name) as session:
            other = asyncio.create_task(asyncio.to_thread(tool))
            await tool.has_started.wait()
            async with session.edit("new") as call:
                await asyncio.to_thread((self.root / "new").touch)
            await tool.finish()
            await other
            self.assertEqual(call.ended.changed, ["new"])
