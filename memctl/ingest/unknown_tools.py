"""Noticing that an agent has changed its log, so that almost none of its tool calls are understood."""

import logging
import re
from collections import Counter

from memctl import __version__
from memctl.base.errors import MemctlError
from memctl.formats.chat import Chat
from memctl.ingest.clean import label
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.layout import Workspace

log = logging.getLogger(__name__)

_NAME = "unknown-tools.json"
# Assistants such as OpenClaw are left out, since most of their tools have nothing to do with code.
_CODING_AGENTS = ("claude-code", "codex", "gemini", "copilot", "opencode", "cursor", "cline")
_FEWEST_CALLS = 5
_MOST_UNDERSTOOD = 0.1
_FIX = "Upgrade memctl, or report this with the agent's version. The logs are read again after an upgrade."


class UnknownTools:
    """Counts the tool calls of one import, for each version of each agent."""

    def __init__(self) -> None:
        self._calls: Counter[tuple[str, str]] = Counter()
        self._lost: Counter[tuple[str, str]] = Counter()  # Those in chats of which almost nothing was understood.

    def count(self, chat: Chat) -> None:
        """Take note of a chat's calls."""
        if chat.agent not in _CODING_AGENTS:
            return
        calls = [
            message for message in chat.messages if message.name and message.role == "tool" and not message.dropped
        ]
        unknown = chat.unread_calls + sum(message.is_unknown for message in calls)
        judged = unknown + sum("action" in message.work for message in calls)
        key = (chat.agent, label(chat.version))
        self._calls[key] += judged
        self._lost[key] += judged if judged - unknown <= judged * _MOST_UNDERSTOOD else 0

    def report(self, store: Store) -> None:
        """Warn of each version that is not understood. Keep what was seen of each agent's newest, for `doctor`."""
        before = _load(store.workspace)
        kept = before.copy()
        for (agent, version), calls in sorted(self._calls.items(), key=lambda pair: _in_order(pair[0][1])):
            lost, name = self._lost[agent, version], f"{agent} {version or '(version unknown)'}"
            is_lost = lost >= _FEWEST_CALLS and 2 * lost > calls
            if is_lost:
                log.warning("%s %s", _problem(name), _FIX)
            if _in_order(name) < _in_order(kept.get(agent, "")):
                continue
            if is_lost:
                kept[agent] = name
            elif calls > lost:
                kept.pop(agent, None)
        if kept != before and not store.dry_run:
            local_state.save(store.workspace, _NAME, kept | {"memctl": __version__})


def check_logs(store: Store) -> str:
    """Fail if an agent's newest logs were not understood."""
    if names := _load(store.workspace).values():
        raise MemctlError(_problem(" and ".join(names)), fix=_FIX)
    return "no agent's tool calls were found to be unreadable"


def _load(workspace: Workspace) -> dict[str, str]:
    table = local_state.load_table(workspace, _NAME)
    return table if table.pop("memctl", "") == __version__ else {}


def _problem(name: str) -> str:
    return (
        f"Almost none of the tool calls in the logs of {name} are understood, so its commands and edits are not kept."
    )


def _in_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]
