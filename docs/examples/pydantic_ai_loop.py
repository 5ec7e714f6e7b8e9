"""Undo in Pydantic AI. The model is scripted, so this needs no key."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import Any

import turnback
from pydantic_ai import Agent, ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.function import FunctionModel


async def ask(session: turnback.AsyncSession, agent: Agent, prompt: str) -> str:
    async def record(_: Any, /, *, call: ToolCallPart, args: Any, handler: Any, **__: Any) -> Any:
        async with session.call(call.tool_name, arguments=call.args_as_dict()) as recorded:
            recorded.report(result := await handler(args))
            return result

    earlier = [message for message in await session.messages() if "parts" in message]
    history = ModelMessagesTypeAdapter.validate_json(json.dumps(earlier))
    note = turnback.note_for_model(await session.begin_turn(prompt))
    hooks = Hooks(tool_execute=record)
    run = await agent.run(prompt, message_history=history, instructions=note, capabilities=[hooks])
    for message in json.loads(run.new_messages_json()):
        await session.append("assistant/message", message)
    return run.output


async def main(project: Path) -> None:
    notes = project / "notes.txt"
    notes.write_text("precious")

    def delete(name: str) -> str:
        """Deletes a file."""
        (project / name).unlink()
        return "deleted"

    script = [None, ToolCallPart("delete", {"name": "notes.txt"}), None, None]
    model = FunctionModel(
        lambda seen, _: ModelResponse([script.pop(0) or TextPart(f"messages: {len(seen)}")])
    )
    agent = Agent(model, tools=[delete])

    async with await turnback.AsyncSession.open(project, "chat-42") as session:
        await ask(session, agent, "hello")
        assert await ask(session, agent, "tidy up") == "messages: 5"
        assert not notes.exists()
        await session.undo()
        assert await ask(session, agent, "hello again") == "messages: 3"

    print(f"notes.txt is back: {notes.read_text()}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder)))
