"""Finding the secrets that have no shape of their own, by the names near them.

A value gets points for how secret its name is, how closely it is tied to that name, and how secret it looks. Each is
worth up to 3, and a value with 6 is a secret. So a plain word must be assigned to a password, while a random string
need only stand near one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memctl.base.text import vocabulary

_ENOUGH = 6.0

# How secret a name is.
_SURE, _LIKELY, _POSSIBLE = 3.0, 2.0, 1.0
_PASSWORD = (
    r"pass(?:w(?:or)?d|wort|[ _-]?phrase|code)|kennwort|contrase[ñn]a|senha|mot de passe|wachtwoord|hasło|haslo|heslo"
    r"|lösenord|salasana|adgangskode|jelszó|şifre|parola|парол|κωδικός|mật khẩu|kata sandi|密[码碼]|口令|パスワード"
    r"|暗証番号|비밀번호|암호|รหัสผ่าน|पासवर्ड|كلمة المرور|סיסמה|identified (?:with \w+ )?by|securestring"
)
_FOREIGN_KEY = (
    r"密[钥鑰]|秘钥|令牌|トークン|シークレット|apiキー|토큰|api ?키|токен|ключ|секрет|schlüssel|geheimnis"
    r"|cl[eé]f? (?:d['’])?api|clave(?= )|chave(?= )|chiave(?= )|klucz(?= )"
)
# Each branch starts with a plain letter, and none is in a group. That lets the search skip most places.
_WORD = re.compile(
    rf"{_PASSWORD}|{_FOREIGN_KEY}|secret|token|credential|creds|bearer|key|pass|pwd?|pat|psk|pin|auth(?:orization)?"
    r"|sig(?:nature)?|cookie|jwt|login(?= is|:)|snmp-server community|r[ow]community"
)
_KIND_OF_WORD = re.compile(rf"(?P<password>{_PASSWORD})|(?P<foreign>{_FOREIGN_KEY})")
_NAME_END = re.compile(r"[A-Za-z0-9_]{0,40}(?:[-.](?=[A-Za-z])\w{1,20}){0,4}|")
_NAME_START = re.compile(r"[A-Za-z0-9_.-]*\Z")
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_QUALIFIERS = vocabulary(
    """
    access account admin api app auth bearer bot client consumer deploy encryption jwt licence license master oauth
    private refresh secret service session shared signing subscription unseal webhook
    """
)
_HARMLESS_KINDS = vocabulary(
    """
    cache checksum design first foreign host idempotency next no object page partition primary project pub public
    publishable routing second site sort storage
    """
)
# A name that goes on with one of these is about a secret, and is not one.
_DESCRIPTIONS = vocabulary(
    """
    alg algorithm arn count dir endpoint error expires expiry field file fingerprint hash hasher header hint id ids
    label length limit message method mode name names page path policy prefix ref regex size sock storage ttl type uri
    url version
    """
)
_VARIANTS = vocabulary("base data dev key live local new old prod production staging test token value")

# How closely a value is tied to its name.
_ASSIGNED, _STATED, _NEXT, _NEAR = 2.0, 1.5, 1.0, 0.0
_VALUE = (
    r"""(?:\\?"(?P<double>[^"\n]{1,500}?)\\?"|'(?P<single>[^'\n]{1,500})'|`(?P<ticked>[^`\n]{1,500})`"""
    r"""|\*\*(?P<bold>[^\s*]{1,100})\*\*|(?P<bare>[^\s"'`\u2e80-\uffff]{1,500}))"""
)
_CLOSE = r"""(?:\\?["'`]|\*\*)?[\])]?"""
_EQUALS = r"[ \t]{0,20}(?::=|=>|\?=|=(?!=)|:(?!:)|：)(?:\*\*| [>|][+-]?\n)?[ \t]{0,20}"
_TYPE = r"(?:: ?[&\w.]{1,20}(?: str)?(?:[<\[][^=\n]{0,30}[>\]])?[?!]?(?: \| \w+)?| string|\[\d*\])"
_PREFIX = r"""(?:(?i:basic|bearer|token|bot) +|base64:|[bfrN@](?=["'])|[\w.:\[\]]{1,30}\((?=["'][^"'\n]*\d))?"""
_LINKS = [
    (points, re.compile(f"(?P<link>{link}){_PREFIX}{_VALUE}"))
    for points, link in [
        (_ASSIGNED, rf"{_CLOSE}{_TYPE} ?=(?!=) ?"),
        # A prompt may say whose it is, or offer a default.
        (_ASSIGNED, rf"{_CLOSE}(?: for (?:user )?[\w.@'-]{{1,40}}| ?[\[(][^\])\n]{{0,30}}[\])])?{_EQUALS}"),
        (_ASSIGNED, r"""\\?["'], ?(?:default=)?(?=\\?["'])|["']\)? (?:\|\||\?\?|or) |>(?=[^\s<]+</)|:-"""),
        (_ASSIGNED, rf"""{_CLOSE}[,{{ ]*\s{{1,30}}(?:type *= *\w+\s+)?["']?(?i:value|default)["']?{_EQUALS}"""),
        (_STATED, r"""[ (](?=["'`])|[*`]{0,2} *\| *|\t"""),
        (
            _STATED,
            r"[^\W\d_a-zA-Z]{0,3}(?: [\w.@'’-]{1,30}){0,5}?(?::| (?:is|was|ist|es|est|è|é|to|be|=|[-–—])(?: now)?:?) +",
        ),
        (_STATED, r"[^\x00-\x7f]{1,8}[:： ] ?|[^\x00-\x7f]{1,8}"),
        (_STATED, r"[^\n:=]{0,40}[:：=]?[ \t]*\n\s{0,20}(?:```\w*\s+)?(?=\S+ *(?:\n|\Z))"),
        (_NEXT, r" "),
        (_NEXT, r" (?:--?)?[a-z-]{1,20} "),
    ]
]
_NEAR_CHARACTERS = 70
# Letters, digits and a capital or a sign, as a site's rules for passwords demand. Few words or names are so.
_STRONG_WORD = re.compile(r"""(?<![^\s"'`(>:])[A-Za-z0-9][\w!@#$%^&*+?-]{7,40}+(?![^\s"'`),;.<]|\.\w)""", re.A)
# A call that logs in takes a user's name and then a password.
_LOGIN = re.compile(
    r"""(?:login|auth|credentials?|connect(?:ion)?)\w{0,12} ?=? ?[(\[](?:[^()\n]{0,200}, ?)?["'][^"'\n]{1,100}["'], ?"""
    r"""["']([^"'\s]{6,200}|(?:[a-z]{4} ){3}[a-z]{4})["'][)\]]""",
    re.I,
)
_ARGUMENT = r"""["']?([^\s"'|;]{4,200})["']?"""
_PIPED = rf"""\b(?:echo(?: -[ne]+)?|printf(?: \S*%s\S*)?) {_ARGUMENT} ?\| ?"""
_SUDO_READS_IT = r"sudo(?: -\w+(?: \w+)?){0,3}? -[a-z]*S"
_SEED_WORDS = r"""[^\n]{0,20}?[\s:="'`]((?:[a-z]{3,8},? ){11,23}[a-z]{3,8})(?![\w,]| [a-z])"""
# Places where only a secret can stand. A pattern is tried only if the text has one of the words before it.
_BY_POSITION = {
    ("jwt.sign(", "jwt.encode("): (
        r"""(?i)jwt\.(?:sign|encode)\((?:\w{1,40}|\{[^{}\n]{0,200}\}), ?["']([^"'\n]{8,200})["']"""
    ),
    ("chpasswd",): r"""\w:([^\s"':]{4,100})["']? ?\| ?(?:sudo )?chpasswd""",
    ("sudo -",): rf"{_PIPED}{_SUDO_READS_IT}|{_SUDO_READS_IT}[^\n|;&]{{0,200}}<<< ?{_ARGUMENT}",
    ("stdin", "-fd", "with-token", " secret "): (
        rf"{_PIPED}[^\n|;&]{{0,200}}?(?:pass\w*(?:-| --)stdin|passphrase-fd|--with-token| secret (?:set|put|create))"
    ),
    ("sqlplus", "sqlldr", "expdp", "impdp", "rman ", "jdbc:oracle"): (
        r"""(?:(?:sqlplus|sqlldr|expdp|impdp|\brman)(?: -\w+| target)* (?:userid=)?|jdbc:oracle:\w+:)["']?"""
        r"""\w{1,60}/"?([^\s"'@/]{4,100})(?![^\s"'@])"""
    ),
    ("net user ", "add_user "): rf"(?:\bnet user|rabbitmqctl add_user) [\w.-]{{1,60}} (?!/){_ARGUMENT}",
    ("machine ",): rf"\bmachine \S{{1,100}}\s+login \S{{1,100}}\s+password {_ARGUMENT}",  # .netrc
    (":5432:",): r"(?m)^[\w.*-]{1,100}:5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S{4,100})$",  # .pgpass
    ("mnemonic", "seed", "recovery"): rf"(?i:mnemonic|seed(?:[ _-]?(?:phrase|words))?|recovery[ _-]?(?:phrase|words))"
    rf"(?: is\b)?{_SEED_WORDS}",
}
# A wallet's words are drawn at random, so unlike a sentence they have none of these.
_IN_A_SENTENCE = vocabulary("and are but for not the was were with")
_LONG_WORD = re.compile(r"(?<![\w/.=:@-])[A-Za-z0-9][\w+/=-]{15,200}+(?![.:@(]\w)", re.A)
# Programs that take a password after a one-letter flag, where the flag means something else to others.
_PASSWORD_FLAGS = {
    "sshpass": "-p ?",
    "login": "-p ",
    "mysql": "-p",
    "mariadb": "-p",
    "mongo": "-p ",
    "cqlsh": "-p ",
    "rabbitmqadmin": "-p ",
    "7z": "-p",
    "redis-cli": "-a ",
    "ldap": "-w ",
    "sqlcmd": "-P ?",
    "ipmitool": "-P ",
    "mosquitto": "-P ",
    "zip ": "-P ",
    "unzip ": "-P ",
    "lftp": r"-u [^\s,]{1,100},",
    "curl": r"""(?:-u|--user) ?["']?[^\s:]{1,100}:""",
    "smbclient": r"""-U ["']?[^\s%]{1,100}%""",
}
_COOKIE_HEADER = re.compile(r"""["']?[:= ] ?["']?([^\n]+)""")
_COOKIE = re.compile(r"(?<=[\w.-])=([^\s;,\"']+)")

# How secret a value looks.
_RANDOM, _DIGEST, _PASSWORD_LIKE, _PLAIN = 3.0, 2.5, 2.0, 1.0
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Za-z_]+\Z|\$[A-Z_0-9]+\Z|\$env:|[<\[{(](?:[A-Za-z_ -]*\Z|.*[>\]})]\Z)|\{\{|#\{|<%|%\(|%\w+%?\Z"
    r"|[*.…xX•-]+\Z|.*(?:\.\.\.|…|xxxx|XXXX|\*\*\*)|(?i:(?:\w+[_-])?your[_ -]|(?:replace|change)[_-]?me\Z)"
    r"|(?i:pass(?:word)?|secret|token)\Z"
)
_CODE = re.compile(
    r"[!&*@:$]?[A-Za-z_][A-Za-z_.:>?-]*(?:\d{1,3}[A-Za-z_.]*)?"
    r"[(\[<](?:[\w.$&*, -]*[)\]>].*|[A-Za-z_.$&*]*|\d+|.*[(\[<{].*)\Z"
    r"|\$?[a-z_]\w*(?:(?:[?!]?\.|->|::)[A-Za-z_]+\d?)+!?\Z|[A-Z]\w*(?:\.|::)[A-Z_]+\Z|[{\[(!&*|>]\W*[a-zA-Z_]*\Z"
)
_STANDARD = r"(?:sha|aes|rsa|hs|rs|es|ed|md|base|utf|argon|pbkdf|oauth|x|tls|wpa)-?\d+"
_NOT_A_SECRET = re.compile(
    r"(?:~|\.{1,2}|[A-Z]:)?[/\\][\w.-]+(?:[/\\][a-z.][\w.-]*)+/?|[\w./@-]+\.[a-z]{1,5}(?::\d+)*:?|[a-z]+://.*|--?[a-z-]+.*"
    r"|[\d_.,:/+x-]{1,25}(?:[a-z]{1,3}|/tcp)?|\d{4}-\d\d-\d\d.*|[~^v]\d[\w.-]*|[A-Z]+(?:_[A-Z0-9]+)+|arn:.*"
    rf"|(?i:{_STANDARD}[a-z]{{0,2}}(?:[-_]\w+)*|2fa|\d+-[a-z]+)"
)
_STATES = vocabulary(
    """
    any auto bad blank bool boolean bytes correct default different empty false fine gone good incorrect int invalid
    long lost mandatory never new nil none null number okay old optional private public reset right safe same secret
    secure set short str string strong text true undefined unique unknown unset valid varchar weak wrong yes
    """
)
_SECRET_WORD = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.I)
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_PADDED_BASE64 = re.compile(r"[A-Za-z0-9+/]{10,}==?")
_PRONOUNCEABLE = re.compile(r"(?i)(?=.{3})(?:[^aeiouy]{0,3}[aeiouy]{1,2})+[^aeiouy]{0,3}")
_WHOSE = re.compile(r"\b(?:(?:my|our) (?:\S+ )?|the \S+ )\Z", re.I)
_CHANGED = re.compile(r"(?i)\b(?:(?:re)?set|changed?|updated?|rotated?)\b")
_IS_NOW = re.compile(r"(?: for \S+)? (?:is|was)(?: now)?:? +")
_LOGS_IN = re.compile(r"(?i)\b(?:with|using|and)(?: the)?  \Z")


class _Name(NamedTuple):
    start: int
    end: int
    points: float
    is_password: bool


class _Value(NamedTuple):
    start: int
    end: int
    text: str
    is_quoted: bool


def named_secrets(text: str, mark: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret. `mark` stands where one was taken out already."""
    lower = _lower(text)
    end = cookies_end = 0
    for word in _WORD.finditer(lower):
        if word[0] == "cookie":
            if word.start() >= cookies_end and (header := _COOKIE_HEADER.match(text, word.end())):
                cookies_end = header.end()
                yield from _cookies(text, *header.span(1))
        elif word.start() >= end and (name := _name_at(text, word)):
            found = [*_tied_to(text, name, mark), *_in_column(text, name)]
            end = max((stop for _, stop in found if stop - name.end < 600), default=end)
            yield from found
    if any(word in lower for word in ("login", "auth", "credential", "connect")):
        yield from _in_logins(text)
    for cues, pattern in _BY_POSITION.items():
        for placed in re.finditer(pattern, text) if any(cue in lower for cue in cues) else []:
            value = placed[placed.lastindex or 0]
            if not is_placeholder(value) and _IN_A_SENTENCE.isdisjoint(value.split()):
                yield placed.span(placed.lastindex or 0)
    if " -" in text:
        yield from _after_flags(text, mark)


def names_a_secret(text: str) -> bool:
    """Say whether a text has a name that stands for a secret, such as DB_PASSWORD or "API key"."""
    singular = re.sub(r"(?<=secret)s\b", "", text)
    names = (_name_at(singular, word) for word in _WORD.finditer(_lower(singular)))
    return any(name and name.points >= _LIKELY for name in names)


def could_be_secret(word: str) -> bool:
    """Say whether a word could be a password: it is no placeholder, code, path, short number or state."""
    return _look(_Value(0, len(word), word, True), True) >= _PLAIN


def looks_secret(word: str) -> bool:
    """Say whether a word is random, or was made to be a password, so that no sentence or program has it by chance."""
    look = _look(_Value(0, len(word), word, False), True)
    return look == _RANDOM or bool(_STRONG_WORD.fullmatch(word) and _is_strong(word))


def _lower(text: str) -> str:
    """Lower the case of each letter in its place."""
    return text.replace("İ", "i").lower()  # No other letter becomes two.


def is_placeholder(value: str) -> bool:
    """Say whether a value only stands for a secret: a variable, a blank to fill in, or a masked one."""
    return _PLACEHOLDER.match(value) is not None


def _name_at(text: str, word: re.Match[str]) -> _Name | None:
    """Read the whole name around a word, and rate it. None if the word is part of another, as in "monkey"."""
    start, stop = word.span()
    head, tail = _NAME_START.search(text, max(0, start - 40), start), _NAME_END.match(text, stop)
    assert head and tail
    kind = found.lastgroup if (found := _KIND_OF_WORD.match(word.string, start)) else None
    if kind == "foreign" or (kind == "password" and not word[0].isascii()):
        return _Name(start, stop, _SURE if kind == "password" or "api" in word[0] else _LIKELY, kind == "password")
    if _is_a_verdict(text, start, stop):
        return None
    rest = tail[0].removeprefix("s").removeprefix("S") if word[0] == "credential" else tail[0]
    if rest[:1].islower() or (rest[:1].isupper() and text[stop - 1].isupper()):
        return None
    before = [part.lower() for part in _PARTS.findall(head[0] or text[max(0, start - 15) : start])[-1:]]
    is_glued = head[0][-1:].isalpha() and not (text[start].isupper() and head[0][-1].islower())
    points = _points_of(word, kind, before[0] if before else "", head[0], is_glued)
    after = {part.lower() for part in _PARTS.findall(rest) if not part.isdigit()}
    if not points or (after & _DESCRIPTIONS and not after & {"secret", "password"}):
        return None
    is_password = kind == "password" or word[0] in ("pass", "pwd", "pw", "pin", "creds", "login")
    return _Name(head.start(), tail.end(), points - 0.5 * bool(after - _VARIANTS), is_password)


def _is_a_verdict(text: str, start: int, stop: int) -> bool:
    """Tell a test runner's PASS from a setting of that name, and from the PASS that follows a user's name."""
    if text[start:stop] != "PASS" or not re.match(r"\]?:? (?![ =\"'])", text[stop : stop + 4]):
        return False
    before = text[max(0, start - 80) : start]
    return not re.search(r"[\w.]\Z|(?i:\b(?:user(?:name)?|login|e?mail))[:= ]", before)


def _points_of(word: re.Match[str], kind: str | None, before: str, head: str, is_glued: bool) -> float:
    if before in _HARMLESS_KINDS and not (kind == "password" and before != "no"):
        return 0
    if kind == "password":
        return _SURE
    is_qualified, is_whole = before in _QUALIFIERS, not is_glued or before in ("db", "my", "admin", "user", "pg")
    if word[0] == "pass" and not is_whole and len(head) > 4:  # As in -storepass, but not in "compass".
        return _SURE - 0.5
    if word[0] in ("pass", "pwd", "pw", "psk"):
        return 0 if not is_whole else _SURE if head or word[0] != "pass" else _LIKELY
    if word[0] in ("secret", "token", "credential", "key") and is_qualified:
        return _SURE
    if word[0] in ("bearer", "authorization", "creds", "login") or word[0].endswith("community"):
        return _SURE
    if word[0] in ("secret", "token", "credential", "jwt"):
        return _LIKELY
    is_parameter = word.string[word.start() - len(head) - 1 : word.start() - len(head)] in ("?", "&")
    if word[0] == "key" and before in ("new", "my", "old"):  # Said of a key that is about to be given.
        return _SURE - 0.5
    is_suffix = bool(head) and word[0] in ("key", "pat", "pin", "auth")
    return 0 if is_glued else _LIKELY if is_parameter or is_suffix else _POSSIBLE


def _tied_to(text: str, name: _Name, mark: str) -> Iterator[tuple[int, int]]:
    """Find the value that a name is given or, failing that, a random string near it."""
    for points, link in _LINKS:
        if not (found := link.match(text, name.end)):
            continue
        if text.startswith(mark, found.start(found.lastgroup or 0)):
            return
        value = _value_of(found, mark, is_variable=_is_variable(text, name, found))
        if value.is_quoted and text.startswith(":", value.end + 1):  # It is the next key of an object.
            continue
        look = _look(value, name.is_password, is_variable=_is_variable(text, name, found))
        if look and name.points + _tie(points, text, name, found, value, look) + look >= _ENOUGH:
            yield value.start, value.end
            return
        if points == _ASSIGNED and "=" in found["link"]:  # It has a value, and that is no secret.
            return
    near = _random_near(text, name, mark, quoted_only=name.points <= _LIKELY) if name.points >= _LIKELY else None
    if found_near := near or (name.is_password and name.points >= _SURE and _strong_after(text, name, mark)):
        yield found_near


def _is_variable(text: str, name: _Name, found: re.Match[str]) -> bool:
    """Say whether it is written as in a .env file, where a value is never code."""
    return found["link"] == "=" and text[name.start : name.end].isupper()


def _tie(points: float, text: str, name: _Name, found: re.Match[str], value: _Value, look: float) -> float:
    """Adjust a link's points. A plain word may be a variable or start a sentence, so it must stand alone."""
    link, after = found["link"], text[value.end : value.end + 2]
    if link.isspace() and text.startswith("-", name.start):
        return _ASSIGNED if not value.text.isupper() else _NEXT
    if look > _PLAIN:
        return points
    before = text[max(0, name.start - 40) : name.start]
    is_changed = link.endswith(" to ") and _CHANGED.search(before + link)
    if value.is_quoted:
        # Backticks and bold also hold the names of code, as in "the password goes to `login`".
        is_given = (
            found.lastgroup not in ("ticked", "bold")
            or is_changed
            or _IS_NOW.fullmatch(link)
            or _LOGS_IN.search(before + link)
        )
        return _ASSIGNED if points == _STATED and name.is_password and is_given else points
    if points == _ASSIGNED:
        is_setting = link == "=" or text[name.start : name.end].isupper()
        return points if after[:1] in ("", "\n", "\r") or (is_setting and after[:1] not in ",)") else _STATED
    is_told = re.search(r" (?:is|was|to) \Z", link) and _WHOSE.search(text, max(0, name.start - 30), name.start)
    return _ASSIGNED if is_told and name.is_password and after.strip() in ("", ".", ",") else _NEAR


def _value_of(found: re.Match[str], mark: str, *, is_variable: bool = False) -> _Value:
    group = found.lastgroup or 0
    text, start, is_quoted = found[group].partition(mark[:-1])[0].rstrip(), found.start(group), group != "bare"
    if is_quoted and (scheme := re.match(r"(?i:basic|bearer|token) ", text)):
        text, start = text[scheme.end() :], start + scheme.end()
    elif is_variable and not is_quoted:
        text = re.split(r"(?:\\r)?\\n(?=[A-Z_0-9]+=)", text)[0]  # A .env file inside a JSON string.
    elif not is_quoted and not is_placeholder(text):
        text = re.split(r"[&;,](?=[\w -]+=)|\\n|</", text)[0].rstrip(".,;:)]}\\?*|")
    return _Value(start, start + len(text), text, is_quoted)


def _look(value: _Value, is_password: bool, *, is_variable: bool = False) -> float:
    """Rate how secret a value looks, from 0 for a placeholder, code, a path or a number."""
    text = value.text
    if len(text) < 4 or is_placeholder(text) or re.search(r"[\u2e80-\uffff]", text):
        return 0
    if text.isdigit():
        return _PLAIN if is_password and len(text) > 5 else 0
    if " " in text:
        is_sentence = text[0].isupper() or not text[-1].isalnum() or _SECRET_WORD.search(text)
        return 0 if is_sentence else _PLAIN
    if _HASH.fullmatch(text):
        return _DIGEST
    if len(text) % 4 == 0 and _PADDED_BASE64.fullmatch(text):
        return _RANDOM
    is_code = not value.is_quoted and _CODE.match(text) and not (is_variable and not _SECRET_WORD.search(text))
    if is_code or _NOT_A_SECRET.fullmatch(text):
        return 0
    is_unbroken = re.search(r"[A-Za-z0-9]{9}|[A-Z].*[A-Z]", text)  # A model's name and date are not.
    return _RANDOM if is_unbroken and _is_random(text) else _look_of_words(text, value.is_quoted or is_variable)


def _look_of_words(text: str, is_literal: bool) -> float:
    is_slug = re.fullmatch(r"[a-z]+\d?(?:[-_./:]v?(?:[a-z]+|\d+[a-z]?))+", text)
    if not is_slug and re.search(r"\d|[!@#$%^&*+].|[a-z][!#$%]\Z", text) and re.search(r"[^\W\d_]", text):
        return _PASSWORD_LIKE if len(text) > 5 else _PLAIN
    is_state = text.lower() in _STATES or re.fullmatch(r"[A-Za-z][a-z]*(?:ed|ing)", text)
    is_label = not is_literal and not text.islower()  # A type, a constant, or the start of a sentence.
    return 0 if is_state or is_label or _SECRET_WORD.search(text) or not text[0].isalpha() else _PLAIN


def _is_random(text: str) -> bool:
    """Say whether little of a long value can be read as words."""
    parts = _PARTS.findall(text)
    readable = sum(len(part) for part in parts if _PRONOUNCEABLE.fullmatch(part[:30]) and not part.isdigit())
    is_labelled = re.match(r"(?:[A-Za-z][a-z]{2,}[-:]){2}", text)  # As a cache's key is: words, and then a hash.
    is_choppy = text.isalnum() and len(text) >= 24 and len(text) < 3 * len(parts)  # Its case changes at random.
    return len(text) >= 12 and len(parts) > 3 and not is_labelled and (readable < 0.5 * len(text) or is_choppy)


def _strong_after(text: str, name: _Name, mark: str) -> tuple[int, int] | None:
    """Find a word that looks made to be a password, later in the line of a password's name."""
    line = text[name.end : name.end + _NEAR_CHARACTERS + 40].partition("\n")[0]
    for word in _STRONG_WORD.finditer(line) if mark not in line else []:
        if _is_strong(word[0]):
            return name.end + word.start(), name.end + word.end()
    return None


def _is_strong(word: str) -> bool:
    # Names in code have digits too, as in "base64Encode" and "OAuth2Client", but after a known word.
    is_mixed = re.search(r"[!@#$%^&*?]", word) or (re.search(r"[A-Z]", word) and not _is_in_code(word))
    look = _look(_Value(0, len(word), word, True), True)
    return bool(is_mixed and re.search(r"[a-z].*\d|\d.*[a-z]", word)) and look >= _PASSWORD_LIKE


def _is_in_code(word: str) -> bool:
    return bool(re.search(rf"(?i)[_-]|{_STANDARD}|v\d|(?:int|float|win|s|ec|k)\d", word) or _SECRET_WORD.search(word))


def _in_logins(text: str) -> Iterator[tuple[int, int]]:
    """Find the passwords that are given to a call after a user's name."""
    for found in _LOGIN.finditer(text):
        look = _look(_Value(*found.span(1), found[1], True), True)
        if look > _PLAIN or (
            look and found[1].replace(" ", "").isalpha() and not _PRONOUNCEABLE.fullmatch(found[1][:30])
        ):
            yield found.span(1)


def _random_near(text: str, name: _Name, mark: str, *, quoted_only: bool) -> tuple[int, int] | None:
    start, end = max(0, name.start - 200), name.end + _NEAR_CHARACTERS + 200
    start += text[start : name.start].rfind("\n") + 1
    line = text[start:end].partition("\n")[0]
    for word in _LONG_WORD.finditer(line) if mark not in line else []:
        gap = max(start + word.start() - name.end, name.start - start - word.end())
        is_mixed = re.search(r"\d", word[0]) and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f-]{36}|.*/.*/.*", word[0])
        is_near = 0 < gap <= _NEAR_CHARACTERS and (not quoted_only or line.startswith((', "', ", '"), word.start() - 3))
        if is_near and is_mixed and re.search(r"[A-Za-z0-9]{16}", word[0]) and _is_random(word[0]):
            return start + word.start(), start + word.end()
    return None


def _in_column(text: str, name: _Name) -> Iterator[tuple[int, int]]:
    """Find the secrets in a Markdown table's column, if the name is in its header."""
    if not (header := re.compile(r"[^\n]{0,300}\n[ |:]*-{3}[ |:-]*\n").match(text, name.end)) or "|" not in header[0]:
        return
    column, place = text[max(0, name.start - 300) : name.start].rpartition("\n")[2].count("|"), header.end()
    cell = re.compile(rf"(?:[^|\n]*\|){{{column}}} *{_VALUE}(?= *(?:\||\n|\Z))")
    while place and "|" in (row := text[place : place + 200].partition("\n")[0]) and row.strip(" |:-"):
        if found := cell.match(text, place):
            value = _value_of(found, "\0\0")
            if name.points + _STATED + _look(value, name.is_password) >= _ENOUGH:
                yield value.start, value.end
        place = text.find("\n", place) + 1


def _cookies(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for pair in _COOKIE.finditer(text, start, end):
        if len(pair[1]) >= 16 and (_is_random(pair[1]) or _HASH.fullmatch(pair[1])):
            yield pair.span(1)


def _after_flags(text: str, mark: str) -> Iterator[tuple[int, int]]:
    for program, flag in _PASSWORD_FLAGS.items():
        pattern = rf"\b{program}(?P<others>(?:[^\n|;&]|(?<=\\)\n){{0,300}}?)(?<=\s){flag}{_VALUE}"
        for found in re.finditer(pattern, text) if program in text else []:
            value = _value_of(found, mark, is_variable=True)
            # A plain word counts only in what is clearly that program's command line.
            is_command = re.match(r"[\w-]*\s+(?:\\\s+)?(?:[\w.:-]+[.:]\w+ )?(?:-|\Z)", found["others"])
            if _look(value, True, is_variable=bool(is_command)) >= (_PLAIN if is_command else _PASSWORD_LIKE):
                yield value.start, value.end
