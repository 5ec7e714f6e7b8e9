"""The adapter, in the real OpenAI Agents SDK with a scripted model."""

import asyncio
import subprocess
import unittest
from unittest import mock

import agents
import turnback
from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter
from test_session import HeldTool, InWorkspace
from turnback.openai_agents import Chat

set_tracing_disabled(True)
OUTPUT_ITEM = TypeAdapter(ResponseOutputItem)


class Adapter(InWorkspace, unittest.IsolatedAsyncioTestCase):
    async def test_undo_takes_back_files_and_conversation(self):
        @function_tool
        def shell(command: str) -> str:
            if command == "pytest":
                raise RuntimeError("no such program")
            self.file.write_text("after")
            return "ok"

        calls = [
            function_call("shell", {"command": command}, call_id=command)
            for command in ("printf after >file", "pytest")
        ]
        said = [[assistant_message(text, item_id=text)] for text in ("hi", "done", "again")]
        model = ScriptedModel([said[0], calls, said[1], said[2]])
        agent = Agent(name="coder", model=model, tools=[shell])
        async with await Chat.open(self.root, self.name) as chat:
            first = await Runner.run(agent, "hello", session=chat, hooks=chat.hooks)
            streamed = Runner.run_streamed(agent, "edit", session=chat, hooks=chat.hooks)
            async for _ in streamed.stream_events():
                pass
            self.assertEqual(await chat.get_items(), streamed.to_input_list())
            turn = (await chat.turns())[1]
            self.assertEqual([call.status for call in turn.calls].count("failed"), 1)
            self.assertEqual(self.file.read_text(), "after")

            await chat.undo()
            self.assertEqual(self.file.read_text(), "before")
            await Runner.run(agent, "more", session=chat, hooks=chat.hooks)
            wanted = [*first.to_input_list(), {"content": "more", "role": "user"}]
            self.assertEqual(model.calls[-1].input, wanted)

            self.assertEqual((await chat.pop_item())["id"], "again")
            self.assertEqual(await chat.pop_item(), wanted[-1])
            self.assertEqual(await chat.get_items(limit=1), wanted[1:2])
            await chat.clear_session()
            self.assertEqual(await chat.get_items(), [])

    def agent_with(self, tool):
        steps = [[function_call(tool.name, {}, call_id="1")], [assistant_message("done")]]
        return Agent(name="coder", model=ScriptedModel(steps), tools=[tool])

    async def test_a_tool_is_recorded_when_the_sdk_cannot_be_read(self):
        @function_tool
        def delete() -> None:
            self.file.unlink()

        changed = mock.patch("turnback._openai_tools._runner_of", side_effect=AttributeError)
        async with await Chat.open(self.root, self.name) as chat:
            with changed, self.assertLogs("turnback"):
                await Runner.run(self.agent_with(delete), "go", session=chat, hooks=chat.hooks)
            await chat.undo()
        self.assertEqual(self.file.read_text(), "before")

    async def test_a_tool_that_ends_the_run_does_not_claim_later_edits(self):
        @function_tool(failure_error_function=None)
        def fatal() -> str:
            self.file.write_text("after")
            raise RuntimeError("broken")

        async with await Chat.open(self.root, self.name) as chat:
            with self.assertRaisesRegex(Exception, "broken"):
                await Runner.run(self.agent_with(fatal), "go", session=chat, hooks=chat.hooks)
            self.assertEqual((await chat.turns())[0].calls[0].status, "failed")
            (self.root / "mine").write_text("mine")
            self.assertEqual([file.path for file in (await chat.undo()).files], ["file"])

    async def test_undo_waits_for_a_tool_even_after_it_is_cancelled(self):
        tool = HeldTool(self.file)

        @function_tool
        def shell() -> None:
            tool()

        async with await Chat.open(self.root, self.name) as chat:
            run = Runner.run(self.agent_with(shell), "go", session=chat, hooks=chat.hooks)
            task = asyncio.create_task(run)
            await tool.has_started.wait()
            with self.assertRaisesRegex(turnback.Error, "still running"):
                await chat.undo()
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            with self.assertRaisesRegex(turnback.Error, "still running"):
                await chat.undo()
            await tool.finish()
            await chat.undo()
            self.assertEqual(self.file.read_text(), "before")

    async def test_a_run_without_the_hooks_fails_before_any_tool(self):
        agent = self.agent_with(function_tool(lambda: self.file.unlink(), name_override="rm"))
        async with await Chat.open(self.root, self.name) as chat:
            with self.assertRaisesRegex(turnback.Error, "hooks=chat.hooks"):
                await Runner.run(agent, "go", session=chat)
            with self.assertRaisesRegex(turnback.Error, "hooks=chat.hooks"):
                async for _ in Runner.run_streamed(agent, "go", session=chat).stream_events():
                    pass
            self.assertTrue(self.file.exists())

            class Own(agents.RunHooks):
                pass

            with self.assertLogs("turnback"):
                await Runner.run(agent, "go", session=chat, hooks=Own())

    async def call_of(self, chat, tool, request):
        request = {"id": "1", "call_id": "1", "status": "completed", **request}
        model = ScriptedModel([[OUTPUT_ITEM.validate_python(request)], [assistant_message("done")]])
        agent = Agent(name="coder", model=model, tools=[tool])
        await Runner.run(agent, "go", session=chat, hooks=chat.hooks)
        await chat.clear_session()
        return (await chat.turns())[-1].calls[0]

    async def test_the_shell_tools_of_the_sdk(self):
        def ending(*outcome):
            output = agents.ShellCommandOutput(outcome=agents.ShellCallOutcome(*outcome))
            return lambda _: agents.ShellResult([output])

        async with await Chat.open(self.root, self.name) as chat:
            request = {"type": "shell_call", "action": {"commands": ["cd .", "pytest"]}}
            for executor, wanted in [
                (ending("exit", 0), ("succeeded", "passed")),
                (ending("exit", 1), ("failed", "failed")),
                (ending("timeout"), ("failed", "failed")),
                (lambda _: 1 / 0, ("failed", "failed")),
                (lambda _: "some text", ("unknown", "unknown")),
            ]:
                call = await self.call_of(chat, agents.ShellTool(executor=executor), request)
                self.assertEqual((call.status, call.tests), wanted)

            action = {"type": "exec", "command": ["pytest", "-q"], "env": {}}
            tool = agents.LocalShellTool(lambda _: "1 failed in 0.1s")
            call = await self.call_of(chat, tool, {"type": "local_shell_call", "action": action})
            self.assertEqual((call.tests, "pytest -q" in call.summary), ("failed", True))

    async def test_the_patch_tool_of_the_sdk(self):
        class Editor:
            def update_file(_, operation):
                self.file.write_text("after")
                (self.root / "mine").touch()
                return agents.ApplyPatchResult(status="failed")

        operation = {"type": "update_file", "path": "file", "diff": "+after"}
        request = {"type": "apply_patch_call", "operation": operation}
        async with await Chat.open(self.root, self.name) as chat:
            call = await self.call_of(chat, agents.ApplyPatchTool(Editor()), request)
            self.assertEqual((call.status, call.changes), ("failed", 1))

    async def test_the_model_is_told_what_stayed(self):
        git = ["git", "-C", self.root, "-c", "user.name=a", "-c", "user.email=a@example.com"]
        commit = [*git, "commit", "-qm", "work", "--allow-empty"]
        for command in ([*git, "init", "-q"], commit):
            subprocess.run(command, check=True)
        model = ScriptedModel([[assistant_message(text, item_id=text)] for text in "ab"])
        async with await Chat.open(self.root, self.name) as chat:
            await chat.begin_turn("commit")
            async with chat.shell("git commit"):
                subprocess.run(commit, check=True)
            await chat.undo(git="keep")
            for prompt in ("next", "more"):
                agent = Agent(name="coder", model=model)
                await Runner.run(agent, prompt, session=chat, hooks=chat.hooks)
        told = [["still in effect" in str(item) for item in call.input] for call in model.calls]
        self.assertEqual(told, [[False, True], [False, True, False, False]])

    async def test_a_run_is_one_turn_and_outlives_a_result_that_is_too_long(self):
        @function_tool
        def long() -> str:
            return "x" * (17 << 20)

        given = [{"role": role, "content": role} for role in ("developer", "user", "user")]
        async with await Chat.open(self.root, self.name) as chat:
            await Runner.run(self.agent_with(long), given, session=chat, hooks=chat.hooks)
            items = await chat.get_items()
            self.assertEqual(items[:3], given)
            self.assertIn("too long", items[4]["output"])
            await chat.undo()
            self.assertEqual(await chat.get_items(), [])
