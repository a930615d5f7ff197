"""Exports and logs that arrive packed."""

import io
import json
import zipfile

from memctl.ingest.importing import zstd
from tests.chats import chatgpt, codex, codex_header, jsonl, node, texts


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_an_export_in_a_second_zip_is_read_and_nothing_beside_it(memctl, workspace, tmp_path):
    export = json.dumps([chatgpt(node(1, None, "user", "Which cone for bisque?"), node(2, "1", "assistant", "04."))])
    inner = zipped({"conversations-000.json": export, "user.json": "{}"})
    (path := tmp_path / "export.zip").write_bytes(
        zipped({"Activity/Conversations__1.zip": inner, "profile.txt": "Ana"})
    )

    assert memctl("consolidate", "--no-llm", path).code == 0
    assert texts(workspace) == ["Which cone for bisque?", "04."]


def test_zips_are_opened_only_two_deep(memctl, tmp_path):
    data = zipped({"chat.txt": "User: hello\nAssistant: hello"})
    for _ in range(2):
        data = zipped({"inner.zip": data})
    (path := tmp_path / "deep.zip").write_bytes(data)
    assert "holds no conversations" in memctl("consolidate", "--no-llm", path).err


def test_a_packed_rollout_is_read_and_a_torn_one_is_named(memctl, workspace, tmp_path):
    packed = zstd.compress(jsonl(codex_header(), codex("user", "Rename the kiln module")).encode())
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "rollout.jsonl.zst").write_bytes(packed)
    (torn := tmp_path / "torn.jsonl.zst").write_bytes(packed[:20])

    assert memctl("consolidate", "--no-llm", tmp_path / "logs").code == 0
    assert texts(workspace) == ["Rename the kiln module"]
    assert "Cannot read" in memctl("consolidate", "--no-llm", torn).err


def test_a_manifest_says_what_to_download(memctl, tmp_path):
    (path := tmp_path / "manifest-1.json").write_text('{"files": [{"url": "https://example.com/conversations.zip"}]}')
    assert "Download the zips" in memctl("consolidate", "--no-llm", path).err
