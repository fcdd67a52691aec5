# A coding agent reads and edits its project by itself. Running code, the network, secrets, files that configure
# tools, and anything outside the project need a person. The hook fills in `scope`: see docs/guides/coding-agents.md.
# Policy sees the files that a call names, so a recursive search can still pass over a secrets file.
# Tools in CamelCase are Claude Code's. Codex shares Bash, and has apply_patch and view_image. Gemini CLI has the rest.
workspace: coding
default: review
execution_seconds: 900   # a build can be slow, and the agent may show its own prompt after the claim
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor]}
runners:
  - {name: coding-agent, tools: ["*"]}
tools:
  - {name: Bash, formats: {command: shell}}
  - {name: run_shell_command, formats: {command: shell}}
  - {name: Write, formats: {file_path: path}}
  - {name: Edit, formats: {file_path: path}}
  - {name: MultiEdit, formats: {file_path: path}}
  - {name: NotebookEdit, formats: {notebook_path: path}}
  - {name: write_file, formats: {file_path: path}}
  - {name: replace, formats: {file_path: path}}
  - {name: WebFetch, formats: {url: url}}
  # Repeating one of these is harmless, so one whose outcome is unknown does not send the next to review.
  - {name: Read, idempotent: true, formats: {file_path: path}}
  - {name: Glob, idempotent: true}
  - {name: Grep, idempotent: true}
  - {name: LS, idempotent: true}
  - {name: view_image, idempotent: true, formats: {path: path}}
  - {name: read_file, idempotent: true, formats: {file_path: path}}
  - {name: glob, idempotent: true}
  - {name: grep_search, idempotent: true}
  - {name: list_directory, idempotent: true}
rules:
  # What runs by itself, unless a rule further down asks for a review.
  - name: bookkeeping
    tools: [TodoRead, TodoWrite, TaskCreate, TaskGet, TaskList, TaskUpdate, TaskOutput, TaskStop, BashOutput, KillShell,
            KillBash, AskUserQuestion, EnterPlanMode, ExitPlanMode, exit_plan_mode, ToolSearch, SendMessage, Skill,
            update_plan, request_user_input, list_agent_models,
            write_todos, update_topic, ask_user, enter_plan_mode, activate_skill, complete_task, get_internal_docs,
            list_background_processes, read_background_output, tracker_create_task, tracker_update_task,
            tracker_get_task, tracker_list_tasks, tracker_add_dependency, tracker_visualize]
    level: allow
  - name: subagents   # their calls come here too, unless they work on another machine
    tools: [Agent, Task, spawn_agent, multi_agent_v1*, invoke_agent]
    when: >-
      args.?isolation.orValue('') in ['', 'worktree', null]
      && (tool != 'invoke_agent' || args.?agent_name.orValue('') in ['generalist', 'codebase_investigator', 'cli_help'])
    level: allow
  - name: project-files
    tools: [Read, Grep, Glob, LS, NotebookRead, Write, Edit, MultiEdit, NotebookEdit,
            view_image, read_file, grep_search, glob, list_directory, write_file, replace]
    when: >-
      has(scope.path) && has(scope.project) && within(scope.path, scope.project)
      && (!(tool in ['Glob', 'glob'])
        || within(args.pattern, scope.project) && !args.pattern.matches('[{},][/~]|[.][.]'))
    level: allow
  - name: project-patches   # the hook lists every file that a patch adds, changes, moves or deletes
    tools: [apply_patch]
    when: >-
      scope.?leads_to.orValue('') != '' && scope.leads_to.split('\n').all(path, within(path, scope.project))
    level: allow
  - name: file-tools   # the client's own, which cannot leave its root. Gemini CLI's has a `file_path`.
    tools: [read_file]
    when: "!has(args.file_path) && !has(scope.project)"
    level: allow
  # Not of programs that a project's manifest can make fetch and run other code. Nor of those that start $PAGER, as
  # Codex can type into a pager unseen. It sets GIT_PAGER to cat.
  - name: read-only-commands
    tools: [Bash, run_shell_command]
    when: >-
      cel.bind(cwd, scope.?cwd.orValue('/project'), cel.bind(line, shell(args.command, cwd),
        line.read_only
        && line.read_patterns.all(path, within(path, has(scope.cwd) ? scope.?project.orValue(cwd) : cwd))
        && !['pnpm', 'yarn', 'go', 'uv pip', 'apt', 'dpkg', 'dpkg-query'].exists(program, line.runs(program))))
    level: allow

  # What a reviewer may also approve for a while, such as commands that start with `npm test`.
  - {name: everything-else, otherwise: true, level: review, standing: true, editable: true}
  - name: outside-the-project
    tools: [Bash, run_shell_command, Glob, glob]
    when: >-
      has(scope.cwd) && ([scope.cwd] + scope.?leads_to.orValue('').split('\n'))
        .exists(path, path != '' && !within(path, scope.?project.orValue(scope.cwd)))
    level: review
    standing: true
    editable: true

  # What needs a review every time.
  - name: secrets
    when: >-
      ([scope.?path.orValue(''), scope.?leads_to.orValue('')] + (tool in ['Bash', 'run_shell_command']
        ? cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
            line.words + (line.read_only ? line.read_patterns : []))
        : [args.?path.orValue(''), args.?file_path.orValue(''), args.?dir_path.orValue(''), args.?glob.orValue(''),
           args.?include_pattern.orValue(''), tool in ['Glob', 'glob'] ? args.pattern : '']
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
    tools: [Bash, run_shell_command]
    when: shell(args.command, scope.?cwd.orValue('/project')).prints_environment
    level: review
    editable: true
  # Every dotfile and dot folder, from the project's own name down, and some others. Git takes a folder with a HEAD
  # for a repository, and `git status` runs programs that its config names.
  - name: configuration
    tools: [Bash, run_shell_command, Write, Edit, MultiEdit, NotebookEdit, apply_patch, write_file, replace]
    when: >-
      cel.bind(line, shell(tool in ['Bash', 'run_shell_command'] ? args.command : ':', scope.?cwd.orValue('/project')),
        (!(tool in ['Bash', 'run_shell_command']) || !line.read_only)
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
      has(scope.unresolved) || tool in ['Bash', 'run_shell_command'] && !has(scope.leads_to)
      && cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
        (line.read_only ? line.read_patterns : line.words).exists(word, word.matches('[*?[{$`]')))
    level: review
    editable: true
  # A search's own filter overrides .gitignore, so it must end in an ordinary extension, as *.py and *.{ts,tsx} do.
  # Nor may it spell part of a dotfile's or a data file's name, as cred*.json does.
  - name: wide-filters
    tools: [Bash, run_shell_command, Grep, grep_search]
    when: >-
      tool == 'grep_search' && args.?no_ignore.orValue(false) != false
      || (tool in ['Grep', 'grep_search'] ? [args.?glob.orValue(''), args.?include_pattern.orValue('')]
        : cel.bind(line, shell(args.command, scope.?cwd.orValue('/project')),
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
  - {tool: apply_patch, scope: {project: /app, leads_to: "/app/a.py\n/app/b.py"}, level: allow}
  - {tool: apply_patch, scope: {project: /app, leads_to: "/app/a.py\n/app/.codex/hooks.json"}, level: review}
  - {tool: apply_patch, scope: {project: /app, leads_to: "/app/a.py\n/etc/hosts"}, level: review}
  - {tool: run_shell_command, arguments: {command: git status}, level: allow}
  - {tool: run_shell_command, arguments: {command: cat .env}, level: review}
  - {tool: read_file, arguments: {file_path: /etc/hosts}, scope: {project: /app, path: /etc/hosts}, level: review}
  - {tool: replace, scope: {project: /app, path: /app/.gemini/settings.json}, level: review}
  - {tool: WebFetch, arguments: {url: "https://example.com/"}, level: review}
