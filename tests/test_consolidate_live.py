import pytest
from chats import CALL, RESULT, said, stored, texts

from memctl.jobs.consolidate.live import store_messages
from memctl.jobs.store import Store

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

    assert [[(found["role"], found["text"]) for found in map(store.index.records(own).get, own)] for own in ids] == [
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
