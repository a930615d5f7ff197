import pytest

from memctl.language.triggers import is_triggered, key_of, keys_in, split_triggers, with_triggers


@pytest.mark.parametrize(
    ("line", "said", "triggers"),
    [
        ("Tag it (when: /release, npm publish)", "Tag it", {"when": ["/release", "npm publish"]}),
        ("Test first (Before: `git push`).", "Test first", {"before": ["git push"]}),
        ("Both (when: a) (before: b)", "Both", {"when": ["a"], "before": ["b"]}),
        ("Typed (when: src/*.{ts,tsx}, eval())", "Typed", {"when": ["src/*.{ts,tsx}", "eval()"]}),
        ("It fails (when: it rains) at night", "It fails (when: it rains) at night", {}),
        ("No term (when: )", "No term (when: )", {}),
        ("(when: alone)", "(when: alone)", {}),
    ],
)
def test_triggers_are_read_from_the_end_of_a_line(line, said, triggers):
    assert split_triggers(line) == (said, triggers)


def test_triggers_are_added_to_those_that_a_line_has():
    assert with_triggers("Tag it (when: a)", ["b", "a"], ["c"]) == "Tag it (when: a, b) (before: c)"


@pytest.mark.parametrize(
    ("term", "text", "path", "matches"),
    [
        ("git push", "cd app && GIT   push origin", "", True),
        ("git push", "git pushd", "", False),
        ("/release", "/release 1.2", "", True),
        ("/release", "open docs/release notes", "", False),
        ("create_issue", "mcp__tracker__create_issue", "", True),
        ("发布", "请发布新版本", "", True),
        ("deps.yaml", "", ".github/Deps.yaml", True),
        ("deps.yaml", "", "olddeps.yaml", False),
        ("db/migrations/", "", "api/db/migrations/0001.py", True),
        ("src/**/*.{ts,tsx}", "", "src/app.tsx", True),
        ("src/**/*.{ts,tsx}", "", "src/deep/er/app.ts", True),
        ("src/*.ts", "", "src/deep/app.ts", False),
        ("**/schema.sql", "", "schema.sql", True),
        ("test*.py", "", "tests/testslots.py", True),
        ("a{b", "", "c", False),
    ],
)
def test_a_term_matches_whole_words_or_a_path_and_is_found_by_its_key(term, text, path, matches):
    assert is_triggered(term, text, [path]) == matches
    assert not matches or key_of(term) in keys_in(f"{text} {path}")
