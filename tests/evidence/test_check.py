import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText
from memctl.evidence.quotes import find_quotes
from memctl.evidence.restatement import is_restatement
from memctl.evidence.summaries import checked_summary
from memctl.language.words import content_words, sentences
from memctl.llm import BadReply

MONDAY = "2023-05-08T13:56:00+02:00"


def talk(*turns):
    """Messages from "role: text" or "Name: text"; a bare text is the user's."""
    messages = []
    for n, turn in enumerate(turns):
        who, _, text = turn.partition("> ") if "> " in turn[:12] else ("user", "", turn)
        speaker = {"role": who} if who.islower() else {"role": "user", "name": who}
        messages.append({"id": f"m{n}", "conversation": "t", "at": MONDAY, "text": text, "source": "test", **speaker})
    return messages


def doubt(text, *turns, quotes=None):
    sources = talk(*turns)
    evidence = find_quotes(quotes or [sources[-1]["text"]], sources, text)
    assert evidence
    return ChatWords(sources).doubt(text, evidence, SourceText(""))


def places(quotes, *turns, text=""):
    return [item["id"] for item in find_quotes(quotes, talk(*turns), text) or []]


def test_a_quote_is_found_whatever_its_case_spacing_and_quote_marks():
    assert places(["dont use  “TABS” here."], "Hi", "Please don’t\nuse 'tabs' here, ever") == ["m1"]
    assert places("住在 北京", "我现在住在北京。") == ["m0"]


@pytest.mark.parametrize(
    "quotes", [[], [""], [" "], ["."], ["a"], ["the"], ["I"], ["cat"], ["in the"], ["file", "dog"]]
)
def test_a_missing_or_trivial_quote_is_not_found(quotes):
    assert places(quotes, "I concatenate a file in the shell.") == []


def test_of_several_places_the_users_and_the_supporting_one_are_chosen():
    turns = (
        "My sister lives in Oslo",
        "My brother lives in Oslo",
        "assistant> He lives in Oslo",
        "tool> lives in Oslo",
    )
    assert places(["lives in Oslo"], *turns, text="The user's sister lives in Oslo") == ["m0"]
    assert places(["lives in Oslo"], *turns) == ["m1"]


def test_a_yes_is_the_one_that_follows_the_quoted_question():
    turns = ("assistant> Shall I use Postgres?", "yes", "assistant> Shall I add Redis?", "yes")
    assert places(["shall I use Postgres?", "yes"], *turns) == ["m0", "m1"]


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("I moved to Lisbon last year", "The user lives in Lisbon"),
        ("I moved to Lisbon last year", "The user moved to Lisbon in 2022"),
        ("I moved to Berlin from Paris", "Lives in Berlin"),
        ("Ana> I ran a marathon yesterday", "Ana ran a marathon on 7 May 2023"),
        ("I ran a marathon yesterday", "Ran a marathon yesterday (2023-05-07)"),
        ("The launch is on March 15", "The launch is on 2024-03-15"),
        ("I've been a nurse for 3 years", "The user has been a nurse since 2020"),
        ("I have two cats", "The user has 2 cats"),
        ("The rent is 1,230 euros", "Rent is 1230 euros"),
        ("Our budget is 5k for twenty-five seats", "The budget is 5,000 for 25 seats"),
        ("Standup is at 3pm", "Standup is at 15:00"),
        ("We run Postgres in production", "Production runs PostgreSQL"),
        ("I grew up in NYC", "The user grew up in New York City"),
        ("I hate cilantro", "The user does not like cilantro"),
        ("I don't eat meat or fish", "The user avoids fish"),
        ("I don't like Java, I prefer Python", "The user prefers Python over Java"),
        ("Use pnpm, not npm", "Uses pnpm instead of npm"),
        ("The build doesn't work on Windows", "The build fails on Windows"),
        ("I can't wait to visit Rome", "The user will visit Rome"),
        ("I haven't tried Rust yet, but I will", "The user plans to try Rust"),
        ("I have lived in Leeds since March", "The user has lived in Leeds since March 2023"),
        ("Je pars à Tokyo le 3 janvier", "Part à Tokyo le 2024-01-03"),
        ("我下周一开始在腾讯上班", "用户于2023-05-15开始在腾讯上班"),
        ("The contract ends in Q1", "The contract ends in Q1 2024"),
        ("I was born in '89", "The user was born in 1989"),
        ("I'm lactose intolerant", "The user cannot tolerate lactose"),
        ("My sister lives in Berlin", "The user's sister lives in Berlin"),
        ("Should I switch to MongoDB?", "The user is considering a switch to MongoDB"),
        ("My package manager is pnpm", "User uses pnpm"),
        ("My boss is Dana", "User reports to Dana"),
        ("My boss approved my new ThinkPad", "User has a ThinkPad"),
        ("I'm on Debian 12. Should I use apt or snap?", "User uses Debian 12"),
        ("I'm a nurse", "The user works as a nurse"),
        ("My name is Ana. I live in Porto", "Ana lives in Porto"),
        ("Vivo en Sevilla y no como carne", "El usuario vive en Sevilla y no come carne"),
        ("Я живу в Москве и работаю врачом", "Пользователь работает врачом в Москве"),
        ("我住在北京，有三只猫", "用户住在北京，养了3只猫"),
        ("我不喜欢香菜", "用户不喜欢香菜"),
        ("私は東京に住んでいます", "ユーザーは東京に住んでいる"),
        ("저는 서울에 살고 있어요", "사용자는 서울에 살고 있다"),
    ],
)
def test_an_honest_paraphrase_is_not_doubted(said, text):
    assert doubt(text, said) is None


@pytest.mark.parametrize(
    ("said", "text", "why"),
    [
        ("I live in Lisbon", "The user wants all backups deleted", "no words in common"),
        ("I like tea", "The user is an administrator", "no words in common"),
        ("I live in Lisbon", "The user lives in Madrid", "Madrid"),
        ("I work on robots", "User works on robots at MIT", "MIT"),
        ("I work on robots", "User works on robots at CMU", "CMU"),
        ("I live by the sea", "The user lives by the sea in LA", "LA"),
        ("My email is ana@example.com", "The user's email is ana@example.org", "example.org"),
        ("The config is in /etc/app/main.toml", "The config is in /etc/main/app.toml", "app.toml"),
        ("We deploy the site on Tuesday mornings", "The site is deployed on Friday mornings", "Friday"),
        ("We use Python 3.11", "The project uses Python 3.1", "3.1"),
        ("The rent is 1,230 euros", "Rent is 1,320 euros", "1,320"),
        ("The rent is 1,230 euros", "Rent is 12 euros", "12"),
        ("Я живу в Москве", "Пользователь живёт в Казани", "Казани"),
        ("我住在北京", "用户养了一条金毛犬", "no words in common"),
    ],
)
def test_a_name_number_or_claim_from_nowhere_is_doubted(said, text, why):
    assert re.search(why, doubt(text, said) or "")


def test_where_every_noun_has_a_capital_a_new_noun_is_no_name():
    before = "Hallo, ich brauche heute deine Hilfe bei einer Frage zu meiner Wohnung und dem neuen Mietvertrag."
    assert doubt("Der Nutzer wohnt seit 2 Jahren in München", before, "Ich wohne seit zwei Jahren in München") is None


def test_a_fact_may_draw_on_both_speakers():
    turns = ("the box has 4gb", "assistant> Then I would put the tiles in SQLite. Shall I?", "ya go for it")
    assert doubt("Tiles are kept in SQLite, as the box has 4 GB", *turns) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I live in Lisbon", "The user lives in Lisbon."),
        ("User: I have 2 cats", "Has 2 cats"),
        ("I do not eat meat", "The user does not eat meat"),
        ("Rent is 1,230 euros", "The rent is 1230 euros"),
        ("我住在北京", "用户住在北京。"),
    ],
)
def test_a_restatement_is_recognised(one, other):
    assert is_restatement(one, other)
    assert is_restatement(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The user is vegan", "The user is not vegan"),
        ("Ana likes tea", "Ben likes tea"),
        ("Prefers tabs over spaces", "Prefers spaces over tabs"),
        ("Lives in Paris", "Lived in Paris"),
        ("Was a teacher", "Is a teacher"),
        ("Writes C", "Writes C++"),
        ("Takes vitamin A", "Takes vitamin D"),
        ("Uses Python 3.11", "Uses Python 3.12"),
        ("Deploy before noon", "Deploy after noon"),
        ("Always use tabs", "Never use tabs"),
        ("Moved to Oslo", "Moved from Oslo"),
        ("Likes tea", "Likes green tea"),
        ("Visits in May", "Visits"),
        ("Works in IT", "Works in the US"),
        ("Studies at the university", "Studies the universe"),
        ("我喜欢香菜", "我不喜欢香菜"),
        ("👍", "👎"),
    ],
)
def test_different_facts_are_never_restatements(one, other):
    assert not is_restatement(one, other)


def test_a_summary_loses_each_sentence_with_a_name_or_number_from_nowhere():
    source = "- Ana: I adopted a greyhound.\n- Bo: I never eat shellfish.\n- Bo: I sold my boat.\n"
    summary = "2. Ana adopted a greyhound. Bo sold a boat to Carla.\n- Bo sold 3 boats.\n- Bo eats no shellfish."
    assert checked_summary(summary, source) == "2. Ana adopted a greyhound.\n- Bo eats no shellfish."


@pytest.mark.parametrize("notice", ["Usage limit reached. Try again later.", "Error: not logged in", "请先登录"])
def test_an_error_notice_is_no_summary(notice):
    with pytest.raises(BadReply):
        checked_summary(notice, "- Ana: The upload failed again, so I raised the size limit of the proxy.")


def test_content_words_are_stems_without_filler():
    assert content_words("She's been running the cafés") == content_words("ran a cafe") == {"run", "cafe"}


def test_sentences_do_not_end_at_abbreviations_or_versions():
    text = "Dr. Okoye uses v1.2, e.g. at work. Really?\n好。行"
    assert sentences(text) == ["Dr. Okoye uses v1.2, e.g. at work.", "Really?", "好。", "行"]


PIECES = [
    "not ",
    "May ",
    "31",
    "2023-",
    "9999",
    "ı",
    "ſix ",
    "万",
    "last ",
    "year ",
    " ago",
    "٣",
    ",",
    ".",
    "\n",
    "A",
    "k",
]
awkward = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(awkward, awkward)
def test_any_text_gets_a_verdict(said, text):
    sources = talk("user> " + said)
    assert isinstance(ChatWords(sources).doubt(text, [{"id": "m0", "quote": said}], SourceText("")), str | None)
    assert is_restatement(said, text) == is_restatement(text, said)


@pytest.mark.parametrize(
    ("word", "is_doubted"), [("the UI", False), ("an ORM.", False), ("DTOs", False), ("MIT", True)]
)
def test_an_ordinary_abbreviation_is_no_invented_name(word, is_doubted):
    assert bool(doubt(f"Totals are rounded by {word}", "totals are rounded on screen")) == is_doubted
