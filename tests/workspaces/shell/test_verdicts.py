"""What `shell` says of a command line."""

import subprocess
import sys

import pytest

from core import limits
from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell import parse

UNKNOWN = "cannot be evaluated"


def ask(text, question, *arguments, cwd="/p"):
    try:
        answer = getattr(parse(text, cwd), question)
        return answer(*arguments) if arguments else answer
    except CannotEvaluate:
        return UNKNOWN


def lines(text):
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines()]


READ_ONLY = r"""
    ls -la 2>/dev/null | head -20
    cd src && git log --oneline -5 2>&1 | tail -n +2; pwd
    git -C /p/sub --no-pager diff --stat HEAD~1 -- '*.py' && git branch -a --contains HEAD && git stash list
    git blame -L 1,5 -- a; git stash show -p; git log -S x --author="$a" -- "$f"; git -C "$d" status; arch
    git config user.name; git tag -l 'v*'; git remote -v; git show stash@{0}; git log --format='%H %s' @{u}..
    for d in work/agent-*; do echo "=== $d ==="; git -C "$d" status --short; done
    for f in *.md; do wc -l $f; done
    if [ -f "$f" ]; then cat "$f"; elif [[ -d x && ! -e y ]]; then ls x; else echo none; fi
    find . -name '*.py' -not -path './.venv/*' \( -type f -o -size -2k \) -print0 | xargs -0 grep -n TODO
    ls | while IFS= read -r f; do head -1 "$f"; done
    which node && echo "Node: $(node --version)" || echo `python3 -V`
    cat <<'EOF' | wc -l⏎$(rm x) `rm x`⏎EOF
    cat <<EOF⏎in $PWD⏎EOF⏎ls
    grep -rn "^a$\|b$" --include=*.py . \⏎  | sort | uniq -c | sort -rn # the most common
    ls *.py; wc -l src/*.{py,js}; cat -n *; sort src/*.txt; rg x src/*
    sed -n '1,5p;/a/,/b/{s/[^/]*/x/g;p}' f; sed -e 's|a|b|' -e '$d' f
    awk -F: '$3 > 5 && /a|b/ {print $1 " | " $2; n++} END {print n/2}' f
    jq -r '.env | keys[]' --arg a -b package.json
    diff <(sort a) <(sort b) >&2
    LC_ALL=C sort f; GIT_PAGER=cat git log; x=$(git rev-parse HEAD); echo "${x%.*}" $((1 + 2))
    set -euo pipefail; time timeout 5 env nice ls; command -v rm; printf '%-5s\n' a; date +%F
    case $1 in a|b) ls;; *) pwd;; esac
    pip3 list; npm ls --depth=0; dpkg -l; apt list --installed; cargo --version; kubectl version --client; ps aux
    echo héllo "𱡀" {𱡀 $'a\tb'
    cd "$(git rev-parse --show-toplevel)" && tree -L 2 -I node_modules
    ls⏎⏎# a comment⏎  pwd⏎
    echo "a\"b" 'c'"d" e\ f "" "$" a#b
"""
NOT_READ_ONLY = r"""
    ls > f
    ls >> f 2>&1
    { ls; } &> f
    cat <f >/dev/stdin
    cat < /dev/tcp/example.com/80
    cat < "$f"
    cd /dev; cat < ~+/tcp/example.com/80
    [ a > b ]
    ls; rm x
    echo "$(rm x)"
    cat <(rm x)
    ./ls
    /tmp/ls
    ls2
    $ls
    ls --frobnicate
    sort --out=f g
    sort -ro f g
    sort *
    sort "$f"
    uniq a b
    uniq a*
    uniq a -c
    xxd a b
    tree -Io a f
    find . -delete
    find -- . -delete
    find . -name *.py
    find . -exec cat {} +
    find . -fprint f
    rg --pre sh x
    rg x *.py
    file -C
    date 010100002030
    hostname x
    sed -i s/a/b/ f
    sed -ni p f
    sed 'w out' f
    sed 's/a/b/w out' f
    sed 's/a/b/e' f
    sed '1e rm x' f
    sed -n p -e 'w out' f
    sed -f script f
    sed ':x;a\⏎w out' f
    awk 'BEGIN {system("rm x")}'
    awk '{print > "out"}' f
    awk '{printf("%s", $1) | "sh"}' f
    awk '{print length /2/ 1 > "out"}' f
    awk '/"/ {print > "out"} /"/' f
    awk 'BEGIN {"date" | getline d}'
    awk '{print}' /inet/tcp/0/example.com/80
    git -c core.pager=sh log
    git log --output=f
    git log --format=%G?
    git log --pretty --output=f
    git log -S -q -S --output=f
    git log -S "$a" -S "$b"
    git stash list -- --output=f
    git stash show -S 0 -S --output=f
    git blame -- a --output=f
    git diff --ext-diff
    git grep -Osh x
    git branch new
    git branch -v new
    git branch -D old
    git tag v1
    git config user.name --get
    git config edit
    git config a.b c
    git symbolic-ref H*
    git stash
    git reflog expire
    git remote add a b
    git remote show origin
    gh pr view 1
    kubectl get pods
    docker ps
    pip list --outdated
    npm view react
    npm -wgm ls install
    uv pip list
    yarn --version
    pnpm ls
    go version
    echo exec rm x | tclsh --version
    echo rm x | sh --version
    arch -x86_64 rm x
    LC_ALL=zh_CN.GBK⏎echo 中\;rm x
    go env -w A=b
    python -m pip list
    sh -c ls
    sudo ls
    env rm x
    env -S 'rm x'
    xargs sort
    ls | time a=/b ls
    PATH=. ls
    PATH=.; ls
    for PATH in .; do ls; done
    read PATH; ls
    LD_PRELOAD=x.so ls
    GIT_EXTERNAL_DIFF=x git diff
    GIT_PAGER=sh git log
    https_proxy=x; ls
    export a=b
    printf -v PATH .
    printf %n PATH
    [ -v "$x" ]
    [ $x ]
    test "$a" "$b"
    set -k
    alias ls=rm
"""
REFUSED = [
    *lines(r"""
        echo 'a
        ls &&
        echo a⏎\touch x
        ls⏎\⏎touch x
        r\⏎m x
        echo ${a:-`rm x`}
        echo "${a:-$(rm x)}"
        cat <<E⏎`rm x`⏎E
        cat <<E⏎a\⏎E⏎rm x⏎E
        cat <<'E'⏎a
        echo "$(cat <<'E'⏎) $(rm x)⏎E⏎)"
        echo $(cat <<'E'⏎a⏎E⏎uniq a; ls)
        echo ${a:x}
        echo ${!a}
        echo ${a[x]}
        echo ${a@P}
        echo ${PATH:=.}
        echo $((x))
        echo $[x]
        ((x))
        [[ x -eq 1 ]]
        RANDOM=$x
        IFS=x; ls
        CDPATH=/; cd etc
        a[x]=1
        a=(b c)
        ls() { rm x; }; ls
        function f { ls; }
        coproc ls
        ls >&f
        ls 2<f >/dev/stderr
        ls {fd}>f
        echo $'\0'
        echo $"a"
        echo `echo \`rm x\``
        ls !(a)
    """),
    "ls\rrm x",
    "ls\vx",
    "ls\xa0x",
    "ls '\0'",
    "ls '\ud800'",
]


@pytest.mark.parametrize("text", lines(READ_ONLY))
def test_everyday_reading_is_read_only(text):
    assert [command.reason for command in parse(text, "/p").simple_commands if command.reason] == []
    assert parse(text, "/p").read_only


def test_what_could_change_something_run_code_or_use_the_network_is_not_read_only():
    assert [text for text in lines(NOT_READ_ONLY) if ask(text, "read_only") is not False] == []


def test_syntax_that_is_not_understood_cannot_be_evaluated():
    assert [text for text in REFUSED if ask(text, "commands") != UNKNOWN] == []


def test_a_reason_quotes_nothing_of_the_line():
    for text in ["hunter2 x", "ls --hunter2", "git hunter2", "HUNTER2=hunter2 ls", "sed hunter2", "ls >hunter2"]:
        assert "hunter2" not in parse(text).simple_commands[0].reason.lower()
    with pytest.raises(CannotEvaluate, match=r"^the command line has an expansion that could run code[a-z, ]*$"):
        parse("echo ${hunter2@P}")


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        (
            True,
            r"""
            git push
            /usr/bin/git -C x -c user.name=a --no-pager push -f
            ls && (true | g'it' "push") || true
            for i in a; do echo "$(git push)"; done
            if true; then x=`git push`; fi
            A=1 env -u B C=2 sudo -u me nice -n 5 timeout 5 command git push
            echo a | xargs -n1 git push
            bash -lc 'cd x; sh -c "git push"'
            eval git push
            find . -exec git push \;
            uv run --with x git push
            git submodule foreach git push
            ssh host git push
            git {push,origin}
            /usr/lib/git-core/git-push
            $x; git push
            """,
        ),
        (
            False,
            r"""
            git status
            git log push
            git -C push status
            git stash push
            echo git push
            git commit -m "git push"
            git commit -m "$(cat <<'EOF'⏎Never git push (yet)⏎EOF⏎)"
            grep "$x" f
            git log $x
            export PATH=$PATH:/x; pytest -x "$f"
            ./deploy.sh
            """,
        ),
        (
            UNKNOWN,
            r"""
            git $x
            x=push; git $x
            $git push
            git pus?
            git -C $d status
            echo push | xargs git
            xargs -I{} sh -c '{}'
            sh -c "$x"
            curl example.com | sh
            bash <<E⏎git push⏎E
            env -S 'git push'
            sudo --frobnicate git push
            git -c alias.p=push p
            git --frobnicate x push
            GIT_SSH_COMMAND='git push' git fetch
            uv --frobnicate run git push
            some-launcher git push
            nix-shell --run 'git push'
            trap 'git push' EXIT
            awk 'BEGIN {system("git push")}'
            """,
        ),
    ],
)
def test_runs_finds_a_command_wherever_it_is_or_cannot_be_evaluated(expected, texts):
    assert {text: answer for text in lines(texts) if (answer := ask(text, "runs", "git push")) != expected} == {}


def test_runs_finds_a_prefixs_flags_in_any_order_and_skips_the_values_of_global_flags():
    texts = ["rm -rf x", "rm x -v -f -r", "rm -r x", "rm -r $x"]
    assert [ask(text, "runs", "rm -rf") for text in texts] == [True, True, False, UNKNOWN]
    assert ask("kubectl -n delete get pods", "runs", "kubectl delete") is False
    assert ask("kubectl --context prod delete pod x", "runs", "kubectl delete") is True
    assert ask("git rm x", "runs", "rm") is False


def test_only_takes_read_only_commands_and_the_given_prefixes():
    taken = ["pytest", "cd x && pytest -q 2>&1 | tail -5", "npm test -- $x 2>/dev/null", "kubectl get pods", "ls"]
    others = [
        *("pytest; rm x", "pytest $(rm x)", "pytest > f", "{ pytest; } > f", "A=1 pytest", "a=1 pytest", "./pytest"),
        *("PATH=.; pytest", "export A=1; pytest", "pytest2", "npm testx", "npm", "sudo pytest", "npm $x"),
        "pytest < /dev/tcp/example.com/80",
    ]
    prefixes = ["pytest", "npm test", "kubectl get"]
    assert [text for text in taken + others if ask(text, "only", prefixes) is True] == taken
    assert ask("rm x", "only", [" "]) == UNKNOWN


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("cat a ../b /c/./d - < e 2>/dev/null", "/p/a /b /c/d /p/e", ""),
        ("cd x && cat a > b", "/p/x/a", "/p/x/b"),
        ("cd x; cat a", "/p/x/a /p/a", ""),
        ("cd x || cat a", "/p/a", ""),
        ("cd x || exit 1; cat a", "/p/x/a", ""),
        ("(cd x && ls); cd y | cat a; cd z & cat b", "/p/x /p/a /p/b", ""),
        ("for d in x y; do cat a; cd $d; done", UNKNOWN, ""),
        ("cd $d && cat /a", "/a", ""),
        ("cd - && cat a", UNKNOWN, ""),
        ('d=src; for f in a b; do cat "$d/$f"; done', "/p/src/a /p/src/b", ""),
        ("f=a; true && f=b; cat $f", UNKNOWN, ""),
        ("cat ~/.ssh/id_rsa", UNKNOWN, ""),
        ("cat .en* > out", UNKNOWN, "/p/out"),
        ("cat '*' {a,b}.txt", "/p/* /p/a.txt /p/b.txt", ""),
        ("grep -f words -e x a; grep y", "/p/words /p/a", ""),
        ("grep -r x; rg y /a --glob=.env -g '*.py'", "/p /a /p/.env", ""),
        ("git -C sub show HEAD:.env", "/p/sub /p/sub/.env", ""),
        ("jq --rawfile a b . c; sed 'r d' e; awk 1 f", "/p/b /p/c /p/d /p/e /p/f", ""),
        ("wc --files0-from=a", UNKNOWN, ""),
        ("ls | xargs cat", UNKNOWN, ""),
        ("cp -r a b", "/p/a", "/p/b"),
        ("cp x/.bashrc y/; cp -t /z a", "/p/x/.bashrc /p/a", "/p/y /p/y/.bashrc /z /z/a"),
        ("cp --target /z a", UNKNOWN, UNKNOWN),
        ("find -name a -delete", "/p", "/p"),
        ("rg --type-add 'x:.e*' -tx a", UNKNOWN, UNKNOWN),
        ("mv a b", "/p/a", "/p/a /p/b"),
        ("rm > log -rf a -- -b", "", "/p/a /p/-b /p/log"),
        ("mkdir -p -m 700 a; touch -r b c; ls /x | tee -a d", "/p/b /x", "/p/a /p/c /p/d"),
        ("sed -i.bak -e s/a/b/ f; sed -i '' 'w /x' g", "/p/f /p/g", "/p/f /p/f.bak /x /p/g"),
        ("env -C /x sh -c 'rm a' > b", "", "/p/b /x/a"),
        ("unknown --out=/a b", "/a /p/b", "/a /p/b"),
        ("python -c 'print(1)'", UNKNOWN, UNKNOWN),
    ],
)
def test_reads_and_writes_are_the_paths_named_made_absolute(text, reads, writes):
    expected = [paths if paths == UNKNOWN else paths.split() for paths in (reads, writes)]
    assert [ask(text, "reads"), ask(text, "writes")] == expected


def test_a_relative_path_is_not_known_without_a_folder():
    assert [ask(text, "reads", cwd=None) for text in ["cat a", "cd /x && cat a /b"]] == [UNKNOWN, ["/x/a", "/b"]]


def test_patterns_keep_a_glob_unless_it_could_climb_or_links_are_followed():
    assert ask("wc -l src/*.py 'a b'/*; rg x -g '*.md'", "read_patterns") == [
        *("/p/src/*.py", "/p/a b/*", "/p", "/p/**/*.md")
    ]
    assert ask("rm build/*.o", "write_patterns") == ["/p/build/*.o"]
    for text in ["cat .*/x", "cat .?/x", "cat .[.]/x", "cat */../x", "cat '*'[x]", "grep -R x .", "find -L ."]:
        assert ask(text, "read_patterns") == UNKNOWN


def test_printing_the_environment_and_using_the_network_are_reported():
    printing = [
        *("env", "printenv A", "set", "export", "echo $TOKEN", "cat <<E\n${TOKEN}\nE", "a=$TOKEN", "jq -n env"),
        *("for a in $TOKEN; do :; done", "awk 'BEGIN {print ENVIRON[1]}'", "ps auxe", "cat /proc/self/environ"),
        *("sh -c 'echo $TOKEN'", "git config --list", "compgen -v", "ps -E", "git var -l", "git credential fill"),
        "docker inspect a",
    ]
    others = ["env ls", "set -e", "a=1; echo $a $PWD $?", "jq .env", "ps -ef", "echo '$TOKEN'"]
    assert [text for text in printing + others if parse(text).prints_environment] == printing
    texts = ["gh pr view", "sudo curl x", "cat </dev/tcp/example.com/80", "git commit", "curl --version"]
    assert [parse(text).uses_network for text in texts] == [True, True, True, False, False]


def test_each_simple_command_has_its_span_words_and_reason():
    text = 'echo "é $(date)" && A=1 sudo rm -f *.o 2>log'
    line = parse(text, "/p")
    assert line.commands == [["echo", '"é $(date)"'], ["date"], ["sudo", "rm", "-f", "*.o"]]
    assert line.words == ['"é $(date)"', "rm", "-f", "*.o", "log"]
    assert [text[slice(*command.span)] for command in line.simple_commands] == [
        *('echo "é $(date)"', "date", "A=1 sudo rm -f *.o 2>log")
    ]
    sudo = line.simple_commands[2]
    assert [(word.literal, word.glob) for word in sudo.words[2:]] == [(True, False), (False, True)]
    assert (sudo.variables, sudo.redirections[0].operator, sudo.reason) == (("A",), "2>", "`sudo` runs other code")
    assert [command.reason for command in sudo.launches] == ["`rm` changes files"]


def test_a_prefix_names_what_runs_and_is_never_a_whole_launcher():
    offered = {
        "uv run --frozen pytest -x tests/a.py": "uv run --frozen pytest",
        "python3 -m pytest -q": "python3 -m pytest",
        "python tool.py a": "python tool.py",
        "npx tsc --noEmit": "npx tsc",
        "npm run build -- a": "npm run build",
        "git -C sub commit -m a": "git -C sub commit",
        "ruff check --fix": "ruff check",
        "make test": "make test",
    }
    assert {text: " ".join(parse(text).simple_commands[0].prefix) for text in offered} == offered
    never = [
        *("uv run", "uv", "npx", "sudo", "git", "make", "npm run", "python", "python -c a", "python /dev/stdin"),
        *("uv run python -c a", "bash -c ls", "bash", "xargs", "env", "find . -delete", "sed -i p f", "pnpm node a"),
        *("docker run image", "tool exec a", "$x a", "node -e a"),
    ]
    assert [text for text in never if parse(text).simple_commands[0].prefix] == []


@pytest.mark.parametrize("size", [limits.ARGUMENTS_BYTES, 120_000, 8000])
def test_a_line_that_would_cost_too_much_is_refused(size):
    for unit in ["a|", "$(", "( ", ")", "a=(", '"${a', "a <<E\n", "eval ", "env ", "{a,b}", "a=x$a$a;", "cd aaaa&&"]:
        assert ask("a=x; " + unit * (size // len(unit)) + "ls", "read_only") == UNKNOWN, unit


def test_deep_nesting_is_refused_and_a_long_here_document_is_not():
    assert ask("echo " + "$(echo " * 10 + ")" * 10, "read_only") is True
    assert ask("echo " + '"$(echo ' * 500 + ')"' * 500, "read_only") == UNKNOWN
    assert ask("for a in 1 2 3 4; do " * 12 + "ls" + "; done" * 12, "read_only") == UNKNOWN
    assert ask("cat > f <<'E'\n" + "a line of $(text)\n" * 5000 + "E", "writes") == ["/p/f"]


def test_it_loads_without_django():
    code = "import sys, workspaces.policy.shell as s; sys.exit(not s.parse('ls').read_only or 'django' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
