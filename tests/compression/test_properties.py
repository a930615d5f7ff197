"""Generated conversations in each form, checked against the providers' rules."""

import copy
import json
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from provider_rules import WAITING, blocks, check_anthropic, check_chat, check_responses, signature

from memctl import compress
from memctl.base.errors import MemctlError
from memctl.base.tokens import count_tokens

SUMMARY = "[Previous conversation summary]"
PIXELS = "QUJD" * 500
rarely = st.sampled_from([False, False, False, True])
sizes = st.sampled_from([1, 3, 12, 60])
steps = st.tuples(st.lists(sizes, min_size=1, max_size=3), st.booleans(), st.sampled_from(["read", "read", "vault"]))
turns = st.tuples(sizes, rarely, st.lists(steps, max_size=4))


class Chat:
    """Builds a conversation in the form of OpenAI's chat API. `fixed` lists what has to survive, besides the end."""

    def __init__(self, draw):
        self.draw, self.numbers, self.messages, self.fixed = draw, count(), [], []
        self.open()
        for size, has_image, calls in draw(st.lists(turns, min_size=2, max_size=5)):
            self.request(self.text(size), has_image)
            self.last_request = self.messages[-1]
            for outputs, speaks, tool in calls:
                results = {f"call_{next(self.numbers)}": self.text(output) for output in outputs}
                self.call(self.text(1) if speaks else None, tool, list(results))
                self.answer(results)
            self.call(self.text(size), "", [])
        if draw(st.booleans()):
            self.call(None, "vault", [WAITING])

    def __repr__(self):
        return json.dumps(self.messages)

    def text(self, size):
        number = next(self.numbers)
        return f"Note {number} is about src/part_{number}.py. " + "Never skip the 日本語 check_all step. " * size

    def body(self, messages):
        return messages

    def keep(self, message):
        self.messages.append(message)
        self.fixed.append(message)

    def open(self):
        self.keep({"role": "system", "content": "Be careful."})

    def request(self, text, has_image):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}}
        if self.draw(rarely):
            self.keep({"role": "developer", "content": self.text(1)})
        self.messages.append(
            {"role": "user", "content": [{"type": "text", "text": text}, image] if has_image else text}
        )

    def call(self, text, tool, ids):
        calls = [{"id": id, "type": "function", "function": {"name": tool, "arguments": "{}"}} for id in ids]
        self.messages.append({"role": "assistant", "content": text, "tool_calls": calls, "unknown": {"kept": [1]}})

    def answer(self, results):
        self.messages += [{"role": "tool", "tool_call_id": id, "content": output} for id, output in results.items()]

    def check(self, output):
        check_chat(output)


class Anthropic(Chat):
    def body(self, messages):
        return {"model": self.model, "messages": messages} if self.model else messages

    def open(self):
        self.model, self.orders = self.draw(st.sampled_from([None, "claude-opus-5-5", "claude-opus-4-8"])), []
        if self.draw(rarely):
            self.keep({"role": "assistant", "content": [{"type": "compaction", "content": self.text(3)}]})

    def request(self, text, has_image):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
        self.messages.append({"role": "user", "content": [{"type": "text", "text": text}] + [image] * has_image})

    def call(self, text, tool, ids):
        if self.messages[-1]["role"] == "user" and self.draw(rarely):
            self.instruct(self.text(1))
        if self.draw(rarely):
            self.messages.append({"role": "assistant", "content": [self.thinking()]})
        calls = [{"type": "tool_use", "id": id, "name": tool, "input": {}} for id in ids]
        said = [self.thinking(), {"type": "text", "text": text}] if text else []
        self.messages.append({"role": "assistant", "content": said + calls})

    def thinking(self):
        return {"type": "thinking", "thinking": "Hmm. " * self.draw(sizes), "signature": signature(self.messages)}

    def instruct(self, text):
        expiry = {"clear_at": "next_user_message"} if self.draw(rarely) else {}
        content = [{"type": "text", "text": text}] if self.draw(rarely) else text
        self.messages.append({"role": "system", "content": content, **expiry})
        self.orders += [] if expiry else [text]

    def answer(self, results):
        answers = [{"type": "tool_result", "tool_use_id": id, "content": output} for id, output in results.items()]
        self.messages.append({"role": "user", "content": answers})

    def check(self, output):
        check_anthropic(output, binds_thinking=self.model != "claude-opus-4-8")
        lasting = [message for message in output if message["role"] == "system" and "clear_at" not in message]
        said = "\n".join(text for message in lasting for text in texts(message))
        places = [said.index(order) for order in self.orders]
        assert places == sorted(places)


class Responses(Chat):
    def body(self, messages):
        return {"model": "gpt-5", "instructions": "Be careful.", "input": messages}

    def open(self):
        self.replies, self.kinds = [], {}
        if self.draw(rarely):
            self.keep({"type": "compaction", "encrypted_content": PIXELS[:200]})

    def request(self, text, has_image):
        if self.draw(rarely):
            self.keep(self.item(self.draw(st.sampled_from(["configuration_update", "item_reference", "hologram"]))))
        self.messages.append({"role": "user", "content": [{"type": "input_text", "text": text}]})

    def item(self, kind, **fields):
        return {"type": kind, "id": f"id_{next(self.numbers)}", **fields}

    def call(self, text, tool, ids):
        done = {"status": "completed"}
        reply = [self.item("reasoning", summary=[], encrypted_content=PIXELS[:99])] * self.draw(st.booleans())
        if self.draw(rarely):
            reply.append(self.item("web_search_call", action={"type": "search", "query": self.text(0)}, **done))
        if self.draw(rarely) and self.draw(rarely):
            self.fixed.append(self.item("hologram_call"))
            reply.append(self.fixed[-1])
        if text:
            said = [{"type": "output_text", "text": text, "annotations": []}]
            reply.append(self.item("message", role="assistant", content=said, **done))
        shapes = {
            "function_call": {"name": tool, "arguments": "{}"},
            "shell_call": {"action": {"commands": ["make"]}},
            "local_shell_call": {"action": {"type": "exec", "command": ["make"], "env": {}}},
            "apply_patch_call": {"operation": {"type": "delete_file", "path": "a.py"}},
            "computer_call": {"pending_safety_checks": [], "action": {"type": "screenshot"}},
            "mcp_approval_request": {"name": tool, "arguments": "{}", "server_label": "docs"},
        }
        for id in ids:
            kind = self.kinds[id] = "function_call" if tool == "vault" else self.draw(st.sampled_from(list(shapes)))
            link = {"id": id} if kind == "mcp_approval_request" else {"call_id": id, **done}
            reply.append(self.item(kind, **shapes[kind]) | link)
        self.messages += reply
        self.replies += [reply] * (reply[0]["type"] == "reasoning")

    def answer(self, results):
        approved = []
        for id, output in results.items():
            shapes = {
                "function_call": {"output": output},
                "shell_call": {"output": [{"stdout": output, "stderr": "", "outcome": {"type": "timeout"}}]},
                "apply_patch_call": {"output": output, "status": "completed"},
                "computer_call": {"output": {"type": "computer_screenshot", "file_id": "file_1"}},
            }
            if (kind := self.kinds[id]) == "mcp_approval_request":
                self.messages.append({"type": "mcp_approval_response", "approval_request_id": id, "approve": True})
                fields = {"name": "read", "arguments": "{}", "server_label": "docs", "output": output}
                approved.append(self.item("mcp_call", approval_request_id=id, **fields))
            elif kind == "local_shell_call":
                self.messages.append({"type": f"{kind}_output", "id": id, "output": output})
            else:
                self.messages.append({"type": f"{kind}_output", "call_id": id, **shapes[kind]})
        self.messages += approved

    def check(self, output):
        check_responses(output, self.replies)


def conversations(form):
    return st.composite(lambda draw: form(draw))()


def texts(message):
    plain = [message[key] for key in ("content", "output") if isinstance(message.get(key), str)]
    said = [block["text"] for block in blocks(message, "text", "input_text", "output_text")]
    printed = [chunk["stdout"] for chunk in message["output"]] if message.get("type") == "shell_call_output" else []
    return plain + said + printed + [block["content"] for block in blocks(message, "tool_result")]


def without_thinking(message):
    thoughts = blocks(message, "thinking")
    return message | {"content": [b for b in message["content"] if b not in thoughts]} if thoughts else message


def attempt(body, share, **options):
    budget = int(compress(body, 10**9)["tokens_before"] * share)
    try:
        return compress(body, budget, **options)
    except MemctlError as error:
        assert "must be kept" in str(error)
        assume(False)


@pytest.mark.parametrize("form", [Chat, Anthropic, Responses])
def test_the_output_is_within_budget_in_order_and_valid(form, thorough):
    strategies, recents = (
        st.sampled_from(["sliding-window", "selective", "deletion"]),
        st.sampled_from([0, 300, 20_000]),
    )

    @settings(max_examples=1500 if thorough else 70, phases=[Phase.generate])
    @given(conversations(form), strategies, st.floats(0.3, 0.99), recents, st.booleans(), st.booleans())
    def check(chat, strategy, share, recent, protects, pins):
        messages, original = chat.messages, copy.deepcopy(chat.messages)
        chat.check(messages)
        options = {"protect": ["vault"] * protects, "pin": [2] * pins, "keep_recent": recent, "strategy": strategy}
        report = attempt(chat.body(messages), share, **options)
        output = report["messages"]

        assert messages == original
        chat.check(output)
        assert sum(count_tokens(text) for message in output for text in texts(message)) <= report["budget"]
        assert compress(chat.body(output), report["budget"])["tokens_before"] == report["tokens_after"]
        assert report["tokens_after"] <= report["budget"]

        def stays_put(message):
            is_summary = str(message.get("content")).startswith(SUMMARY)
            return not is_summary and not (form is Anthropic and message["role"] == "system")

        actions = {cut["position"]: cut["action"] for cut in report["cut"]}
        positions = [n for n, message in enumerate(messages) if actions.get(n) != "removed" and stays_put(message)]
        for position, message in zip(positions, filter(stays_put, output), strict=True):
            assert (message == messages[position]) == (position not in actions)

        guarded = [message for message in messages if protects and '"vault"' in json.dumps(message)]
        plain = list(map(without_thinking, output))
        for message in map(
            without_thinking, [*chat.fixed, chat.last_request, messages[-1], *guarded, *messages[2:3] * pins]
        ):
            assert message in plain or message.get("content") == [] or not stays_put(message)

    check()


@pytest.mark.parametrize("form", [Chat, Anthropic, Responses])
@settings(max_examples=3, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_every_cut_text_can_be_found_again(memctl, form, data):
    chat = data.draw(conversations(form))
    report = attempt(chat.body(chat.messages), 0.8)
    assert report["cut"]
    for cut in report["cut"]:
        shown = "".join(memctl("show", id).out for id in cut["ids"])
        for text in texts(chat.messages[cut["position"]]):
            assert text.strip() in shown


def test_what_came_before_a_compaction_block_goes_so_that_the_block_is_first():
    def turn(number):
        return [{"role": role, "content": f"Part {number}. " * 40} for role in ("user", "assistant")]

    compacted = {"role": "assistant", "content": [{"type": "compaction", "content": "So far: parts 0 and 1."}]}
    messages = [*turn(0), turn(1)[0], compacted, *(message for number in range(2, 12) for message in turn(number))]

    output = compress(messages, 1200)["messages"]

    check_anthropic(output, binds_thinking=True)
    assert (output[0], output[1]["content"][: len(SUMMARY)]) == (compacted, SUMMARY)
