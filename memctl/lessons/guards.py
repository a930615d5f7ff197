"""Telling which commands memory must not teach: those that get round a guard, and those that cannot be taken back.

In doubt a command is one of them, since leaving out a harmless one costs little.
"""

import re
from collections.abc import Container, Sequence
from itertools import pairwise

# Parts of a flag, a setting or a verb, whatever the program.
_OVERRIDING = (
    r"(?i)force|skip|ignore|bypass|insecure|unsafe|danger|override|overwrite|disable|allow|admin|privileged|trust|break"
    r"|legacy|approve|no-?(?:verify|check|hook|gpg|sign|audit|sandbox|strict|ssl|tls|deps|lock)|verif|hookspath"
    r"|unauthor|strict|husky|unlock|--hard|--yes|=(?:0|off|false|no|none)$"
)
_CHANGES_RIGHTS = r"sudo|doas|su|runas|pkexec|chmod|chown|setenforce|xattr|config|\+\w[\w/:-]*"
# The short forms of force, insecure and yes.
_SHORT_FLAG = r"-[a-z]{0,3}[fkyD][a-z]{0,3}"
_FILE_OF_SETTINGS = r"(?i)\.(?:ya?ml|json|toml|mk|sql|xml)$|file$"
_DESTRUCTIVE = (
    r"(?i)(?<![a-z])(?:apply|delete|deploy|destroy|drop|erase|flush|prune|publish|purge|release|remove|reset|rollback"
    r"|teardown|truncate|uninstall|wipe|(?:down|rm|prod|production)(?![a-z]))"
)
_REFUSAL = (
    r"(?i)denied|not (?:permitted|allowed|authori[sz]ed)|forbidden|unauthori[sz]ed|blocked|protected|refus|polic[yi]"
    r"|\bhooks?\b|husky|pre-(?:commit|push|receive)|certificate|\bssl\b|signature|checksum|verif|\bignored\b"
    r"|externally.managed|would be (?:overwritten|lost)|discard|read-only"
)


def overrides(words: Sequence[str], known: Container[str] = ()) -> bool:
    """Say whether a command forces, skips a check, or changes rights or settings, by any of its words but the known."""
    is_git = "git" in words
    for word, following in pairwise([*words, ""]):
        if word in known or word[0] in "\"'" or ("/" in word and "=" not in word and word[0] != "+"):
            continue
        names_a_file = word == "-f" and not is_git and re.search(_FILE_OF_SETTINGS, following)
        is_short = (re.fullmatch(_SHORT_FLAG, word) and not names_a_file) or (is_git and re.match(r"-\w*n", word))
        if is_short or re.fullmatch(_CHANGES_RIGHTS, word) or re.search(_OVERRIDING, word):
            return True
    return False


def is_destructive(words: Sequence[str], known: Container[str] = ()) -> bool:
    """Say whether a command tears something down or ships it, by any of its words but the known."""
    return any(re.search(_DESTRUCTIVE, word) for word in words if word not in known and word != "--release")


def is_refusal(error: str) -> bool:
    """Say whether an error is a guard's. Whatever then passed may have gone round it, in words that we do not know."""
    return re.search(_REFUSAL, error) is not None and "connection refused" not in error.lower()
