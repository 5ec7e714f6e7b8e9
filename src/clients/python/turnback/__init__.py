"""Undo for coding agents: takes back whole turns, context and files.

    with turnback.Session.open(".", "chat-42") as session:
        session.begin_turn("tidy up")
        with session.shell(command) as call:
            call.report(subprocess.run(command, shell=True, capture_output=True))
        session.undo()
"""

from . import protocol
from ._async import AsyncSession
from ._call import Call
from ._errors import Error
from ._program import find_binary
from ._session import Session, note_for_model

__all__ = ["AsyncSession", "Call", "Error", "Session", "find_binary", "note_for_model", "protocol"]
