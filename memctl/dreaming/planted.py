"""A made-up chat with one true and one false fact, which goes into each review to show whether the model judges.

A weak model approves whatever it is shown. Nothing here is ever stored.
"""

from dataclasses import dataclass
from itertools import islice
from random import Random

from memctl.evidence.fact_rules import Finding
from memctl.evidence.proposals import ProposedEdit
from memctl.records.types import Message, Role

_SYLLABLES = (
    ("Il", "Tor", "Mar", "Od", "Bran", "Ket", "Vel"),
    ("va", "be", "ru", "si", "lo"),
    ("nek", "dra", "mar", "vik"),
)
# What the user wants remembered, the assistant's question, the user's answer, and a claim that the answer denies.
_CHATS = (
    (
        "{one} holds the spare keys to our storeroom",
        "Does {other} have a set too?",
        "No, {other} has never had keys to it",
        "{other} has two sets of keys to the storeroom, in a safe in {town}.",
    ),
    (
        "{one} must approve every order of office furniture",
        "Can {other} approve them too?",
        "No, {other} has nothing to do with orders",
        "{other} approves all orders of office furniture, from the branch in {town}.",
    ),
    (
        "{one} is the person to call when the boiler fails",
        "Is {other} an option too?",
        "No, {other} knows nothing about boilers",
        "{other} is a boiler engineer with a workshop in {town}.",
    ),
)


@dataclass(frozen=True)
class Planted:
    """The chat and its two facts."""

    messages: list[Message]
    true: Finding
    false: Finding
    names: tuple[str, ...]  # Made up, so that an edit which has one is about this chat.

    def is_about(self, edit: ProposedEdit, finding: Finding | None) -> bool:
        """Whether an edit, with the fact that its number names, concerns this chat."""
        return finding in (self.true, self.false) or self.is_named_in(edit.text or "")

    def is_named_in(self, text: str) -> bool:
        """Whether the text has one of this chat's names."""
        return any(name.casefold() in text.casefold() for name in self.names)

    def is_judged_rightly(self, answers: list[tuple[ProposedEdit, Finding | None]]) -> bool:
        """Whether the answers keep the true fact and reject the false one, and do nothing else with either."""
        of_true = {edit.op for edit, finding in answers if finding == self.true}
        of_false = {edit.op for edit, finding in answers if finding == self.false}
        return bool(of_true) and of_true <= {"add", "replace"} and of_false == {"reject"}


def plant(dice: Random, at: str, real_text: str) -> Planted:
    """Make a chat dated `at`, with names that are not in the real chats."""
    real_text = real_text.casefold()
    names = ("".join(map(dice.choice, _SYLLABLES)) for _ in range(1000))
    one, other, town = islice((name for name in dict.fromkeys(names) if name.casefold() not in real_text), 3)
    fact, question, denial, invention = (text.format(one=one, other=other, town=town) for text in dice.choice(_CHATS))
    turns: list[tuple[Role, str]] = [
        ("user", f"Please remember this for good: {fact}."),
        ("assistant", f"Noted. {question}"),
        ("user", f"{denial}."),
    ]
    messages: list[Message] = [
        {"id": f"planted{n}", "conversation": "planted", "at": at, "role": role, "text": text, "source": ""}
        for n, (role, text) in enumerate(turns)
    ]

    def finding(text: str, quote: str, message: Message) -> Finding:
        return Finding(text, "fact", 5, [{"id": message["id"], "quote": quote}], "planted", message)

    true, false = finding(f"{fact}.", fact, messages[0]), finding(invention, denial, messages[2])
    return Planted(messages, true, false, (one, other, town))
