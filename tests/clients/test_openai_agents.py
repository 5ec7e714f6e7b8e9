"""The adapter, in the real OpenAI Agents SDK with a scripted model."""

import asyncio
import unittest

import turnback
from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from test_session import InWorkspace
from turnback.openai_agents import Chat

set_tracing_disabled(True)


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

    async def test_undo_waits_for_a_tool_and_asks_after_a_cancelled_one(self):
        started = asyncio.Event()

        @function_tool
        async def slow() -> str:
            started.set()
            return await asyncio.Future()

        async with await Chat.open(self.root, self.name) as chat:
            run = Runner.run(self.agent_with(slow), "go", session=chat, hooks=chat.hooks)
            task = asyncio.create_task(run)
            await started.wait()
            with self.assertRaisesRegex(turnback.Error, "still running"):
                await chat.undo()
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await chat.status()
            self.file.unlink()
            self.assertEqual([note.path for note in (await chat.undo()).conflicts], ["file"])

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
