import json
from contextlib import suppress

import pytest
from chats import ANSWERED, ASKED, SAMPLES, TALK, jsonl, read, said, speech
from hypothesis import given, settings
from hypothesis import strategies as st

from memctl.base.errors import MemctlError
from memctl.formats import json_stream, registry
from memctl.ingest.message_ids import message_ids
from memctl.ingest.messages import as_messages
from memctl.records.times import now
from memctl.workspace import jsonl as records
from memctl.workspace.layout import TRANSCRIPTS

FIRST, SECOND = (jsonl(message).encode() for message in said(ASKED, ANSWERED))
JSON_SAMPLES = [name for name in SAMPLES if name in registry.JSON_FORMATS]


def gives_records_or_a_clear_error(content, format=None):
    with suppress(MemctlError):
        for chat in read(content, format=format)[1]:
            messages = as_messages(chat, "t1", message_ids("t1", chat.messages), "test", now())
            assert records.parse(TRANSCRIPTS, records.dump(messages).encode()) == (messages, [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"role": "user", "content": "torn', "not valid JSON"),
        (b'{"role": "user", "content":', "not valid JSON"),
        (b'{"role": "user",', "not valid JSON"),
        (b"\0\0\0\0", "not a JSON record"),
        (b"42", "not a JSON record"),
        (b"[oops", "not valid JSON"),
        (b"[1,", "not valid JSON"),
        (b'{"role": "user", "content": "caf\xe9"}', "not UTF-8"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b'{"a":' + b"1" * 5000 + b"}", "a number with"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_corrupt_line_is_named_and_the_rest_is_read(line, cause):
    content = FIRST + line + b"\n" + SECOND
    source, found = read(content, "chat.jsonl")

    [damage] = source.damage
    assert damage.startswith(f"chat.jsonl, line 2: {cause}")
    assert [[(turn.role, turn.text) for turn in chat.messages] for chat in found] == [TALK]


def test_a_corrupt_item_of_an_indented_list_spoils_only_itself():
    content = json.dumps(said(ASKED, "bad", ASKED, ANSWERED), indent=2).replace('"bad"', "bad")
    assert read(content)[0].damage == ["stdin, line 8: not valid JSON (expecting value)"]
    assert speech(content) == [TALK[0], *TALK]


def test_a_half_written_last_line_is_no_error_wherever_it_stops():
    last = '{"role": "user", "content": "caf\\u00e9 é", "n": -1.5e3, "seen": false}'.encode()
    for length in range(len(last)):
        source, [chat] = read(FIRST + last[:length], "chat.jsonl")
        assert (source.damage, len(chat.messages)) == ([], 1)


@pytest.mark.parametrize("cut", [1, 10])
def test_a_list_that_was_cut_off_is_an_error(cut):
    assert read(json.dumps(said(ASKED, ANSWERED))[:-cut], "chat.json")[0].damage


@pytest.mark.parametrize("format", JSON_SAMPLES)
@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_where_a_read_ends_makes_no_difference(format, chunk, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    monkeypatch.setattr(registry, "_HEAD", 40)
    assert speech(SAMPLES[format]) == TALK
    assert read(SAMPLES[format])[0].damage == []


def test_a_record_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD", 2**20)
    with pytest.raises(MemctlError, match="line 2: one record is longer than the limit of 1 MB"):
        read(jsonl(*said(ASKED, "x" * 2**21)))


def test_endless_damage_is_given_up_on():
    assert read(FIRST + b"{x\n" * 100_000)[0].damage[1000:] == ["stdin: gave up after 1,000 damaged lines"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"User: caf\xe9", "chat.txt", "line 1: not UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "photo.txt", "is not text"),
        (b"a,b\n1,2\n", "table.csv", "not in a format"),
        (b'{"name": "shop"}', "package.json", "holds no messages"),
        (b"(\xb5/\xfd", "rollout.jsonl.gz", "is compressed"),
    ],
)
def test_what_is_not_a_transcript_is_refused_with_the_cause(content, name, cause):
    with pytest.raises(MemctlError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    ("hostile", "kept"),
    [
        ("\x1b[31mred\x1b[0m\x1b]0;title\x07\0", "red"),
        ("a\udc00b\ud800", "a\ufffdb\ufffd"),
        ("a\u2028<|endoftext|>",) * 2,
    ],
)
def test_hostile_text_is_made_harmless(hostile, kept):
    assert speech(jsonl(*said(hostile))) == [("user", kept)]


@pytest.mark.parametrize("format", SAMPLES)
@settings(max_examples=60)
@given(data=st.data())
def test_damaged_bytes_give_messages_or_a_clear_error(format, data):
    content = SAMPLES[format].encode()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 40))
    patch = data.draw(st.binary(max_size=4) | st.sampled_from([b"\n", b'"', b"[", b"}", b"\\ud800", b"null"]))
    gives_records_or_a_clear_error(content[:start] + patch + content[end:])


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


@pytest.mark.parametrize("format", JSON_SAMPLES)
def test_any_value_of_any_wrong_type_gives_messages_or_a_clear_error(format):
    text = SAMPLES[format].removeprefix("Exporting session: s1\n")
    document = [json.loads(line) for line in text.splitlines()] if text.endswith("\n") else [json.loads(text)]
    for holder, key in list(places(document)):
        right = holder[key]
        for holder[key] in (None, True, -1.5, "\udc00", [[]], [{}], {"type": []}):
            gives_records_or_a_clear_error(jsonl(*document), format)
        holder[key] = right
