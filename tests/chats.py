"""Small transcripts in every format, and ways to see what comes of one."""

import io
import json
from pathlib import Path

from memctl.formats.chat import Source
from memctl.formats.registry import read_chats
from memctl.ingest.clean import tidy

AT = "2026-03-04T10:05:00Z"
EPOCH = 1772618700
ASKED, ANSWERED = "The kiln fires on Tuesdays.", "Noted, Tuesdays."
TALK = [("user", ASKED), ("assistant", ANSWERED)]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def said(*texts, **fields):
    """Messages that take turns, the user first."""
    return [{"role": ("user", "assistant")[n % 2], "content": text, **fields} for n, text in enumerate(texts)]


def uuid(number):
    return f"00000000-0000-4000-8000-{number:012}"


def text_blocks(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def claude(number, role, content, **fields):
    record = {"type": role, "uuid": uuid(number), "sessionId": uuid(0), "timestamp": AT, "cwd": "/srv/pottery"}
    return record | {"message": {"role": role, "content": content}} | fields


def codex_header(session="s1", **fields):
    return {"type": "session_meta", "payload": {"id": session, "cwd": "/srv/pottery", "timestamp": AT, **fields}}


def codex(role, *texts):
    payload = {"type": "message", "role": role, "content": text_blocks(*texts, kind="input_text")}
    return {"timestamp": AT, "type": "response_item", "payload": payload}


def gemini(number, kind, content, **fields):
    return {"id": uuid(number), "timestamp": AT, "type": kind, "content": content, **fields}


def pi(key, parent, role, content):
    message = {"role": role, "content": content}
    return {"type": "message", "id": key, "parentId": parent, "timestamp": AT, "message": message}


def node(number, parent, role, *parts, **fields):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"id": uuid(number), "author": {"role": role}, "create_time": EPOCH + number, "content": content}
    return {str(number): {"parent": parent and str(parent), "message": message | fields}}


def chatgpt(*nodes, leaf="2", **fields):
    mapping = {key: value for found in nodes for key, value in found.items()}
    return {"conversation_id": "c1", "create_time": EPOCH, "current_node": leaf, "mapping": mapping, **fields}


def claude_ai(number, sender, text, **fields):
    return {"uuid": uuid(number), "sender": sender, "created_at": AT, "text": text, **fields}


def opencode(number, role, *parts, **info):
    return {"info": {"id": f"msg_{number}", "role": role, "time": {"created": EPOCH * 1000}, **info}, "parts": parts}


def copilot(number, kind, **data):
    return {"type": kind, "id": uuid(number), "timestamp": AT, "data": data}


GEMINI_HEADER = {"sessionId": "s1", "projectHash": "0" * 64, "startTime": AT}
PI_HEADER = {"type": "session", "id": "s1", "timestamp": AT, "cwd": "/srv/pottery"}
NANOBOT_HEADER = {"_type": "metadata", "key": "cli:direct"}
CALL = {"type": "tool_use", "id": "c1", "name": "shell", "input": {"command": "ls"}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "glaze.txt"}

# In each, the speech is TALK, at AT; all the rest is noise of a kind that the format has.
SAMPLES = {
    "claude-code": jsonl(
        {"type": "queue-operation", "content": "noise"},
        {"type": "api-request-blob", "message": {"role": "user", "content": "noise"}},
        claude(1, "user", "<command-name>/model</command-name><command-args>noise</command-args>"),
        claude(2, "user", "noise", isMeta=True),
        claude(3, "user", f"<system-reminder>noise</system-reminder>{ASKED}"),
        claude(4, "assistant", [{"type": "thinking", "thinking": "noise"}, CALL]),
        claude(5, "user", [RESULT]),
        claude(6, "user", "noise", isSidechain=True),
        claude(7, "assistant", text_blocks(ANSWERED)),
        claude(8, "user", "noise", isCompactSummary=True),
        claude(9, "user", text_blocks("[Request interrupted by user]")),
    ),
    "codex": jsonl(
        codex_header(),
        codex("developer", "noise"),
        codex("user", "# AGENTS.md instructions for noise", "<environment_context>noise</environment_context>"),
        codex("user", f"# Context from my IDE setup:\nnoise\n## My request for Codex:\n{ASKED}", "<image name=a>"),
        {"type": "event_msg", "payload": {"type": "user_message", "message": ASKED}},
        codex("assistant", ANSWERED),
        codex("user", "noise"),
        codex("assistant", "noise"),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        {"type": "compacted", "payload": {"message": "noise"}},
    ),
    "gemini": jsonl(
        GEMINI_HEADER,
        gemini(1, "user", "<session_context>noise</session_context>"),
        gemini(2, "user", [{"text": f"<hook_context>noise</hook_context>{ASKED}"}]),
        gemini(3, "gemini", ""),
        gemini(3, "gemini", [{"text": "noise", "thought": True}, {"text": ANSWERED}], toolCalls=[{"name": "ls"}]),
        {"$patch": {"removeIds": [uuid(2)]}},
        gemini(4, "info", "noise"),
        gemini(5, "user", "noise"),
        gemini(6, "gemini", "noise"),
        {"$rewindTo": uuid(5)},
    ),
    "chatgpt": json.dumps(
        [
            chatgpt(
                node(9, None, "user", "noise", metadata={"is_visually_hidden_from_conversation": True}),
                node(1, 9, "user", ASKED, create_time=None),
                node(3, 1, "assistant", "noise"),
                node(4, 1, "assistant", "print(1)", recipient="python"),
                node(2, 4, "assistant", "Noted,【6†source】 \ue203Tuesdays\ue204.\ue200cite\ue202turn0\ue201"),
            ),
            chatgpt(node(2, None, "user", "noise"), is_do_not_remember=True),
        ],
        indent=1,
    ),
    "claude-ai": json.dumps(
        [
            {
                "uuid": "c1",
                "chat_messages": [
                    claude_ai(
                        2, "assistant", "noise", content=text_blocks(f"<antThinking>noise</antThinking>{ANSWERED}")
                    ),
                    claude_ai(1, "human", ASKED, attachments=[{"file_name": "a.txt", "extracted_content": "noise"}]),
                ],
            },
            {"uuid": "c2", "chat_messages": [claude_ai(3, "human", "")]},
        ]
    ),
    "pi": jsonl(
        PI_HEADER,
        pi(
            "a",
            None,
            "user",
            f'Sender (untrusted metadata):\n```json\n{{"id": "noise"}}\n```\n\n[Wed 2026-03-04 10:05 UTC] {ASKED}',
        ),
        pi("b", "a", "assistant", "noise"),
        {"type": "compaction", "id": "c", "parentId": "a", "summary": "noise"},
        pi("d", "c", "assistant", [{"type": "thinking", "thinking": "noise"}, *text_blocks(ANSWERED)]),
        pi("e", "d", "user", "Check for noise. If nothing needs attention, reply HEARTBEAT_OK."),
        pi("f", "e", "assistant", "HEARTBEAT_OK"),
    ),
    "opencode": "Exporting session: s1\n"
    + json.dumps(
        {
            "info": {"id": "s1", "directory": "/srv/pottery"},
            "messages": [
                opencode(
                    1, "user", {"type": "text", "text": "noise", "synthetic": True}, *text_blocks(ASKED), summary={}
                ),
                opencode(2, "assistant", {"type": "reasoning", "text": "noise"}, *text_blocks(ANSWERED)),
                opencode(3, "assistant", *text_blocks("noise"), summary=True),
            ],
        }
    ),
    "llm": json.dumps([{"id": "1", "datetime_utc": AT[:-1], "system": "noise", "prompt": ASKED, "response": ANSWERED}]),
    "nanobot": jsonl(
        NANOBOT_HEADER,
        *said("/noise", timestamp=AT, _command=True),
        *said(f"{ASKED}\n\nnoise", ANSWERED, timestamp=AT, _runtime_context={"version": 1, "suffix": "noise"}),
        *said("noise", timestamp=AT, _automation_turn={}),
    ),
    "messages": jsonl(
        {"role": "system", "content": "noise"},
        *said(text_blocks(ASKED), f"<think>noise</think>{ANSWERED}<|im_end|>", timestamp=AT),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": {"name": "ls"}}]},
        {"role": "tool", "tool_call_id": "c1", "content": "glaze.txt"},
    ),
    "copilot-cli": jsonl(
        copilot(1, "session.start", sessionId="s2", startTime=AT, context={"cwd": "/srv/pottery"}),
        copilot(12, "user.message", content=ASKED, transformedContent="noise"),
        copilot(13, "user.message", content="noise") | {"agentId": "a1"},
        copilot(14, "assistant.message", content=ANSWERED, reasoningText="noise"),
        copilot(15, "user.message", content="noise"),
        copilot(16, "session.snapshot_rewind", upToEventId=uuid(15)),
    ),
    "open-webui": json.dumps(
        [
            {
                "id": "w1",
                "chat": {
                    "history": {
                        "currentId": "c",
                        "messages": {
                            "a": {"role": "user", "content": ASKED, "timestamp": EPOCH, "parentId": None},
                            "c": {
                                "role": "assistant",
                                "content": f'<details type="reasoning" done="true">noise</details>\n{ANSWERED}',
                                "parentId": "a",
                            },
                            "b": {"role": "assistant", "content": "noise", "parentId": "a"},
                        },
                    }
                },
            }
        ]
    ),
    "cline": json.dumps(
        said(
            text_blocks(f"<task>\n{ASKED}\n</task>", "<environment_details>noise</environment_details>"),
            f"<thinking>noise</thinking>\n<attempt_completion>\n<result>\n{ANSWERED}\n</result>\n</attempt_completion>",
            "[ERROR] You did not use a tool in your previous response! noise",
            ts=EPOCH * 1000,
        )
    ),
    "specstory": (
        "<!-- Generated by SpecStory, Markdown v2.1.0 -->\n\n# 2026-03-04 10:05:00Z\n\n"
        f"<!-- Claude Code Session {uuid(0)} (2026-03-04 10:05:00Z) -->\n\n"
        f"_**User (2026-03-04 10:05:00Z)**_\n\n{ASKED}\n\n---\n\n_**Agent (opus 2026-03-04 10:05:09Z)**_\n\n"
        f"<think><details><summary>Thought Process</summary>\nnoise\n</details></think>\n\n{ANSWERED}\n\n---\n\n"
        "_**User - sidechain (2026-03-04 10:06:00Z)**_\n\nnoise\n"
    ),
    "aider": (
        "# aider chat started at 2026-03-04 10:05:00Z\n\n> noise  \n\n#### /add noise.py  \n> Added noise  \n\n"
        f"#### /ask {ASKED}  \n\n####  {ASKED}  \n\n{ANSWERED}\n\n> Tokens: noise\nCost: noise  \n"
    ),
    "text": f"Noise of a title\n\nSystem: noise\n[{AT}] USER: {ASKED}\n\n**Assistant:** {ANSWERED}\n",
}


def read(content, name=None, format=None):
    """The source, and its chats with their turns as they would be stored."""
    source = Source(name or "stdin", Path(name) if name else None)
    data = content if isinstance(content, bytes) else content.encode()
    chats = list(read_chats(io.BufferedReader(io.BytesIO(data)), source, format))
    for chat in chats:
        chat.messages = [message for message in tidy(chat.messages) if not message.dropped]
    return source, [chat for chat in chats if chat.messages]


def turns(content, name=None):
    return [turn for chat in read(content, name)[1] for turn in chat.messages]


def speech(content, name=None):
    return [(turn.role, turn.stored_text or turn.text) for turn in turns(content, name) if turn.role != "tool"]


def stored(workspace):
    files = sorted((workspace / "memory" / "transcripts").rglob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def texts(workspace):
    return [message["text"] for message in stored(workspace) if "text" in message]


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else jsonl(*content), encoding="utf-8")
    return path
