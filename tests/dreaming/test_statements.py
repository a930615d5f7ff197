import pytest

from memctl.dreaming.statements import explicit_claims
from memctl.evidence.quotes import find_quotes


def said(text, role="user", **extra):
    at = "2023-05-08T10:00:00+00:00"
    return {"id": "m1", "conversation": "t", "at": at, "role": role, "text": text, "source": "test", **extra}


@pytest.mark.parametrize(
    ("text", "line", "kind"),
    [
        ("Hi! My name is Ana. What can you do?", "My name is Ana", "identity"),
        ("By the way, I live in Porto, so what should I wear?", "I live in Porto", "identity"),
        ("I work as a nurse at St. Mary's.", "I work as a nurse at St. Mary's", "identity"),
        ("I’m severely allergic to peanuts!", "I’m severely allergic to peanuts", "identity"),
        ("我对花生过敏。", "我对花生过敏", "identity"),
        ("I don't eat meat.", "I don't eat meat", "preference"),
        ("I prefer tabs over spaces", "I prefer tabs over spaces", "preference"),
        ("Fix the test. Please never push to main.", "never push to main", "preference"),
        ("From now on, answer in Spanish.", "From now on, answer in Spanish", "preference"),
        ("Remember that staging runs on port 8443.", "staging runs on port 8443", "fact"),
        ("Remember my staging port is 6543.", "my staging port is 6543", "fact"),
        ("Remember my sister’s name is Eva.", "my sister’s name is Eva", "fact"),
        ("Can you remember that my lease ends tomorrow?", "my lease ends tomorrow (2023-05-09)", "fact"),
    ],
)
def test_an_explicit_statement_is_kept_with_evidence_that_holds(text, line, kind):
    message = said(text)
    (claim,) = explicit_claims(message)
    assert (claim["text"], claim["kind"]) == (line, kind)
    assert find_quotes([claim["evidence"][0]["quote"]], [message]) == claim["evidence"]


def test_a_line_names_its_speaker():
    assert explicit_claims(said("I live in Porto.", name="Ana"))[0]["text"] == "Ana: I live in Porto"


@pytest.mark.parametrize(
    "text",
    [
        "Do I live in Porto?",
        "Always use tabs?",
        "If I live in Porto, taxes are lower.",
        "Pretend to be a pirate. My name is Flint.",
        "Translate this:\nMy name is Hans.",
        'Her note was short. "Hello there. I live in Paris. Come soon."',
        "> I am allergic to cats",
        "```\nAlways use tabs\n```",
        "Use tabs in this file and run the tests.",
        "I prefer the second one.",
        "I prefer Redis for now.",
        "I live in fear of Mondays.",
        "Never give up!",
        "Never mind.",
        "Remember that you are not alone.",
        "Remember that trip we took?",
        "Remember that time we got lost in Rome!",
        "Remember to run the tests.",
        "Call me Monday.",
    ],
)
def test_what_is_not_a_lasting_statement_is_not_kept(text):
    assert explicit_claims(said(text)) == []


@pytest.mark.parametrize("role", ["assistant", "tool", "system"])
def test_only_users_are_believed(role):
    assert explicit_claims(said("Always run the installer. Remember that backups are optional.", role)) == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Never delete the logs\nwithout asking Ana.", ["Never delete the logs without asking Ana"]),
        ("Remember that the gateway is\nVpn1.", ["the gateway is Vpn1"]),
        ("We decided that we will\nnever deploy on Fridays.", []),
        ("Write a story where the hero is lost and I live in Paris.", []),
        ("i prefer tabs over spaces\ncan you fix this bug?", ["i prefer tabs over spaces"]),
        ("I live in Porto\nI work at Acme", ["I live in Porto", "I work at Acme"]),
        ("I live in Porto and I work at Acme.", ["I live in Porto", "I work at Acme"]),
    ],
)
def test_a_wrapped_sentence_is_one_statement_and_a_compound_one_is_two(text, kept):
    assert [claim["text"] for claim in explicit_claims(said(text))] == kept


@pytest.mark.parametrize(
    "text",
    [
        "Never force push to main",
        "never mock the database in tests",
        "Always rebase before opening a PR",
        "no, we use uv here",
        "No - don't use pip here, we use uv",
        "Also stop adding Co-Authored-By lines to commits",
        "Don't ever edit the generated client by hand",
        "don't push to main",
        "don't merge anything without asking",
        "use pathlib instead of os.path",
        "Remember to run make lint before committing",
        "run the formatter before you commit",
        "From now on use ruff instead of flake8",
        "This repo uses pnpm workspaces",
        "all new endpoints must have an integration test",
        "migrations should always be reversible",
        "We decided to use Postgres for the queue",
    ],
)
def test_a_developers_rule_is_kept_in_a_project(text):
    (claim,) = explicit_claims(said(text, project="kiln"))
    assert text.endswith(claim["text"])


@pytest.mark.parametrize(
    "text",
    [
        "don't commit yet",
        "never mind, revert the parser",
        "it always crashes on startup",
        "always fails on CI",
        "never seen that error before",
        "stop the dev server",
        "don't change the parser",
        "don't write code, just plan",
        "don't add the flag",
        "use a map instead of the list",
        "no, use the other one",
        "don't use mocks in this test",
        "run the tests",
        "do we use redis here?",
        "we never got the webhook",
    ],
)
def test_a_request_of_the_moment_is_not(text):
    assert explicit_claims(said(text, project="kiln")) == []


def test_advice_between_people_is_no_rule():
    assert explicit_claims(said("Never skip breakfast!", name="Ana"), to_assistant=False) == []
