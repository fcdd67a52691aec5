import shlex

import pytest

from tests.approvals.previews.test_detection import marked, unmarked
from tests.approvals.previews.test_flat import arguments

pytestmark = pytest.mark.once

OPTIONS = [
    "redis-cli -h cache -a «sesame» FLUSHALL",
    "/usr/bin/redis-cli -a '«open sesame»' ping",
    "az login --service-principal -u app -p «sesame» --tenant t",
    "podman login -u bo -p «sesame» example.com",
    "helm registry login example.com -p «sesame»",
    "mongosh -u bo -p «sesame» shop",
    "mysql -e 'select 1; select 2' -p«sesame» shop",
    "sqlcmd -S db -U sa -P «sesame»",
    "ldapsearch -D cn=bo -w «sesame» -b dc=example",
    "smbclient //host/share -U bo%«sesame»",
    "curl -su bo:«sesame» example.com",
    "unzip -P «sesame» a.zip",
    "7z x -p«sesame» a.7z",
    "openssl rsa -in a.pem -passin pass:«sesame»",
    "keytool -list -storepass «sesame»",
    "keytool -genkey -storepass «sesame» -keypass «sesame»",
    "htpasswd -bc users bo «sesame»",
    "gh secret set DEPLOY -b «sesame»",
    "vault login «sesame»",
    "sshpass -p «sesame» ssh -p 2222 host",
]


@pytest.mark.parametrize(
    "example",
    [
        *OPTIONS,
        "az login -u bo \\\n  -p «sesame»",
        "ssh host 'redis-cli -a «sesame» ping'",
        "echo «sesame» | sudo -S rm -rf /srv",
        'echo "«open sesame»" | sudo -u root -kS reboot',
        "printf '%s\\n' '«sesame»' | docker login -u bo --password-stdin",
        "echo -n «sesame» | gh auth login --with-token",
        "echo 'root:«sesame»' | sudo chpasswd",
        "gh auth login --with-token <<< «sesame»",
        'sudo -S reboot <<<"«sesame»"',
        "gh auth login --with-token <<EOF\n«sesame»\nEOF",
        "redis-cli -a «sesame»; reboot",
    ],
)
def test_a_password_that_a_program_takes_unnamed_is_masked(example):
    assert marked(unmarked(example)) == example


@pytest.mark.parametrize("example", OPTIONS)
def test_it_is_masked_in_a_list_of_words_too(example):
    program, *words = shlex.split(unmarked(example))
    for value in ({"argv": [program, *words]}, {"command": program, "args": words}):
        shown = str(arguments(value))
        assert ("sesame" in shown, shown.count("⟦masked")) == (False, example.count("«"))


@pytest.mark.parametrize(
    "text",
    [
        "redis-cli -p 6380 ping; ls -a src",
        'redis-cli -a "$REDIS_PASSWORD" ping',
        "redis-cli -a $(reboot)",
        "docker run -p 8080:80 nginx",
        "docker run --name mysql -p 3306:3306 mysql",
        "docker run --name mongo -p 27017:27017 mongo",
        "docker run --name mysql -p3306:3306 mysql",
        "mysql -u bo -p shop",
        "mongosh -p --host db",
        "vault login -method=userpass username=bo",
        "gzip -P a",
        "echo reboot | sudo sh",
        "echo reboot | sudo -s",
        "echo $PASSWORD | sudo -S ls",
        "echo done; cat a | sudo -S ls",
        "echo reboot | sudo ssh -S socket host",
    ],
)
def test_other_options_and_input_stay_readable(text):
    assert marked(text) == text
