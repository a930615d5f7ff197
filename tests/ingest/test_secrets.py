"""Secrets that only their surroundings in a chat show to be such."""

import pytest

from tests.agent_log import AgentLog
from tests.conftest import git


@pytest.fixture
def stored(memctl, workspace):
    """Store a log, and give all that git has of the workspace."""

    def store(log):
        assert memctl("consolidate", log.path).code == 0
        return git(workspace, "log", "-p")

    return store


@pytest.mark.parametrize(
    ("command", "output", "secret"),
    [
        ("cat config.yml", "host: db.example.com\npassword: {}\npool: 5", "marzipan"),
        ("echo $DB_PASSWORD", "{}", "marzipan"),
        ("printenv USER API_TOKEN", "app\n{}", "Vq7mLantern29x"),
        ("kubectl get secret db -o jsonpath='{.data.password}' | base64 -d", "{}", "Hs4kPewter81qz"),
        ("cat /run/secrets/db", "{}", "Hs4kPewter81qz"),
        ("aws ssm get-parameter --name /db/password", '{{"Type": "String",\n"Value": "{}"}}', "Hs4kPewter81qz"),
        ('psql -c "select password from users"', " password\n----------\n {}\n(1 row)", "Hs4kPewter81qz"),
    ],
)
def test_what_a_command_prints_is_secret_if_it_says_so(stored, tmp_path, command, output, secret):
    history = stored(AgentLog(tmp_path).ask("why can it not connect?").run(command, output.format(secret)))
    assert secret not in history
    assert "[REDACTED]" in history


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git commit -qm 'Check the password' && git rev-parse HEAD", "3f786850e387550fdab836ed7e6dc881de23001b"),
        ("grep -rl password .", "src/login/Form2Factor.tsx"),
        ("pwd", "/Users/ana/Workspace/shop"),
        ('[ -n "$DB_PASSWORD" ] && echo present || echo unset', "present"),
        ("echo $BUILD_ID", "Vq7mLantern29x"),
    ],
)
def test_other_output_stays(stored, tmp_path, command, output):
    assert "[REDACTED]" not in stored(AgentLog(tmp_path).ask("look into it").run(command, output))


@pytest.mark.parametrize(
    ("question", "answer", "is_secret"),
    [
        ("What is the database password?", "marzipan", True),
        ("I have no API key for it. Can you paste it here?", "sure, it's Vq7mLantern29x", True),
        ("请问数据库密码是什么？", "Vq7mLantern29x", True),
        ("Should I reset the password?", "proceed", False),
        ("What is the build's name?", "Vq7mLantern29x", False),
    ],
)
def test_an_answer_is_secret_if_the_question_asks_for_one(stored, tmp_path, question, answer, is_secret):
    history = stored(AgentLog(tmp_path).ask("connect to staging").say(question).ask(answer))
    assert (answer.split()[-1] not in history) == is_secret


def test_a_secret_is_also_hidden_where_the_chat_repeats_it(stored, tmp_path):
    log = AgentLog(tmp_path).ask("connect to staging").run("echo $DB_PASSWORD", "Vq7mLantern29x")
    log.run("./connect app Vq7mLantern29x", "error: Vq7mLantern29x was refused", failed=True)
    history = stored(log.say("The server refuses Vq7mLantern29x."))

    assert "Lantern" not in history
    assert "The server refuses [REDACTED]." in history
