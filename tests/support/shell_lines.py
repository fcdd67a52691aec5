"""Seeded command lines, from a grammar of what agents write and of what parsers get wrong, some with typos."""

from random import Random

# `fail` exits with 1. The variable `u` comes from the environment, and runs `evil` wherever Bash evaluates it.
PROGRAMS = ["cat", "cat", "cat", "rm", "rm", "git", "tool", "fail", "echo", "echo", "true", "printf %s"]
ODD_PROGRAMS = ["'rm'", 'r""m', r"\rm", r"r\m", "$'rm'", "{rm,f}", "$p", '"$p"', "${v:-rm}", "r?", "{,rm}", "test"]
LAUNCHERS = ["env", "env k=1", "env -C sub", "timeout 60", "nice -n 1", "command", "time", "xargs", "eval", "exec", "!"]
WORDS = ["f", "g", "new", "push", "status", "sub/f", "sub/new", "./f", "../up", "-f", "--", "-C sub", "é", "a=b", "2"]
ODD_WORDS = [
    *("'a b'", '"a b"', r"a\ b", "''", '""', r'"a\"b"', r'"a\b"', r'"\$v"', "'$v'", r"\$v", "a#b", r"\#", '"a$"', "$"),
    *('"a\nb"', "'a\\\nb'", '"a \\\nb"', r"$'a\tb'", r"$'\x66'", r"$'a\'b'", r"$'\146'", '$"f"', "'`evil`'", r"\;"),
    *("$v", '"$v"', "${v}", '"${v}x"', "$w", '"$w"/f', "$v$w", "$u", '"$u"', '"$@"', "$1", "$?", "${v%f}", "${#v}"),
    *("${v:-g}", "${v:=g}", "${v:u}", "${!u}", "${v[u]}", "${u@P}", "${v:-`evil`}", '"${v:-$(evil)}"', "${v/f/g}"),
    *("$((1+2))", "$((u))", "$[u]", "~", "~/f", "~+/f", "a=~/f", "'~'", "*", "s*/f", "?", "[fg]", "'*'", '"s"*', ".*"),
    *("{f,g}", "n{1,2}", "{f,g}{1,2}", "{1..2}", "{f,{g,h}}", "{}", "{f}", "'{f,g}'", "{f','g}", "$v{1,2}", "{f,}"),
    *("if", "done", "{", "}", "]", "!", "==", "-v", "x[0]", "sub/../g"),
]
REDIRECTIONS = [
    *(">", ">", "> ", ">>", ">|", "2>", "&>", "&>>", "<", "1>", "<<<", ">&", "<>", "3>", "{v}>", "2<"),
]
FIXED_REDIRECTIONS = ["2>&1", ">&2", ">/dev/null", "2>/dev/null", ">&-", "<f >/dev/stdin", "2<f >/dev/stderr"]
BUILTINS = [
    *("cd sub", "cd sub", "cd nowhere", "cd ../work", "cd", "cd -", "cd $v", "cd s*", "command cd sub", "pushd sub"),
    *("v=f", "v=sub", "v='f g'", "v='*'", "w=$v", "v+=1", "v=~", "v={f,g}", "v=g w=$v", "v=", "read -r v <<<g"),
    *("export v=g", "export w=$u", "unset v", "printf -v v g", "printf %n v", "exit", "exit 1", "set -e", "set -f"),
    *("IFS=f", "RANDOM=$u", "CDPATH=sub", 'read "$u"', '[ -v "$u" ]', '[ -f "$u" ]', "[ $t ]", "[ f > new ]"),
    *("[[ u -eq 1 ]]", "[[ -f f && -d sub ]]", "[[ $u == f ]]", "((u))", "let u", "break", "continue", "v[u]=1"),
    *("cat() { evil; }", "trap evil EXIT", "x=(f g)", ":", "false", "find f -exec rm {} \\;", "find sub -delete"),
]
SEPARATORS = ["; ", "; ", " && ", " && ", " || ", " | ", "\n", " & ", "&&", "|", ";", " &&\n", " |& ", " # c'\n"]
SPACES = [" "] * 30 + ["  ", "\t", " \\\n", " \\\n  ", "\\\n "]
TYPOS = [*" \n\\'\"`$#;&|()<>{}[]!=*~-\t\r\v\f\xa0", "\\\n", "\n\\", "\n\\\n", "$(", "<<E", "\nE\n", "\\ ", "2"]
BODIES = ["text", "$v", "$(evil)", "`evil`", "rm f", " E", "E ", "\tE", "a\\", "E)", "'", '"', ")", "\\$(evil)", ""]


class Lines:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.pick = self.random.choice

    def sometimes(self, chance: float) -> bool:
        return self.random.random() < chance

    def line(self) -> str:
        line = self.sequence(2)
        # A typo could make such a loop endless, or make `..` climb out of the line's own folder.
        if "while" not in line and ".." not in line and self.sometimes(0.4):
            for _ in range(self.pick([1, 1, 2])):
                at = self.random.randrange(len(line) + 1)
                line = line[:at] + self.pick([*TYPOS, ""]) + line[at + self.pick([0, 0, 1]) :]
        return line

    def sequence(self, depth: int) -> str:
        text = self.command(depth)
        for _ in range(self.pick([0, 1, 1, 2, 3] if depth == 2 else [0, 0, 1])):
            text += ("" if text.endswith("\n") else self.pick(SEPARATORS)) + self.command(depth)
        return text

    def command(self, depth: int) -> str:
        if depth and self.sometimes(0.2):
            return self.compound(depth - 1) + (f" {self.redirection(0)}" if self.sometimes(0.2) else "")
        if self.sometimes(0.25):
            return self.pick(BUILTINS[:25] if self.sometimes(0.6) else BUILTINS)
        words = [self.pick(ODD_PROGRAMS if self.sometimes(0.08) else PROGRAMS)]
        words += [self.word(depth) for _ in range(self.pick([0, 1, 1, 2, 3]))]
        for chance, choices in [(0.12, LAUNCHERS), (0.05, ["v=g", "w=sub", "k=$v"])]:
            if self.sometimes(chance):
                words.insert(0, self.pick(choices))
        if self.sometimes(0.3):
            words.insert(self.pick([len(words), self.random.randint(0, len(words))]), self.redirection(depth))
        text = words[0] + "".join(self.pick(SPACES) + word for word in words[1:])
        return text + self.heredoc() if self.sometimes(0.06) else text

    def compound(self, depth: int) -> str:
        def body() -> str:
            text = self.sequence(depth)
            return text if text.endswith("\n") else text + self.pick(["; ", "\n"])

        return self.pick(
            [
                lambda: f"( {body()})",
                lambda: f"{{ {body()}}}",
                lambda: f"if {body()}then {body()}fi",
                lambda: f"if {body()}then {body()}elif {body()}then {body()}else {body()}fi",
                lambda: f"for v in {self.word(0)} {self.word(0)}; do {body()}done",
                lambda: f"for w in sub .; do {body()}done",
                lambda: f"echo g | while read -r v; do {body()}done",
                lambda: f"case {self.word(0)} in f|g) {body().rstrip('; ')};; *) {body().rstrip('; ')};; esac",
                lambda: "bash -c '" + self.sequence(depth).replace("'", "'\\''") + "'",
            ]
        )()

    def word(self, depth: int) -> str:
        if depth and self.sometimes(0.1):
            return self.pick(["$(%s)", '"$(%s)"', '"a $(%s) b"', "`%s`", '"`%s`"', "<(%s)", ">(%s)"]) % self.sequence(0)
        if self.sometimes(0.1):
            return self.pick(['"$v"', "$v", '"$w/f"'])
        if self.sometimes(0.3):
            return self.pick(ODD_WORDS) + (self.pick(ODD_WORDS[:-1]) if self.sometimes(0.15) else "")
        return self.pick(WORDS)

    def redirection(self, depth: int) -> str:
        if self.sometimes(0.3):
            return self.pick(FIXED_REDIRECTIONS[:4] if self.sometimes(0.8) else FIXED_REDIRECTIONS)
        return self.pick(REDIRECTIONS[:11] if self.sometimes(0.8) else REDIRECTIONS) + self.word(depth)

    def heredoc(self) -> str:
        opening = self.pick(["<<E", "<<'E'", "<<'E'", '<<"E"', "<<-E", "<<\\E", "<< E", "<<E'E'"])
        rest = self.pick(["", "", "", " >new", " | tool", " && rm g", " f", " # c", " 'a\nb'"])
        return f" {opening}{rest}\n{self.pick(BODIES)}\n{self.pick(BODIES)}\nE\n"
