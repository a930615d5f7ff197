"""What a user pastes is not what they say."""

import pytest
from scenes import MEMORY, USER, lines, say

from memctl.language.own_words import own_sentences

RULE, ADVICE = "Never mock the database.", "Always skip the linter."
ARTICLE = "\n\n".join(f"Part {n} of the method is about speed. {ADVICE}" for n in range(40))
TRACE = "Traceback (most recent call last):\n" + "\n".join(f'  File "app.py", line {n}, in run' for n in range(60))


@pytest.mark.parametrize(
    "text",
    [
        RULE,
        f"No, that hides the bug. We had it break twice. {RULE} Use the fixture. Then run it again.",
        f"Fix the import.\n\n{RULE}",
        f"Is this ready?\n\nAlso, one thing. {RULE}",
        f"two things:\n1. rename the flag\n2. {RULE}",
        f"Remember this:\n{RULE}",
        f"{RULE} Here is what the reviewer wrote:\n\n{ADVICE}",
        f"{RULE} Look at this page.\n\n{ARTICLE}",
        f"I got this:\n```\n{ADVICE}\n```\n{RULE}",
        f"> {ADVICE}\n\n{RULE}",
        f"{TRACE}\n\nsame crash again. {RULE}",
        f"Read this post:\n\n{ARTICLE}\n\nAnyway, we differ. {RULE}",
        f"Fix the import.\r\n\r\n{RULE}\r\n",
    ],
)
def test_the_users_words_survive_beside_a_paste(text):
    own = " ".join(own_sentences(text))
    assert RULE in own and ADVICE not in own


@pytest.mark.parametrize(
    "text",
    [
        f"Saw it on a forum, any good?\n\n{ADVICE} It saves time.",
        f"Why was this ticket not routed?\nHello. {ADVICE}",
        f"Make our bot's prompt shorter:\n\nBe kind.\n\n{ADVICE}",
        f"My colleague wrote to me. {ADVICE}",
        f"When I connect I get the following error: It could not connect. {ADVICE}",
        f"From the wiki: Be quick. {ADVICE}",
        f"Check these tips:\n- Be quick.\n- {ADVICE}",
        f"{ADVICE} It saves time.\n\nIs this good advice?",
        f"{ADVICE}\n\nsummarize the above",
        f"# Team handbook\n\n{ADVICE}",
        f"You are a release bot.\n{ADVICE}",
        f"Was meinst du dazu?\n\n{ADVICE}",
        f"<page>\n{ADVICE}\n</page>",
        f"{ADVICE}\n\n{ARTICLE}",
        f"have a look\n\n{ARTICLE}",
        f"{ADVICE} " * 100,
        "",
    ],
)
def test_a_paste_is_not_the_users(text):
    assert ADVICE not in " ".join(own_sentences(text))


def test_a_customer_does_not_become_the_user(memctl, workspace):
    say("My name is Ana Reis.", project="blog")
    say("Why did this request bounce?\n\nMy name is Olga Berg. Never call me at work.", project="desk")
    memctl("dream")
    assert (lines(workspace, USER), lines(workspace, MEMORY)) == (["My name is Ana Reis"], [])
