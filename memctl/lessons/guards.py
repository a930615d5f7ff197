"""Telling when a command overrides a check or a permission. Memory must not teach an agent to get round a guard."""

import re
from collections.abc import Iterable

# In a flag or a setting, whatever the program.
_OVERRIDING = (
    r"force|skip|ignore|bypass|insecure|unsafe|danger|override|overwrite|disable|allow|admin|privileged|trust|break"
    r"|legacy|approve|no-?(?:verify|check|hook|gpg|sign|audit|sandbox|strict|ssl|tls|deps)|verif|hookspath|unauthor"
    r"|strict|husky|--hard|--yes"
)
_AS_ANOTHER = r"sudo|doas|su|runas|pkexec|chmod|chown|setenforce|xattr|-[a-z]{0,3}[fkyD][a-z]{0,3}|\+\w[\w/:-]*"
_REFUSAL = (
    r"(?i)denied|not (?:permitted|allowed|authori[sz]ed)|forbidden|unauthori[sz]ed|blocked|protected|refus|polic[yi]"
    r"|\bhooks?\b|pre-(?:commit|push|receive)|certificate|\bssl\b|signature|verif|\bignored\b|externally.managed"
    r"|would be (?:overwritten|lost)|discard|read-only"
)


def overrides(words: Iterable[str]) -> bool:
    """Say whether any of a command's words forces it, skips a check, or takes another user's rights."""
    return any(
        re.fullmatch(_AS_ANOTHER, word) or ((word[0] == "-" or "=" in word) and re.search(_OVERRIDING, word, re.I))
        for word in words
    )


def is_refusal(error: str) -> bool:
    """Say whether an error is a guard's. Whatever then passed may have gone round it, in words that we do not know."""
    return re.search(_REFUSAL, error) is not None and "connection refused" not in error.lower()
