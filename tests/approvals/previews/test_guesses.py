"""What is plainly no secret is shown, a sure mask has no warning, and a guess has one."""

from pathlib import Path

import pytest
from django.contrib import auth

from approvals.previews import Mask, split_text
from tests.approvals.previews.test_detection import marked, unmarked
from tests.approvals.previews.test_flat import TOKEN, arguments, show

pytestmark = pytest.mark.once

RANDOM = "x7Qp" + "2LmZ9vRt4KdW"


@pytest.mark.parametrize(
    "text",
    [
        "permissions:\n  id-token: write\n  contents: read",
        '"jsonwebtoken": "^9.0.2", "js-cookie": "3.0.5", "next-auth": "latest", "generate-password": "^1.7.1"',
        "REQUIRE_AUTH=0 USE_TOKEN=FALSE MYSQL_ALLOW_EMPTY_PASSWORD=yes make",
        "serve --auth none --cookie off",
        "UPDATE users SET token = NULL, password = NULL WHERE api_key = ? OR secret = $1 OR token = :token",
        "self.password = password",
        "this.apiKey = options.key;",
        "const token = response.data.value;",
        "def save(raw):\n    user.password = raw\n",
        "authenticate(request, username=username, password=password)",
        "connect(\n    token=creds.token,\n)",
        'body = {"password": new_pw, "token": token}',
        "def login(credentials: dict[str, Any], token: Token | None = None):",
        'fetch(url, {credentials: "include"})',
        "@auth_token = token",
        "password = form.password.data",
        "Account{Name: name, Password: password}",
        'jsonwebtoken = "9"',
        "UPDATE users SET password = DEFAULT",
        "secrets: inherit",
        "API_KEY=<your-key> PASSWORD='***' TOKEN=$token",
        "postgres://app:${DB_PASSWORD}@db/shop",
        '"tough-cookie": "4.x", "jsonwebtoken": "^8.5.1 || ^9.0.0", "next-auth": "beta", "secure-password": "4.0.0"',
        '"@acme/auth": "workspace:^1.0.0", "@acme/token": "file:../token"',
        "serve --auth token --auth=cert",
        "serve --auth basic --delete-all; AUTH=basic reboot",
        "password = var.db_password\ntoken: response.data.token",
        "password: ~\nsecret: !Ref Database\ntoken = -1",
        "$password = $_POST['password']; $this->token = $t;",
        'options["password"] = password',
        "connect(host, password=info.password or '')",
        "def sign_in(pair):\n    return Basic(user=pair[0], password=pair[1])",
        "OpenAI(api_key=OPENAI_API_KEY)",
        "save({ name, password: hashedPassword })",
        "if not token: return None",
        "class InvalidToken: pass",
        "sorted(found, key=lambda token: token.text)",
        'cls_token = "[CLS]"',
        "UPDATE users SET password = @NewPassword",
    ],
)
def test_what_is_plainly_no_secret_is_shown(text):
    assert (marked(text), split_text(text).warnings) == (text, ())


def test_settings_under_a_secret_name_are_shown_and_not_masked_elsewhere():
    value = {"auth": "required", "env": {"REQUIRE_AUTH": 0, "TOKEN": "${TOKEN}"}, "argv": ["serve", "--auth", "none"]}
    shown = show(arguments=value, prompt="required")
    assert (shown["arguments"], shown["prompt"], shown["warnings"]) == (value, "required", [])


def test_nothing_is_masked_in_the_source_of_djangos_authentication():
    sources = [path.read_text() for path in Path(auth.__file__).parent.rglob("*.py")]
    assert len(sources) > 30
    assert [span.value for text in sources for span in split_text(text).spans if isinstance(span, Mask)] == []


@pytest.mark.parametrize(
    "example",
    [
        "POSTGRES_PASSWORD=«password» up",
        "POSTGRES_PASSWORD: «postgres»",
        "[db]\npassword = «super_secret_password»",
        "spring.datasource.password = «swordfish»",
        "Config(user=bo, password=«hunter2»)",
        'self.password = "«password»"',
        'PASSWORD = «("hunter2")»',
        "PASSWORD=«$ecret» PIN_PASSWORD=«1.2.3» DB_PASSWORD=«write»",
        'SECRET_KEY = "«my-secret-key»"',
        "DB_PASSWORD=«super.secret» JWT_SECRET=«my.jwt.secret» up",
        "password: «my.secret.pass»",
        "db.password = «Admin.Password1»",
        "[db]\npassword = «password»",
        "# An image for postgres\nPOSTGRES_PASSWORD: «postgres»",
        "; Sign in as admin\npassword = «admin»",
        "users: [root, admin, bo]\npassword: «admin»",
        "password: «Summer» | 2024",
        'PASSWORD=«@secret» DB_PASSWORD="«@Password»" postgres://app:«@password»@db',
        "SECRET_KEY=«_my_little_secret»",
        "AUTH=Basic «dXNlcjpwYXNz»",
        f"api_keys:\n- «{RANDOM}»\n- staging\nbuild: {RANDOM}",
        f"secrets:\n  stripe: '«{RANDOM}»'\n  db:\n    file: ./db.txt",
    ],
)
def test_a_secret_that_resembles_code_or_a_setting_stays_masked(example):
    assert marked(unmarked(example)) == example


@pytest.mark.parametrize(
    "value",
    [
        {"from_token": "ETH", "to_token": "PEPE"},
        {"secret": "prod-db", "action": "delete"},
        {"secret": "prod-db-2024-a1b2c3d4"},
        {"secret": "BillingServiceSigningKey"},
        {"secrets": ["db", "cache"]},
        {"secret": "arn:aws:secretsmanager:eu-west-1:1:secret:a1B2c3D4e5F6"},
        {"token": "0x" + "dAC17F95" * 5},
        {"sellToken": RANDOM * 2},
        {"token": 4096},
        {"password": "prod-db"},
        {"pass": "season"},
        {"password_action": "delete"},
        {"password_reset_for": "root"},
        {"change_password": {"user": "root"}},
        {"passwords": ["github", "bank"]},
        {"secret": "rds!db-1234"},
        {"secret": "prodDbV2Key"},
        {"sell_token": {"mint": RANDOM * 2}},
        {"credentials": {"user": "root"}},
        {"command": "vault-tool delete --secret prod-db"},
        {"command": "TOKEN=PEPE ./buy"},
        {"argv": ["buy", "--token", "PEPE"]},
        {"url": "https://example.com/swap?token=PEPE"},
    ],
)
def test_a_mask_by_name_alone_on_what_could_be_the_subject_warns(value):
    assert "masked_guess" in show(arguments=value)["warnings"]


@pytest.mark.parametrize(
    "value",
    [
        {"password": "hunter2"},
        {"password": "none"},
        {"password": {"new": "hunter2"}, "password_confirmation": "hunter2", "dbpassword2": "hunter2"},
        {"secret": RANDOM},
        {"api_key": "9f86d081" + "884c7d65" * 3},
        {"api_key": "123e4567-e89b-12d3-a456-426614174000"},
        {"from_token": TOKEN},
        {"cvv": 123},
        {"command": f"API_TOKEN={RANDOM} deploy"},
        {"command": "curl -H 'Authorization: Bearer abc' example.com"},
    ],
)
def test_a_sure_mask_has_no_warning(value):
    shown = show(arguments=value)
    assert ("⟦masked" in str(shown["arguments"]), shown["warnings"]) == (True, [])


def test_a_declared_secret_is_sure_whatever_it_looks_like():
    shown = show(arguments={"secret": "prod-db", "token": {"a": "none"}}, secret_paths=["secret", "token.a"])
    assert (str(shown["arguments"]).count("⟦masked secret"), shown["warnings"]) == (2, [])


def test_a_public_path_is_not_masked_for_its_name_or_its_neighbours():
    value = {"from_token": "ETH", "legs": [{"token": ["A", "B"]}], "secret": {"of": "db"}, "argv": ["--token", "C"]}
    assert arguments(value, public_paths=["from_token", "legs.*.token", "secret", "argv.*"]) == value


@pytest.mark.parametrize("value", [TOKEN, {"password": "hunter2"}, "PASSWORD=hunter2"])
def test_a_public_path_still_masks_a_secret_that_shows_itself(value):
    assert "⟦masked" in str(arguments({"token": value}, public_paths=["token"]))


@pytest.mark.parametrize("secret", ["a", "a.token", "*.*"])
def test_a_secret_path_wins_over_a_public_one(secret):
    assert "ETH" not in str(arguments({"a": {"token": "ETH"}}, secret_paths=[secret], public_paths=["a", "a.token"]))
