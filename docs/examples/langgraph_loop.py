"""Undo in LangGraph. The model is scripted, so this needs no key."""

import tempfile
from pathlib import Path
from typing import Any

import turnback
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def recorded_tools(session: turnback.Session, tools: list[Any]) -> ToolNode:
    def record(request: Any, run: Any) -> Any:
        with session.call(request.tool_call["name"], arguments=request.tool_call["args"]) as call:
            call.report(result := run(request))
            return result

    return ToolNode(tools, wrap_tool_call=record)


def ask(session: turnback.Session, graph: Any, prompt: str) -> str:
    if note := turnback.note_for_model(session.begin_turn(prompt)):
        session.append("user/message", {"role": "user", "content": note})
    history = session.messages()
    new = graph.invoke({"messages": history})["messages"][len(history) :]
    for message in convert_to_openai_messages(new):
        session.append("tool/result" if message["role"] == "tool" else "assistant/message", message)
    return str(new[-1].text)


def main(project: Path) -> None:
    notes = project / "notes.txt"
    notes.write_text("precious")

    def delete(name: str) -> str:
        """Deletes a file."""
        (project / name).unlink()
        return "deleted"

    script = [[], [{"id": "1", "name": "delete", "args": {"name": "notes.txt"}}], [], []]

    def model(state: MessagesState) -> MessagesState:
        reply = AIMessage(f"messages: {len(state['messages'])}", tool_calls=script.pop(0))
        return {"messages": [reply]}

    with turnback.Session.open(project, "chat-42") as session:
        builder = StateGraph(MessagesState)
        builder.add_node("model", model).add_node("tools", recorded_tools(session, [delete]))
        builder.add_edge(START, "model").add_edge("tools", "model")
        graph = builder.add_conditional_edges("model", tools_condition).compile()

        ask(session, graph, "hello")
        assert ask(session, graph, "tidy up") == "messages: 5"
        assert not notes.exists()
        session.undo()
        assert ask(session, graph, "hello again") == "messages: 3"

    print(f"notes.txt is back: {notes.read_text()}")


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
