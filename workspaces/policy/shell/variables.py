"""Which variables a read-only line may set, and which it may print."""

import re

# Bash evaluates what is assigned to some of these as code. The others change how it expands words or finds folders.
_SHELLS_OWN = re.compile(
    r"BASH.*|S?RANDOM|OPTIND|SECONDS|HISTCMD|LINENO|MAILCHECK|PS[0-4]|PROMPT_COMMAND|IFS|CDPATH|"
    r"GLOBIGNORE|EXECIGNORE|POSIXLY_CORRECT|SHELLOPTS|(?:OLD)?PWD|_"
)
# Setting a variable that is exported changes it for programs too. Theirs are in upper case, but for these few.
_LOWER_CASE_SETTINGS = re.compile(r".*_proxy|npm_.*|yarn_.*|pnpm_.*|(?:cd|f|man|module_)?path|auto_resume|histchars")
_SCRATCH = re.compile(r"[a-z][a-z0-9_]*|[A-Z]|FILES?|DIR|BASE|ROOT|SRC|OUT|NAME|COUNT|BRANCH|REPO|PATTERN|TARGET|LOG")
_HARMLESS_SETTINGS = {
    # In an encoding such as GBK, a backslash can be the second half of a character, and then it quotes nothing.
    **dict.fromkeys(["LC_ALL", "LC_COLLATE", "LC_CTYPE", "LANG"], r"C|POSIX|[A-Za-z_]+\.(?i:utf-?8)"),
    **dict.fromkeys(["NO_COLOR", "FORCE_COLOR", "CLICOLOR", "COLUMNS", "GIT_OPTIONAL_LOCKS"], r"[0-9]*"),
    **dict.fromkeys(["PAGER", "GIT_PAGER"], r"cat|"),
    "TZ": r"[A-Za-z][A-Za-z0-9_/+-]*",
}
_COMMAND_SETTINGS = re.compile(r".*(?:PAGER|EDITOR|_COMMAND)|VISUAL|GIT_CONFIG.*|GIT_EXTERNAL_DIFF")
_NO_SECRET = re.compile(r"[0-9?#$!@*-]|(?:OLD)?PWD|HOME|USER|SHELL|PATH|OSTYPE|RANDOM|VIRTUAL_ENV|REPLY")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def changes_the_shell(name: str) -> bool:
    return not _NAME.fullmatch(name) or bool(_SHELLS_OWN.fullmatch(name))


def is_harmless(name: str, value: str | None) -> bool:
    if name in _HARMLESS_SETTINGS:
        return value is not None and bool(re.fullmatch(_HARMLESS_SETTINGS[name], value))
    return bool(_SCRATCH.fullmatch(name)) and not _LOWER_CASE_SETTINGS.fullmatch(name)


def holds_a_command(name: str, value: str | None) -> bool:
    return bool(_COMMAND_SETTINGS.fullmatch(name)) and value not in ("cat", "true", ":")


def may_be_secret(name: str) -> bool:
    return not _NO_SECRET.fullmatch(name)
