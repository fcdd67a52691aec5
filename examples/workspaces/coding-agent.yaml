# A coding agent reads and edits its project by itself. Running code, the network, secrets, files that configure
# tools, and anything outside the project need a person. The hook fills in `scope`: see docs/guides/claude-code.md.
# Policy sees the files that a call names, so a recursive search can still pass over a secrets file.
workspace: coding
default: review
execution_seconds: 900   # a build can be slow, and Claude Code may show its own prompt after the claim
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor]}
runners:
  - {name: coding-agent, tools: ["*"]}
tools:
  - {name: Bash, formats: {command: shell}}
  - {name: Write, formats: {file_path: path}}
  - {name: Edit, formats: {file_path: path}}
  - {name: MultiEdit, formats: {file_path: path}}
  - {name: NotebookEdit, formats: {notebook_path: path}}
  - {name: WebFetch, formats: {url: url}}
  # Repeating one of these is harmless, so one whose outcome is unknown does not send the next to review.
  - {name: Read, idempotent: true, formats: {file_path: path}}
  - {name: Glob, idempotent: true}
  - {name: Grep, idempotent: true}
  - {name: LS, idempotent: true}
  - {name: read_file, idempotent: true}
rules:
  # What runs by itself, unless a rule further down asks for a review.
  - name: bookkeeping
    tools: [TodoRead, TodoWrite, TaskCreate, TaskGet, TaskList, TaskUpdate, TaskOutput, TaskStop, BashOutput, KillShell,
            KillBash, AskUserQuestion, EnterPlanMode, ExitPlanMode, exit_plan_mode, ToolSearch, SendMessage, Skill]
    level: allow
  - name: subagents   # their calls come here too, unless they work on another machine
    tools: [Agent, Task]
    when: args.?isolation.orValue('') in ['', 'worktree', null]
    level: allow
  - name: project-files
    tools: [Read, Grep, Glob, LS, NotebookRead, Write, Edit, MultiEdit, NotebookEdit]
    when: >-
      within(scope.path, scope.project)
      && (tool != 'Glob' || within(args.pattern, scope.project) && !args.pattern.matches('[{},][/~]|[.][.]'))
    level: allow
  - {name: file-tools, tools: [read_file], level: allow}   # the client's own, which cannot leave its root
  - name: read-only-commands   # but not of programs that a project's manifest can make fetch and run other code
    tools: [Bash]
    when: >-
      cel.bind(cwd, scope.?cwd.orValue('/project'), cel.bind(line, shell(args.command, cwd),
        line.read_only
        && line.read_patterns.all(path, within(path, has(scope.cwd) ? scope.?project.orValue(cwd) : cwd))
        && !['pnpm', 'yarn', 'go', 'uv pip'].exists(program, line.runs(program))))
    level: allow

  # What a reviewer may also approve for a while, such as commands that start with `npm test`.
  - {name: everything-else, otherwise: true, level: review, standing: true, editable: true}
  - name: outside-the-project
    tools: [Bash, Glob]
    when: >-
      has(scope.cwd) && ([scope.cwd] + scope.?leads_to.orValue('').split('\n'))
        .exists(path, path != '' && !within(path, scope.?project.orValue(scope.cwd)))
    level: review
    standing: true
    editable: true

  # What needs a review every time.
  - name: secrets
    when: >-
      ([scope.?path.orValue(''), scope.?leads_to.orValue('')] + (tool == 'Bash'
        ? cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
            line.words + (line.read_only ? line.read_patterns : []))
        : [args.?path.orValue(''), args.?file_path.orValue(''), args.?glob.orValue(''), tool == 'Glob' ? args.pattern : '']
      )).join('\n').matches(
        '(?im)(^|[^\\w\\\\])([.]env|id_(rsa|dsa|ecdsa|ed25519)|[.](ssh|aws|azure|gnupg|kube|npmrc|pypirc|pgpass|boto)\\b'
        + '|[.](git-credentials|git/(.*/)?config|docker/config|config/g(h|cloud)|vault-token|htpasswd|dev[.]vars)\\b'
        + '|([._]netrc|[.](my[.]cnf|s3cfg|flaskenv|terraformrc)|ssh_host_\\w+_key)\\b)'
        + '|[.](env|pem|key|p8|p12|pfx|jks|keystore|ppk|gpg|kdbx|tfvars|tfstate)(~|[.](bak|backup|old|orig|json))?(/|$)'
        + '|/[.]?(secrets?|credentials|kubeconfig)(/|$)|(^|/)(auth|token)[.]json$'
        + '|(secret|credential|service.?account)[\\w.-]*[.](json|ya?ml|toml|ini|txt|xml|csv|properties|enc)$'
        + '|/[.]\\w+_history$|^/proc/.*environ|^/etc/shadow')
    level: review
    editable: true
  - name: environment
    tools: [Bash]
    when: shell(args.command, scope.?cwd.orValue('/project')).prints_environment
    level: review
    editable: true
  # Every dotfile and dot folder, from the project's own name down, and some others. Git takes a folder with a HEAD
  # for a repository, and `git status` runs programs that its config names.
  - name: configuration
    tools: [Bash, Write, Edit, MultiEdit, NotebookEdit]
    when: >-
      cel.bind(line, shell(tool == 'Bash' ? args.command : ':', scope.?cwd.orValue('/project')),
        (tool != 'Bash' || !line.read_only)
        && (line.words + [scope.?path.orValue(''), scope.?leads_to.orValue('')]).join('\n')
          .replace(cel.bind(project, scope.?project.orValue('/'), project.substring(0, project.lastIndexOf('/') + 1)), '/')
          .replace('/.claude/worktrees/', '/').replace('/.claude/plans/', '/').matches(
        '(?im)(^|[/=])[.][^./\\n]|[.]git/|/HEAD$|(^|/)(git)?config$|(^|/)(venv|node_modules|site-packages|git-?hooks)/'
        + '|(^|/)((pre|post)-[a-z-]+|(prepare-)?commit-msg|lefthook[^/]*|(CLAUDE|AGENTS|GEMINI)([.]\\w+)?[.]md)$'
        + '|(^|/)(Jenkinsfile[^/]*|([a-z]+-pipelines|buildspec|cloudbuild|appveyor)[.]ya?ml|(hooks|opencode)[.]jsonc?)$'
        + '|(^|/)((mise|uv)[.]toml|rust-toolchain([.]toml)?|[a-z]+customize[.]py|(ba|z)shrc|config[.]fish)$'
        + '|/(LaunchAgents|LaunchDaemons|profile[.]d|cron[.][a-z]+)/'))
    level: review
    editable: true
  # The hook could not tell where the words lead, or there is a glob and no hook has expanded it.
  - name: unknown-files
    when: >-
      has(scope.unresolved) || tool == 'Bash' && !has(scope.leads_to)
      && cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
        (line.read_only ? line.read_patterns : line.words).exists(word, word.matches('[*?[{$`]')))
    level: review
    editable: true
  # A search's own filter overrides .gitignore, so it must end in an ordinary extension, as *.py and *.{ts,tsx} do.
  # Nor may it spell part of a dotfile's or a data file's name, as cred*.json does.
  - name: wide-filters
    tools: [Bash, Grep]
    when: >-
      (tool == 'Grep' ? [args.?glob.orValue('')] : cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
        line.read_only ? line.read_patterns.map(path, path.contains('/**/'), path.split('/**/', 2)[1]) : []))
      .exists(filter, !filter.matches('^([\\w/.-]*|[\\w/*.-]*[.](\\w+|[{][\\w,]+[}]))$')
        || filter.matches('(?i)[.{,](env\\w*|local|dev\\w*|prod\\w*|staging|test|\\w+rc|bak|backup|old|orig|enc'
          + '|pem|key|p8|p12|pfx|jks|keystore|ppk|gpg|kdbx|tfvars|tfstate)([,}]|$)|(^|/)[.][^/]*[*][^/]*$'
          + '|(\\w[.-]?[*]|[*]\\w)[^/]*[.{,](json|ya?ml|toml|ini|txt|xml|csv|properties)([,}]|$)'))
    level: review
    editable: true
# `secondkey apply` refuses a change of the rules that breaks one of these.
examples:
  - {tool: Bash, arguments: {command: git log --oneline -5 | head}, level: allow}
  - {tool: Bash, arguments: {command: git log && touch x}, level: review}
  - {tool: Bash, arguments: {command: git log --output=x}, level: review}
  - {tool: Bash, arguments: {command: git -c core.pager=sh log}, level: review}
  - {tool: Bash, arguments: {command: git diff config/.env}, level: review}
  - {tool: Bash, arguments: {command: printenv}, level: review}
  - {tool: Bash, arguments: {command: cat ../notes}, scope: {project: /app, cwd: /app}, level: review}
  - {tool: Bash, arguments: {command: cat *.md}, scope: {project: /app, cwd: /app, leads_to: /app/a.md}, level: allow}
  - {tool: Bash, arguments: {command: cat .e*}, scope: {project: /app, cwd: /app, leads_to: /app/.env}, level: review}
  - {tool: Bash, arguments: {command: cat .e*}, scope: {project: /app, cwd: /app}, level: review}
  - {tool: Bash, arguments: {command: cat link}, scope: {project: /app, cwd: /app, leads_to: /etc/hosts}, level: review}
  - {tool: Read, scope: {project: /app, path: /app-secrets/key}, level: review}
  - {tool: Edit, scope: {project: /app, path: /app/main.py}, level: allow}
  - {tool: Edit, scope: {project: /app, path: /app/.git/hooks/pre-commit}, level: review}
  - {tool: WebFetch, arguments: {url: "https://example.com/"}, level: review}
