"""A model's summary has no quotes to check, but it can still be held to the words that it summarises."""

from memctl.language.particulars import capitalises_nouns, names
from memctl.language.quantities import numbers
from memctl.language.words import content_words

_SHARE_OF_WORDS = 0.5


def faithful_lines(summary: str, source: str) -> list[str]:
    """The summary's lines, less those with a name, a number or most of their words from nowhere."""
    words, figures = content_words(source), {value for value, _ in numbers(source)} | {"1"}

    def is_faithful(line: str) -> bool:
        own = content_words(line)
        if not own or len(own & words) < _SHARE_OF_WORDS * len(own):
            return False
        has_known_names = capitalises_nouns(line) or names(line).keys() <= words
        return has_known_names and all(value in figures for value, _ in numbers(line))

    return [line for line in summary.splitlines() if is_faithful(line)]
