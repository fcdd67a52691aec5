import re

import pytest

from approvals.previews import Mask, split_text

# Built from pieces, so that no scanner takes them for real.
BODY = "a1B2c3D4" * 12
TOKENS = [
    ("Secondkey token", "secondkey" + "_" + BODY[:41] + "-_"),
    ("GitHub token", "gh" + "s_" + BODY[:36]),
    ("GitHub token", "github" + "_pat_" + BODY[:22] + "_" + BODY[:59]),
    ("GitLab token", "gl" + "pat-" + BODY[:20]),
    ("GitLab token", "gl" + "pat-" + BODY[:30] + ".01." + BODY[:9]),
    ("AWS access key", "AK" + "IA" + BODY[:16].upper()),
    ("Slack token", "xo" + "xb-" + "1234567890-" * 2 + BODY[:24]),
    ("Slack token", "xa" + "pp-1-" + BODY[:40]),
    ("Stripe key", "sk" + "_live_" + BODY[:24]),
    ("Stripe key", "rk" + "_test_" + BODY[:24]),
    ("OpenAI key", "sk" + "-" + BODY[:48]),
    ("OpenAI key", "sk" + "-proj-" + BODY[:9] + "_-" + BODY),
    ("Anthropic key", "sk" + "-ant-api03-" + BODY),
    ("Google key", "AI" + "za" + BODY[:35]),
    ("Google token", "ya" + "29." + BODY),
    ("npm token", "np" + "m_" + BODY[:36]),
    ("PyPI token", "py" + "pi-AgEIcHlwaS5vcmc" + BODY),
    ("Hugging Face token", "h" + "f_" + BODY[:34]),
    ("webhook secret", "wh" + "sec_" + BODY[:30] + "+/="),
    ("JWT", "ey" + "J" + BODY[:17] + ".ey" + "J" + BODY[:30] + "." + BODY[:43]),
]


def marked(text):
    """The text with «» around whatever is masked."""
    return "".join(f"«{s.value}»" if isinstance(s, Mask) else s.text for s in split_text(text).spans)


def unmarked(example):
    return re.sub("[«»]", "", example)


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("around", ["{}", "run '{}'; reboot", "https://example.com/{}/x", r"a\n{}. Next"])
def test_a_known_token_is_masked_and_the_text_around_it_stays(kind, token, around):
    assert str(split_text(around.format(token))) == around.format(f"⟦masked {kind}, {len(token)} characters⟧")


@pytest.mark.parametrize(
    "example",
    [
        "postgres://bo:«s3cret»@db.example.com:5432/app",
        "redis://:«p@ss»@cache.example.com",
        "redis://:«ab/cd»@cache.example.com",
        "https://bo:«abc»@a.example.com/x@b.example.com",
        '[{"name": "Authorization", "value": "«abc»"}, {"name": "Accept", "value": "*/*"}]',
        "env:\n- name: DB_PASSWORD\n  value: «a b»\n- name: MODE\n  value: fast",
        'CMD ["login", "--password", "«a b»", "--token", "--user", "password", "email"]',
        "machine example.com login bo password «hunter2»",
        "aws configure set aws_secret_access_key «ab/cd3»",
        "psql 'postgres://bo:«a&b;c»@db.example.com'",
        "git clone https://x-access-token:«abc»@example.com/a/b.git",
        f"https://«{BODY[:32]}»@example.com/a",
        "https://example.com/?a=1&access_token=«abc»&drop=true#top",
        "https://example.com/?key=«abc»&X-Amz-Signature=«def»&sig=«g%2B»#top",
        f"https://example.com/bot123456789:«{'A' * 2 + BODY[:33]}»/sendMessage",
        f"https://hooks.slack.com/services/T0/B0/«{BODY[:24]}»",
        'curl -H "Authorization: Bearer «abc»" https://example.com',
        "curl -H 'Authorization: «Custom abc»' https://example.com",
        "curl -H 'Cookie: a=«b»; c=«d»' https://example.com",
        "curl -s -u bo:«abc» https://example.com",
        f"send Bearer «{BODY[:20]}» along",
        "X-Api-Key: «abc» and more",
        "mysql -u bo -p«abc» shop",
        "export DB_PASSWORD=«p@ss!w0rd#» && deploy",
        'PASSWORD="«correct horse; battery»" deploy',
        "PASSWORD='«pa$$ w0rd»' deploy",
        "login --password «abc» --user bo",
        "login --api-key='«a b»' --user bo",
        "java -Dspring.datasource.password=«abc» -jar app.jar",
        "Server=db;Pwd=«abc»;Database=shop",
        "password=«abc»,drop=true",
        '{"user": "bo", "password": "«a \\" b»", "token":«123»}',
        '{"secrets": {"a": ["«b»", «12»], "on": true}, "user": "bo"}',
        "{'password': ['«a b»'], 'user': 'bo'}",
        r'curl -d "{\"password\": \"«a b»\", \"user\": \"bo\"}"',
        "db:\n  password: «correct horse (battery)» # rotate\n  user: bo",
        "password: «[abc]def»",
        "password: |\n  «line one»\n  «line two»\nuser: bo",
        "[db]\npassword = «correct horse»\nuser = bo",
        'os.environ["API_KEY"] = "«abc»"',
        'password: str = "«abc»"',
        'headers = {"Authorization": f"Bearer «abc»"}',
        "password = «old» or os.system('reboot')",
        "<password>«a b»</password>",
        "ALTER USER bo WITH PASSWORD '«a b»'; CREATE USER cy IDENTIFIED BY '«c»'",
        "The password is «hunter2» for now, and the API key: «abc»",
        "İİİ password=«abc» é",
    ],
)
def test_a_secret_in_text_is_masked_and_nothing_else(example):
    assert marked(unmarked(example)) == example


@pytest.mark.parametrize(
    "example",
    [
        "PASSWORD=$(rm -rf ~)",
        'PASSWORD="$(rm -rf ~)"',
        "PASSWORD=`rm -rf ~`",
        "PASSWORD=${X:-$(rm -rf ~)}",
        "PASSWORD= rm -rf ~",
        'PASSWORD="«abc»$(rm -rf ~)"',
        *(f"PASSWORD=«abc»{syntax}reboot" for syntax in [";", "|", "&&", ">", "<", "\n", " ", "$(", "`"]),
        "password: «abc»; rm -rf ~",
        "login --token «abc»|sh",
        r'sh -c "PASSWORD=«abc»\`reboot\` TOKEN=«abc»\$(reboot)"',
        'echo "token="; reboot; echo ""',
        'echo "token="«x»; reboot; echo ""',
        'TOKEN="«abc»; reboot',
        "curl http://a:«b»;reboot;@example.com",
        "http://a:«b»$(reboot)@example.com",
        "-----BEGIN " + "PRIVATE KEY-----\nrm -rf ~\nreboot\n-----END PRIVATE KEY-----",
    ],
)
def test_a_mask_in_text_stops_at_shell_syntax(example):
    assert marked(unmarked(example)) == example


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100 token_count: 5 author: Bo",
        "The password is wrong, so reset the token and try again.",
        "https://a.example.com:443#@b.example.com",
        "https://example.com:8443/users/@bo",
        "http://auth:8080/drop-everything",
        "https://eyJ" + "abcdefghij.evil.example.com",
        "arn:aws:secretsmanager:eu-west-1:1:secret:production",
        "task-" + "a" * 30,
        "token = get_token(user)",
        "password = os.environ['PASSWORD']",
        'name = input("Password: ")',
        'headers = {"Authorization": f"Bearer {token}"}',
        "if token == expected:",
        "def login(password: str, token=None):",
        'curl -H "Authorization: Bearer $TOKEN" --password "$DB_PASSWORD"',
        "token: ${{ secrets.TOKEN }}",
        "docker login --password-stdin example.com",
        "PWD=/srv/app",
    ],
)
def test_code_prose_and_addresses_stay_readable(text):
    assert marked(text) == text


@pytest.mark.parametrize("newline", ["\n", r"\n", " ", "\n    "])
def test_a_private_key_is_masked_line_by_line(newline):
    lines = [
        "-----BEGIN RSA " + "PRIVATE KEY-----",
        f"«{BODY[:64]}»",
        "«Zm8=»",
        "-----END RSA PRIVATE KEY-----",
    ]
    example = newline.join([*lines, "reboot"])
    assert marked(unmarked(example)) == example


def test_a_quoted_passphrase_in_text_is_masked_with_a_warning():
    assert split_text('PASSWORD="a; rm -rf ~"').warnings == ("masked_guess", "masked_shell_syntax", "masked_whitespace")


def test_an_aws_key_is_masked_in_the_middle_of_a_word():
    key = "AK" + "IA" + BODY[:16].upper()
    assert marked(f"id{key}") == f"id«{key}»"
