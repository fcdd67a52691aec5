# A coding agent may look around by itself. Whatever writes, runs a program or leaves the project needs a person.
workspace: coding
default: review
execution_seconds: 900   # a build can be slow, and Claude Code may show its own prompt after the claim
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor]}
runners:
  - {name: coding-agent, tools: ["*"]}
tools:
  # Repeating one of these is harmless, so one whose outcome is unknown does not send the next to review.
  - {name: Read, idempotent: true}
  - {name: Glob, idempotent: true}
  - {name: Grep, idempotent: true}
  - {name: read_file, idempotent: true}
rules:
  # The whole command must be made of listed words. A list of forbidden ones would never be complete: a shell has
  # many ways to start a second command, and git takes abbreviations such as --outp for --output.
  - name: reading-git
    tools: [Bash]
    level: allow
    when: >-
      args.command.matches('^git (status|log|diff|show)( ('
      + '--(oneline|stat|short|graph|decorate|all|cached|staged|name-only|name-status|porcelain|no-merges)?'
      + '|-([nps]|[0-9]+)'
      + '|[A-Za-z0-9_][A-Za-z0-9_./~^-]*'
      + '))*$')
      && !args.command.contains('/..')
      && (!has(scope.cwd) || !has(scope.project) || (scope.cwd + '/').startsWith(scope.project + '/'))
  - name: other-commands
    tools: [Bash]
    when: "!args.command.startsWith('git ')"
    level: review
    editable: true
  - name: reading-the-project
    tools: [Read, Glob, Grep]
    # Glob's pattern can lead out of its folder by itself.
    # Grep's glob overrides .gitignore, so it must end in file extensions, as *.py and *.{ts,tsx} do.
    when: >-
      (scope.path + '/').startsWith(scope.project + '/')
      && (tool != 'Glob' || !args.pattern.matches('(^|[{},])[/~]|[.][.]'))
      && (tool != 'Grep' || !has(args.glob) || args.glob.matches('^[\\w/*.-]*[.](\\w+|[{][\\w,]+[}])$')
          && !args.glob.matches('(?i)[.{,](env\\w*|local|dev\\w*|prod\\w*|staging|test|pem|key|p12|pfx|npmrc|netrc|pypirc)([,}]|$)'))
    level: allow
  - {name: reading-a-workspace, tools: [read_file], level: allow}
  # The one list of files that hold secrets. It outranks the three rules that allow reading, whichever names the file.
  - name: secret-files
    tools: [Bash, Read, Glob, Grep, read_file]
    when: >-
      (tool == 'Bash' ? args.command : tool == 'read_file' ? args.path
       : scope.path + (tool == 'Grep' && has(args.glob) ? ' ' + args.glob : ''))
      .matches('(?i)(^|[/ *])([.]env|[.](ssh|aws|netrc|npmrc|pypirc|git-credentials|git/config)\\b|id_(rsa|ecdsa|ed25519))'
      + '|[.]env\\b|[.](pem|key|p12|pfx)([/ ]|$)')
    level: review
    editable: true
  - {name: planning, tools: [TodoWrite, AskUserQuestion, EnterPlanMode, ExitPlanMode, ToolSearch], level: allow}
# `secondkey apply` refuses a change of the rules that breaks one of these.
examples:
  - {tool: Bash, arguments: {command: git log --oneline -5}, level: allow}
  - {tool: Bash, arguments: {command: git log && touch x}, level: review}
  - {tool: Bash, arguments: {command: git log --output=x}, level: review}
  - {tool: Bash, arguments: {command: git -c core.pager=sh log}, level: review}
  - {tool: Bash, arguments: {command: git diff config/.env}, level: review}
  - {tool: Read, scope: {project: /src/app, path: /src/app/main.py}, level: allow}
  - {tool: Read, scope: {project: /src/app, path: /src/app-secrets/key}, level: review}
  - {tool: delete_file, arguments: {path: notes.md}, scope: {kind: agent}, level: review}
