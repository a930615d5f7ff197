import pytest

from memctl.language.markup import code_blocks, front_matter_length, outside_fences, split_front_matter, without_code


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("---\nname: deploy\n---\nBody", "name: deploy\n"),
        ("\ufeff---\r\nname: deploy\r\n---\r\nBody", "name: deploy\r\n"),
        ("\n\n--- \n# About it\nname: deploy\n\n---  \nBody", "# About it\nname: deploy\n\n"),
    ],
)
def test_front_matter_is_found_as_people_save_it(text, header):
    assert split_front_matter(text) == (header, "Body")
    assert front_matter_length(text.splitlines(keepends=True)) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    ["", "---", "---\nname: deploy\n", "---\nA ruled paragraph\n---\n", "---\n---\na: b\n---", "Hi\n---\na: b\n---"],
)
def test_rules_and_unclosed_headers_are_not_front_matter(text):
    assert split_front_matter(text) == ("", text)


def test_a_block_ends_only_at_a_fence_as_long_as_its_own():
    text = "Before\n````md\n```\ninner\n```\n````\nAfter\n~~~\nopen"
    assert [text[start:end] for start, end in code_blocks(text)] == ["\n````md\n```\ninner\n```\n````", "\n~~~\nopen"]


def test_code_is_removed_even_from_the_middle_of_a_line():
    assert without_code("Run ```make``` first.\n```\nnever closed").split() == ["Run", "first."]


def test_an_unclosed_fence_hides_no_lines():
    assert outside_fences(["a", "```", "b", "```", "```c```", "```", "d"]) == [0, 4, 5, 6]


def test_front_matter_is_read_as_yaml_and_where_that_fails_as_written():
    header = """Title: "Tabs, \\"not\\" spaces"
description: >
  Folded over
  two lines
globs: *.ts,*.tsx
note: Use when: deploying
paths:
- src/**
- docs
metadata:
  type: feedback
  title: Nested
"""
    assert split_front_matter(f"---\n{header}---\nBody").fields() == {
        "title": 'Tabs, "not" spaces',
        "description": "Folded over two lines",
        "globs": "*.ts,*.tsx",
        "note": "Use when: deploying",
        "paths": "src/**, docs",
        "type": "feedback",
    }
