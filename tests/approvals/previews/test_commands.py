import shlex

import pytest

from tests.approvals.previews.test_detection import marked, unmarked
from tests.approvals.previews.test_flat import arguments, show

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
    "sshpass -P prompt -p «sesame» ssh host",
    "mysqlpump -u bo -p«sesame»",
    "mysql_upgrade -p«sesame»",
    "mariadb-admin -p«sesame» ping",
    "mongostat -u bo -p «sesame»",
    "redis-cli auth «sesame»",
    "redis-cli config set requirepass «sesame»",
    "az sql server create -u bo -p «sesame»",
    "sqlplus -s bo/«sesame»@shop",
    "net user bo «sesame» /add",
    "xfreerdp /u:bo /p:«sesame» /v:host",
    "signtool sign /f a.pfx /p «sesame» a.exe",
    "ConvertTo-SecureString «sesame» -AsPlainText",
    "snmpwalk -v3 -A «sesame» -X «sesame» host",
    "twine upload -u bo -p «sesame» a.whl",
    "dotnet nuget push a.nupkg -k «sesame»",
    "etcdctl --user bo:«sesame» get a",
    "skopeo copy --src-creds bo:«sesame» a b",
    "mc alias set store https://example.com bo «sesame»",
    "ngrok config add-authtoken «sesame»",
    "openssl passwd -6 «sesame»",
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
        'echo -e "«sesame\\nsesame»" | passwd bo',
        "echo «sesame» | cryptsetup luksOpen /dev/sdb data",
        "echo «sesame» | su -c reboot",
        "glab auth login --stdin <<< «sesame»",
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
        "net user bo /delete",
        "net user bo * /add",
        "sqlplus / as sysdba",
        "az webapp create -g shop -p plan",
        "cat /etc/passwd <<< root",
        "echo root | tee /etc/passwd",
        "echo reboot | sudo sh",
        "echo reboot | sudo -s",
        "echo $PASSWORD | sudo -S ls",
        "echo done; cat a | sudo -S ls",
        "echo reboot | sudo ssh -S socket host",
    ],
)
def test_other_options_and_input_stay_readable(text):
    assert marked(text) == text


@pytest.mark.parametrize(
    "command",
    [
        "find /var/lib/mysql -perm 644 -delete",
        "ssh mongo -p 2222 reboot",
        "kubectl logs mongo -p prod",
        ["kubectl", "logs", "mongo", "-p", "prod"],
        "echo reboot | sudo -S sh",
        "sudo -S bash <<< reboot",
        "echo root | sudo -S tee /etc/cron.allow",
    ],
)
def test_a_mask_warns_where_the_word_may_be_no_password(command):
    assert show(arguments={"command": command})["warnings"] == ["masked_guess"]


@pytest.mark.parametrize(
    "command",
    [
        "cd /srv && sudo LANG=C /usr/bin/mysql -psesame",
        "docker exec -it db mysql -psesame",
        "ssh host 'redis-cli -a sesame ping'",
        "ssh host redis-cli -a hunter2 ping",
        ["redis-cli", "-a", "sesame"],
        "echo sesame | sudo -S sh -c reboot",
    ],
)
def test_a_password_of_the_program_that_runs_is_a_sure_mask(command):
    shown = show(arguments={"command": command})
    assert ("⟦masked" in str(shown["arguments"]), shown["warnings"]) == (True, [])
