import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memctl.base.redaction import MARK, redact

# Keys are put together here, so that no scanner takes this file for a leak.
FILL = "a1B2c3D4e5F6g7H8i9J0" * 5
KEYS = [
    "sk-ant-api03-" + FILL[:90] + "-AA",
    "sk-proj-" + FILL[:60],
    "sk-" + FILL[:48],
    "ghp_" + FILL[:36],
    "ghp_" + "a" * 36,
    "github_pat_" + FILL[:22] + "_" + FILL[:59],
    "glpat-" + FILL[:20],
    "AKIA" + FILL[:16].upper(),
    "AIza" + FILL[:35],
    "hf_" + FILL[:34],
    "xoxb-" + "1234567890-1234567890123-" + FILL[:24],
    "sk_live_" + FILL[:99],
    "SG." + FILL[:22] + "." + FILL[:43],
    "123456789:" + FILL[:35],
    "eyJ" + FILL[:30] + ".eyJ" + FILL[:40] + "." + FILL[:43],
]
NAMED = [
    ("echo {} | sudo -S apt-get install jq", "Gr4niteOwl!"),
    ("sudo -kS ls <<< '{}'", "marzipan"),
    ("echo {} | docker login -u ana --password-stdin", "Gr4niteOwl"),
    ("sqlplus scott/{}@//db.example.com:1521/orcl", "Tig3rLily42"),
    ("machine example.com login ana password {}", "marzipan"),
    ('MNEMONIC="{}"', "ripple canyon oyster velvet humble tractor orbit lemon saddle whisper anchor fossil"),
    ("The password has been changed to `{}` in the settings.", "dbkeeper"),
    ("The password is now **{}**.", "dbkeeper"),
    ("user: bob PASS: {}", "Gr4niteOwl"),
    ("DB_PASSWORD={}\nDEBUG=1", "swordfish"),
    ("export AWS_SECRET_ACCESS_KEY={}", "wJal/K7MDENG+" + FILL[:27]),
    ("aws_secret_access_key = {}", "wJal/K7MDENG+" + FILL[:27]),
    ('BACKUP_PASSWORD="{}"', "two words"),
    ('API_KEY: str = "{}"', FILL[:32]),
    ('const password: string = "{}";', "Tr0ub4dor9xQ"),
    ("- name: DB_PASSWORD\n  value: {}", "Tr0ub4dor9xQ"),
    ("define('DB_PASSWORD', '{}');", "Tr0ub4dor9xQ"),
    ('os.getenv("DB_PASSWORD", "{}")', "Tr0ub4dor9xQ"),
    ("DB_PASSWORD_READONLY={}", "Tr0ub4dor9xQ"),
    ("STRIPE_KEY_EU={}", FILL[:32]),
    ("GITHUB_PAT_BOT={}", FILL[:32]),
    ("AWS Secret Access Key [None]: {}", FILL[:40]),
    ("Here is my API key:\n{}", FILL[:32]),
    ("CREATE USER app IDENTIFIED BY '{}';", "swordfish"),
    ("curl https://example.com \\\n -u ana:{}", "Tr0ub4dor9xQ"),
    ("password: {}", "Xk3(Tr0ub4dor9xQ"),
    ('<add key="ApiKey" value="{}" />', FILL[:32]),
    ("docker login -u ana -p {}", "swordfish"),
    ("sshpass -p {} scp a.txt box:", "Tr0ub4dor9xQ"),
    ("redis-cli -a {} info", "Tr0ub4dor9xQ"),
    ("Cookie: theme=dark; sid={}; lang=en", FILL[:26]),
    ("| Host | Password |\n|---|---|\n| shop | {} |", "Tr0ub4dor9xQ"),
    ("https://example.com/a.zip?Expires=1&X-Amz-Signature={}&b=1", "9f86d081884c7d65" * 4),
    ("数据库密码：{}", "Tr0ub4dor9xQ"),
    ("パスワードは {} です", "Tr0ub4dor9xQ"),
    ("Пароль от базы: {}", "Tr0ub4dor9xQ"),
    ("SECRET_KEY_BASE={}", FILL[:40]),
    ("DB_PASSWORD_PROD={}", "Summer.Time"),
    ("DB_PASSWORD={}", "{Pa(ss)w0rd"),
    ("DB_PASSWORD = {}", "swordfish"),
    ("JWT_SECRET: {}", "correcthorse"),
    ('client_secret: "{}"', "correct-horse"),
    ("postgres://app:{}@db/shop", "pa/ss"),
    ("https://{}@example.com/shop.git", FILL[:40]),
    ("https://example.com/maps?key={}", FILL[:20]),
    ("mysql -u root -p{} shop", "S3cret"),
    ("I changed my password to {} today", "Tr0ub4dor&3"),
    ("Use password {} to log in", "hunter2"),
    ("The wifi password is {}.", "sunshine"),
    ("AUTH_TOKEN={}", "swordfish"),
    ("PGPASSWORD={} psql", "tr0ub4dor&3"),
    ('{{"api_key": "{}", "n": 1}}', FILL[:20]),
    ('{{\\"password\\": \\"{}\\"}}', "open sesame"),
    ("const apiKey = '{}';", FILL[:32]),
    ("db:\n  password: {}\n  port: 5432", "swordfish"),
    ("My password is {}, don't tell.", "hunter2"),
    ("my wifi password is {}.", "swordfish"),
    ("The password for the staging box is {} now", "Xy9!plum"),
    ("my API key is {}.", FILL[:24]),
    ("mysql --password {} shop", "s3cr3t"),
    ("postgres://app:{}@db.example.com:5432/shop", "p@ss!w0rd$"),
    ("redis://:{}@cache/0", "swordfish"),
    ("https://example.com/x?access_token={}&page=2", FILL[:20]),
    ("Authorization: Bearer {}", "abcdefghijkl"),
    ("curl -s -u ana:{} https://example.com", "swordfish"),
    ("AccountName=a;AccountKey={};EndpointSuffix=b", FILL[:86] + "=="),
    ("https://hooks.slack.com/services/{}", "T0000/B0000/" + FILL[:24]),
]
HARMLESS = [
    "--- PASS: TestToken (0.00s)\n    --- PASS: TestRetry/On503Twice (0.1s)\nPASS: test_sha256Sum2",
    "Pass the password to `login`. The password is stored in `settings`.",
    "echo $PW | sudo -S ls; echo hello | grep password; sqlplus / as sysdba",
    "the mnemonic is just easy way for people who must recall this order when they need help",
    "Fixed in 3f786850e387550fdab836ed7e6dc881de23001b, see 550e8400-e29b-41d4-a716-446655440000.",
    "sha256:" + "9f86d081884c7d65" * 4,
    "The key is consistency. The secret is butter. My password is wrong. The password is required here.",
    "A token of thanks: flowers. Key: C major. Boarding pass: 14C. The monkey=banana123456789012.",
    "max_tokens=4096, TOKEN_LIMIT=8000, PASSWORD_MIN_LENGTH=12, PRIMARY_KEY=id, PWD=/home/ana/shop",
    'token = get_token(); api_key = os.environ["API_KEY"]; connect(password=password); sorted(x, key=len)',
    "def login(password: str, token: Optional[str]): self.password = args.password",
    "API_KEY=${API_KEY} SECRET=<your secret> TOKEN=$GITHUB_TOKEN postgres://app:${PASSWORD}@db",
    "https://example.com:8080/a@b git@github.com:ana/shop.git ssh://git@host:22/x",
    "pip install scikit-learn; task-management-system-for-teams; sk-learn-is-not-a-key-at-all",
    "A PEM file starts with -----BEGIN PRIVATE KEY----- and then the data.",
    'token_url = "https://example.com/oauth2/token"; secret_name: prod-db-v2; token_model = "gpt-4o-2024-08-06"',
    "The commit that fixed auth: 3f786850e387550fdab836ed7e6dc881de23001b. My password was reset.",
    "Client(api_key=apikey, API_KEY=process.env.KEY); set the password to expire; mysql -u root -p shop",
    "docker run --name mysql -p3306:3306 mysql; I installed mysql and ran find . -print",
    "JIRA_PROJECT_KEY=PLAT S3_KEY=reports/q1.csv uses: docker://node:20@sha256:3002a2073f18",
    "The password is 12-64 characters; the password is SHA256 hashed; the secret is db-creds-v2 in prod",
    '"forgotPassword": "Forgot your password?"',
    "Use `List<Private>` here, or Map<Private>. We decided to open port 8443.",
    "12:00:01 loginwindow: user <private> signed in from <private>, then it crashed",
    "Wrap it in `<private>` to hide it.",
    "Use a password manager. The bearer of bad news. Secret Santa is on 2026-12-20.",
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("around", ["Use {} from now on.", "é=({})", '"line\\n{}"'])
def test_a_key_is_known_by_its_shape(key, around):
    assert redact(around.format(key)) == around.format(MARK)


@pytest.mark.parametrize(("around", "secret"), NAMED)
def test_a_secret_is_known_by_its_name(around, secret):
    assert redact(around.format(secret)) == around.format(MARK)


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_code_and_prose_survive(text):
    assert redact(text) == text


@pytest.mark.parametrize("newline", ["\n", "\\n", "\n    ", " "])
@pytest.mark.parametrize("end", [["Zm9v==", "-----END RSA PRIVATE KEY-----"], []])
def test_a_private_key_goes_whole_even_when_cut_off(newline, end):
    key = newline.join(["-----BEGIN RSA " + "PRIVATE KEY-----", FILL[:64], FILL[:60] + "+/==", *end])
    assert redact(f"Here: {key}\nIs it valid?") == f"Here: {MARK}\nIs it valid?"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d <PRIVATE>e</PRIVATE>", "a  d "),
        ("a <private>b <private>c</private> d</private> e", "a  e"),
        ("a <private>never closed", "a "),
        ("a\n<private>\nnever closed", "a\n"),
        ("host <private> is down <private>b</private> c", "host <private> is down  c"),
        ("<pri<private>x</private>vate>y</private>z", "z"),
    ],
)
def test_private_spans_are_dropped(text, kept):
    assert redact(text) == kept


PIECES = [*KEYS[:4], "password", "TOKEN", "api_key", "=", ": ", " is ", '"', " ", "\n", "://", ":", "@h", "hunter22"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "<private>", "</private>", MARK]), max_size=12).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    once = redact(text)
    assert redact(once) == once


@pytest.mark.parametrize(
    "form",
    [
        r"DB_PASSWORD={}\nDB_URL=postgres://app:bcdef123@db/x",
        "DB_PASSWORD={},ghp_" + "a1" * 18,
        'password: "{} ghp_' + "a1" * 18 + '"',
        "<password>{}</password>",
    ],
)
def test_a_password_goes_whatever_stands_right_after_it(form):
    safe = redact(form.format("hunter2xyzzy9"))
    assert "hunter2" not in safe and redact(safe) == safe
