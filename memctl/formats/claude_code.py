"""Claude Code's session logs. They are read in file order, because compaction breaks the chain of parents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from memctl.formats.chat import Bookmark, Chat, NeedsWholeLog, RawMessage, Source, ToolResult
from memctl.formats.content import exchange, is_call, split_content
from memctl.formats.fields import Json, first, mapping, mappings, parsed, string
from memctl.formats.noise import without_injected
from memctl.formats.notices import CLAUDE_CODE_NOISE, is_automatic
from memctl.formats.subagents import own_file, read_subagent, with_subagents
from memctl.formats.tools import APPROVED_PLAN, WorkTracker

_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "last-prompt", "permission-mode")
_NOT_SPEECH = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage")
_COMMANDS = ("<command-name>", "<command-message>")
_RUN_THE_PLAN = "Implement the following plan:"
_AFTER_THE_PLAN = "\n\nIf you need specific details from before exiting plan mode"
_SDK_ENTRYPOINTS = ("sdk-cli", "sdk-ts", "sdk-py")
_PLUGIN_FOLDER = re.compile(r"[/\\]\.claude(?:-[\w-]+|[/\\]plugins)(?:[/\\]|\Z)")
_MAX_QUEUED = 100
_NOTIFICATION = "<task-notification>"
_TEAMMATE = re.compile(r'<teammate-message teammate_id="([^"]+)"(?: \w+="[^"]*")*>')
_EXIT_CODE = re.compile(r"exit code (\d{1,9})\)?\Z")
_AGENT_ID = re.compile(r"^agentId: (\w+)", re.M)
_KEPT_OF_STDOUT = 29_900
_END_OF_SAVED_OUTPUT = 100_000  # In bytes.


def recognises(record: Json) -> bool:
    """Tell whether a record is from a session log, which often starts with bookkeeping."""
    return record.keys() >= {"type", "sessionId", "uuid"} or "leafUuid" in record or record.get("type") in _BOOKKEEPING


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session in the log."""
    sessions: dict[str, _Session] = {}
    for record in records:
        if record.get("isSidechain") and not source.is_subagent:
            source.left_out = True
            source.skipped += 1
            continue
        key = string(record.get("sessionId"))
        if key not in sessions:
            sessions[key] = _Session(key, source)
        sessions[key].add(record)
    spoken = [session for session in sessions.values() if session.chat.messages]
    if source.read_from and (source.damage or len(spoken) != 1 or spoken[0].looks_back()):
        raise NeedsWholeLog
    source.bookmark = spoken[0].bookmark if len(spoken) == 1 and spoken[0].is_a_persons() else None
    return (session.finish() for session in spoken)


def typed_text(text: str) -> str:
    """Return what the user typed of a prompt: a slash command's arguments, and nothing that Claude Code added."""
    text = without_injected(text).lstrip()
    if text.startswith(_COMMANDS):
        arguments = _inside("command-args", text)
        # One word is a setting, as in `/model opus`.
        return arguments if re.search(r"\S\s+\S|[^\x00-\x7f]", arguments) else ""
    return "" if text.startswith(CLAUDE_CODE_NOISE) else text


class _Session:
    """One session, while its records are read."""

    def __init__(self, session_id: str, source: Source) -> None:
        self.chat = Chat(id=session_id, agent="claude-code", logs_each_branch=True)
        self._source, self._work, self._tree, self._queue = source, WorkTracker(), _Tree(), _Queue()
        self._folder = self._branch = self._entrypoint = self._own_command = ""
        self._has_custom_title = self._names_a_person = False
        self._subagents: dict[str, str] = {}  # The id of each, by the call that started it.
        self.bookmark: Bookmark | None = None
        if earlier := source.read_from:
            self.chat.folders, self._names_a_person = earlier.folders.copy(), True
            self._has_custom_title = earlier.has_custom_title

    def add(self, record: Json) -> None:
        kind = record.get("type")
        if kind == "custom-title" or (kind == "ai-title" and not self._has_custom_title):
            self.chat.title = string(first(record, "customTitle", "aiTitle"))
            self._has_custom_title = kind == "custom-title"
        messages = self._queue.apply(record, self._source) if kind == "queue-operation" else self._messages(record)
        if messages:
            self.chat.worked_in(record.get("cwd"))
            self.chat.version = string(record.get("version")) or self.chat.version
            self._folder = string(record.get("cwd")) or self._folder
            self._branch = string(record.get("gitBranch", self._branch))
        else:
            self._source.skipped += 1
        for message in messages:
            # With no branch checked out, git answers "HEAD".
            message.folder, message.branch = self._folder, "" if self._branch == "HEAD" else self._branch
        is_prompt = kind == "user" and any(message.role == "user" and message.text for message in messages)
        messages = self._work.describe(messages)
        self._tree.add(record, messages, is_prompt)
        self.chat.messages += messages
        if is_prompt and self._queue.is_empty() and (uuid := string(record.get("uuid"))):
            self.bookmark = Bookmark(self._source.line, uuid, self.chat.folders.copy(), self._has_custom_title)

    def looks_back(self) -> bool:
        """Say whether the records that were read bear on earlier ones."""
        return self._tree.loose_ends > 1 or self._work.looks_back

    def is_a_persons(self) -> bool:
        """Say whether the session is known to be a person's, whatever is added to it."""
        return self._names_a_person or not (self._is_a_plugins() or self._entrypoint in _SDK_ENTRYPOINTS)

    def _is_a_plugins(self) -> bool:
        folder = next(iter(self.chat.folders), "")
        return bool(_PLUGIN_FOLDER.search(folder)) and "worktree" not in folder

    def finish(self) -> Chat:
        self._tree.drop_rewound()
        messages = self.chat.messages = with_subagents(self.chat.messages, self._subagents_work())
        if self.is_a_persons() or self._source.is_subagent:
            return self.chat
        if self._is_a_plugins():
            self._source.left_out = True
            for message in messages:
                message.dropped = True
        elif self._entrypoint == "sdk-cli":  # `claude -p`. A person may well have written its prompt.
            self.chat.is_scripted = True
        else:
            # Scripts use the SDK, but so do editors. A person is known by coming back to an agent that does work.
            prompts = [message for message in messages if message.role == "user" and message.text]
            if len(prompts) < 2 or not any("action" in message.work for message in messages):
                for prompt in prompts:
                    prompt.disown()
        return self.chat

    def _subagents_work(self) -> dict[str, list[RawMessage]]:
        if not (log := self._source.on_disk):
            return {}
        folder = log.with_suffix("") / "subagents"
        # A teammate, or a subagent that was interrupted, is named only in the file beside its log.
        for path in sorted(folder.glob("agent-*.meta.json")):
            with suppress(OSError, ValueError):
                about = parsed(path.read_text(encoding="utf-8")) if own_file(path, log.parent) else {}
                self._subagents[string(about.get("toolUseId"))] = path.name.partition(".")[0].removeprefix("agent-")
        return {
            message.call: read_subagent(
                folder / f"agent-{self._subagents[message.call]}.jsonl", log.parent, self._source, read
            )
            for message in self.chat.messages
            if message.work.get("action") == "delegate" and message.call in self._subagents
        }

    def _notified(self, text: str) -> None:
        """Note how each job ended that a notification names, by its id or its call's, and what teammates reported."""
        for notice in text.split(f"</{_NOTIFICATION[1:]}")[:-1]:
            head, _, report = notice.partition("<result>")
            code = _EXIT_CODE.search(_inside("summary", head))
            exit_code = int(code[1]) if code else {"completed": 0, "failed": 1}.get(_inside("status", head))
            for job in filter(None, (_inside("task-id", head), _inside("tool-use-id", head))):
                self._work.job_ended(job, report.rpartition("</result>")[0], exit_code)
        for message in text.split("</teammate-message>")[:-1]:
            # What a teammate sends as JSON only says that it is idle, or the like.
            if (sent := _TEAMMATE.search(message)) and not parsed(said := message[sent.end() :].strip()):
                self._work.job_ended(sent[1], said)

    def _add_details(self, messages: list[RawMessage], details: Json) -> None:
        for message in messages:
            if not isinstance(result := message.tool, ToolResult):
                continue
            result.details, named = details, _AGENT_ID.search(result.output[-1000:])
            if agent := string(details.get("agentId")) or (named and named[1]):
                self._subagents[message.call] = agent
            # The model was shown only the start of a long output. The log has more of it, and a file has all.
            if result.output.startswith("<persisted-output>") and (start := string(details.get("stdout"))):
                saved = string(details.get("persistedOutputPath"))
                end = _end_of_saved_output(saved, self._source) if saved else string(details.get("stderr"))
                result.output, result.is_cut = f"{start}\n{end}", not end if saved else len(start) >= _KEPT_OF_STDOUT

    def _messages(self, record: Json) -> list[RawMessage]:
        kind, message, attachment = (
            record.get("type"),
            mapping(record.get("message")),
            mapping(record.get("attachment")),
        )
        content = message.get("content")
        if kind == "attachment" and attachment.get("type") == "queued_command":
            kind, content = "user", attachment.get("prompt")
        if kind == "user":
            self._queue.delivered(text := _text_of(content), is_attached=bool(attachment))
            if without_injected(text).lstrip().startswith((_NOTIFICATION, "<teammate-message")):
                self._notified(text)
        elif kind == "assistant":
            self._queue.answered()
        if (
            kind not in ("user", "assistant")
            or any(map(record.get, _NOT_SPEECH))
            or message.get("model") == "<synthetic>"
        ):
            return []
        time, own_id = self._source.time(record.get("timestamp")), string(record.get("uuid"))
        if kind == "assistant":
            self.chat.unread_calls += sum("input" in block and not is_call(block) for block in mappings(content))
            return split_content("assistant", content, time, own_id)
        self._entrypoint = self._entrypoint or string(record.get("entrypoint"))
        messages = split_content("user", content, time, own_id, typed=typed_text)
        self._add_details(messages, mapping(record.get("toolUseResult")))
        blank = RawMessage("user", "", time, own_id)
        return self._attributed(record | attachment, _text_of(content).lstrip(), messages, blank)

    def _attributed(self, record: Json, text: str, messages: list[RawMessage], blank: RawMessage) -> list[RawMessage]:
        """Settle who wrote the prompt in a record of the type `user`. `blank` stands in if none was found."""
        prompt = next((message for message in messages if message.role == "user"), blank)
        origin = mapping(record.get("origin")).get("kind")
        self._names_a_person |= origin == "human" or record.get("promptSource") == "typed"
        self._names_a_person |= record.get("entrypoint") == "cli"
        if record.get("isMeta") or record.get("commandMode") == "task-notification":
            prompt.dropped = True
        elif origin not in (None, "human") or record.get("promptSource") == "system" or is_automatic(prompt.text):
            prompt.disown()
        elif text.startswith("<command-message>") and (name := _inside("command-name", text)):
            # This order marks a skill or a prompt of the user's own, whose name is part of the request.
            prompt.stored_text = f"/{name.lstrip('/')} {_inside('command-args', text).strip()}".strip()
            prompt.text = prompt.text or prompt.stored_text
            return [*messages, blank] if prompt is blank else messages
        elif prompt.text.startswith(_RUN_THE_PLAN) and (record.get("planContent") or _AFTER_THE_PLAN in text):
            return [*messages, _split_off_plan(prompt)]
        elif text.startswith("<bash-input>"):
            self._own_command = _inside("bash-input", text)
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")) and self._own_command:
            outcome = {"content": f"{_inside('bash-stdout', text)}\n{_inside('bash-stderr', text)}"}
            return exchange("Bash", {"command": self._own_command}, outcome, blank.time, blank.id, "typed")
        return messages


class _Queue:
    """Prompts typed while the agent was busy. Some releases log one that is taken in mid-turn nowhere else."""

    def __init__(self) -> None:
        self._waiting: list[tuple[str, object]] = []  # Each text, with the time at which it was typed.
        self._taken: list[RawMessage] = []
        self._answered: list[RawMessage] = []

    def apply(self, record: Json, source: Source) -> list[RawMessage]:
        """Follow one operation on the queue, and return the prompts that it hands to the agent."""
        operation, text = record.get("operation"), _text_of(record.get("content")).strip()
        named = [item for item in self._waiting if not text or item[0] == text]
        if operation == "enqueue":
            # The queue also carries commands, and notices from tasks and from other agents.
            if typed_text(text) and not (parsed(text) or is_automatic(text) or re.match(r"/[\w:-]+(?:\s|\Z)", text)):
                self._waiting = [*self._waiting[-_MAX_QUEUED:], (text, record.get("timestamp"))]
            return []
        # `dequeue` starts a turn, with a record of its own, and `popAll` puts the text back in the editor.
        gone = named[:1] if operation == "dequeue" else named
        self._waiting = [item for item in self._waiting if item not in gone]
        if operation != "remove":
            return []
        taken = [
            RawMessage(
                "user", typed_text(text), source.time(record.get("timestamp")), str(uuid5(NAMESPACE_OID, ascii(item)))
            )
            for item in gone
            for text in item[:1]
        ]
        self._taken += taken
        return taken

    def delivered(self, text: str, *, is_attached: bool) -> None:
        """Note the text of a record, which says better than the queue does who wrote it."""

        def is_in_it(queued: str) -> bool:
            return queued == text.strip() or f"\n{queued}\n" in f"\n{text}\n" or (len(queued) > 20 and queued in text)

        self._waiting = [item for item in self._waiting if not is_in_it(item[0])]
        for message in self._taken + (self._answered if is_attached else []):
            message.dropped |= is_in_it(message.text)

    def is_empty(self) -> bool:
        """Say whether no prompt is waiting."""
        return not self._waiting

    def answered(self) -> None:
        """Note a reply. The same words after it are a new prompt, unless they are attached as the queue's."""
        self._taken, self._answered = [], self._taken or self._answered


class _Tree:
    """The links between records. Rewinding leaves the old turns in the file, and hangs a new prompt beside them."""

    def __init__(self) -> None:
        self.loose_ends = 0  # Records that start a branch, or whose parent was not read.
        self._parents: dict[str, str] = {}
        self._messages: dict[str, list[RawMessage]] = {}
        self._last_spoken: dict[str, str] = {}  # For each record, itself or the nearest above that holds a message.
        self._prompts: defaultdict[str, list[str]] = defaultdict(list)  # By the message that they answer.

    def add(self, record: Json, messages: list[RawMessage], is_prompt: bool) -> None:
        key, parent = string(record.get("uuid")), string(record.get("parentUuid"))
        if not key or key in self._parents:
            if self._messages and not key:
                self._messages[next(reversed(self._messages))] += messages
            return
        above = self._last_spoken.get(parent)
        self.loose_ends += not above and (bool(parent) or not self._parents or (is_prompt and "parentUuid" in record))
        self._parents[key], self._messages[key] = parent if above else "", list(messages)
        is_spoken = any(message.text for message in messages)
        self._last_spoken[key] = above if above and not is_spoken else key
        if above and is_prompt:
            self._prompts[above].append(key)

    def drop_rewound(self) -> None:
        places = {key: place for place, key in enumerate(self._parents)}
        ends = dict(places)  # The place of the last record under each.
        for key, parent in reversed(self._parents.items()):
            if parent:
                ends[parent] = max(ends[parent], ends[key])
        # A branch that went on after its rival began belongs to a second terminal, and was not undone.
        rewound = {key for rivals in self._prompts.values() for key in rivals if ends[key] < places[rivals[-1]]}
        for key, parent in self._parents.items():
            if key in rewound or parent in rewound:
                rewound.add(key)
                for message in self._messages[key]:
                    message.dropped = True


def _text_of(content: object) -> str:
    return string(content) or "\n".join(string(block.get("text")) for block in mappings(content))


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _end_of_saved_output(named: str, source: Source) -> str:
    """Read the end of an output that Claude Code saved. Only its name is taken from the log, which may have moved."""
    log = source.on_disk
    if log and (path := own_file(log.with_suffix("") / "tool-results" / Path(named).name, log.parent)):
        with suppress(OSError), path.open("rb") as file:
            start = file.seek(max(path.stat().st_size - _END_OF_SAVED_OUTPUT, 0))
            text = file.read().decode(errors="replace")
            return text.partition("\n")[2] if start else text
    return ""


def _split_off_plan(prompt: RawMessage) -> RawMessage:
    """Claude Code writes this prompt when a plan is approved. The user chose it, but the words are the agent's."""
    plan = prompt.text.removeprefix(_RUN_THE_PLAN).partition(_AFTER_THE_PLAN)[0].strip()
    title = plan.partition("\n")[0].lstrip("# ").removeprefix("Plan: ")
    prompt.stored_text = f"Implement the plan: {title}"
    return RawMessage("assistant", APPROVED_PLAN + plan, prompt.time, prompt.id, "plan")
