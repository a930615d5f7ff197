import json

import pytest
from chats import CALL, RESULT, said, stored, texts, write

from memctl.compression.live import store_messages
from memctl.store import Store

SYSTEM = {"role": "system", "content": "Be brief."}
SUMMARY = {"role": "user", "content": "[Previous conversation summary]\nThey spoke of clay."}


@pytest.fixture
def store(workspace):
    with Store.open(workspace) as opened:
        yield opened


def test_every_message_can_be_found_again_whole_by_its_ids(store):
    output = "line\n" * 2000 + "TOKEN=abc123"
    messages = [SYSTEM, *said("Look.", ["Looking.", CALL], [{**RESULT, "content": output}], "")]

    ids = store_messages(store, messages)

    assert [
        [(found["role"], found["text"]) for found in map(store.index.stored_by_id(own).get, own)] for own in ids
    ] == [
        [("system", "Be brief.")],
        [("user", "Look.")],
        [("assistant", "Looking."), ("tool", 'shell({"command": "ls"})')],
        [("tool", "line\n" * 2000 + "TOKEN=[REDACTED]")],
        [],
    ]
    assert store_messages(store, messages) == ids


@pytest.mark.parametrize("summary", [[SUMMARY], []])
def test_a_conversation_that_was_compressed_and_went_on_is_stored_once(store, workspace, summary):
    first = [SYSTEM, *said("clay", "Sure?", "ok", "Done.", "glaze", "Which?")]
    second = [SYSTEM, *summary, *first[-2:], *said("ok", "Done.")]
    third = [*second, *said("kiln")]

    ids = [store_messages(store, messages) for messages in (first, second, second, third, third)]

    assert texts(workspace) == ["Be brief.", "clay", "Sure?", "ok", "Done.", "glaze", "Which?", "ok", "Done.", "kiln"]
    assert len({message["conversation"] for message in stored(workspace)}) == 1
    assert ids[1][-4:-2] == ids[0][-2:]
    assert ids[1] == ids[2] == ids[3][:-1]


def test_another_conversation_that_ends_alike_is_its_own(store, workspace):
    store_messages(store, said("clay", "Done."))
    store_messages(store, said("glaze", "Done.", "kiln"))
    assert sorted(texts(workspace)) == ["Done.", "Done.", "clay", "glaze", "kiln"]


def test_a_last_message_that_was_said_before_is_not_taken_for_the_earlier_one(store, workspace):
    first = said("clay", "Done.", "glaze", "Done.", "kiln", "Done.")
    store_messages(store, first)
    store_messages(store, [*first[2:], *said("shelf", "Done.")])
    assert texts(workspace) == ["clay", "Done.", "glaze", "Done.", "kiln", "Done.", "shelf", "Done."]


def test_what_compress_gives_back_is_not_stored_again(memctl, workspace):
    messages, outputs = [SYSTEM], []
    for round in range(4):
        for step in (f"{round}a", f"{round}b"):
            outputs.append(" ".join(f"row {step} {number}" for number in range(300)))
            call, result = {**CALL, "id": step}, {**RESULT, "tool_use_id": step, "content": outputs[-1]}
            messages += said(f"Read {step}.", [call], [result], f"Read it: {step}.")
        messages = memctl("compress", "--budget", 3000, "--no-llm", stdin=json.dumps(messages)).json

    assert [text for text in texts(workspace) if "row" in text] == outputs
    assert len(texts(workspace)) == 1 + 8 * 4


def test_a_forgotten_message_does_not_come_back_with_the_next_call(store, workspace, memctl):
    first = said("clay", "Sure?", "Ana is in hospital", "I see.")
    ids = store_messages(store, first)
    assert memctl("forget", ids[2][0], "--yes").code == 0
    with Store.open(workspace) as reopened:
        store_messages(reopened, [SUMMARY, *first[2:], *said("kiln")])
    assert texts(workspace) == ["clay", "Sure?", "I see.", "kiln"]


LONG_RESULT = [{**RESULT, "content": "a row\n" * 300 + "the end"}]
WITH_TOOLS = [SYSTEM, *said("Ask Zoltan.", ["Looking.", CALL], LONG_RESULT, "Done.", "I live in Porto.")]


def test_a_chat_that_was_compressed_is_not_imported_again_even_if_forgotten(memctl, workspace):
    chat = write("chat.json", json.dumps(WITH_TOOLS))
    assert memctl("compress", chat, "--budget", 300).code == 0
    memctl("forget", "Zoltan", "--yes")
    assert memctl("consolidate", chat, "--json").json["messages"] == 0


def test_compressing_an_imported_chat_adds_only_what_the_import_left_out(memctl, store, workspace):
    memctl("consolidate", write("chat.json", json.dumps(WITH_TOOLS)))
    before = texts(workspace)
    ids = store_messages(store, WITH_TOOLS)
    store_messages(store, [SYSTEM, SUMMARY, *WITH_TOOLS[-1:], {"role": "assistant", "content": "Noted."}])
    assert texts(workspace) == [*before, "Be brief.", LONG_RESULT[0]["content"], "Noted."]
    assert store.index.stored_by_id(ids[3])[ids[3][0]]["text"].endswith("the end")


def test_protecting_a_tool_that_was_never_called_is_pointed_out(memctl, workspace):
    chat = write("chat.json", json.dumps(WITH_TOOLS))
    assert "'shlel'" in memctl("compress", chat, "--budget", 300, "--protect", "shlel").err


def test_dream_learns_from_what_compress_saved(memctl, workspace):
    memctl("compress", write("chat.json", json.dumps(WITH_TOOLS)), "--budget", 300)
    memctl("dream")
    assert "I live in Porto" in (workspace / "USER.md").read_text()
