# The official MCP filesystem server behind the gateway: reads run at once, but for secrets, and every change waits
# for a reviewer. The server's own command line limits the folders. Rules see a path as written, not where links lead.
workspace: files
default: review
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor]}
runners:
  - name: files-agent
    # By name, so that a tool from a later version of the server stays hidden until someone adds it.
    tools:
      - read_text_file
      - read_media_file
      - read_multiple_files
      - list_directory
      - list_directory_with_sizes
      - list_allowed_directories
      - directory_tree
      - search_files
      - get_file_info
      - create_directory
      - write_file
      - edit_file
      - move_file
tools:
  - {name: "read_*", idempotent: true}
  - {name: "list_*", idempotent: true}
  - {name: write_file, formats: {path: path}}
  - {name: edit_file, formats: {path: path}}
  - {name: move_file, formats: {source: path, destination: path}}
rules:
  - name: reads
    tools: ["read_*", "list_*", directory_tree, search_files, get_file_info]
    level: allow
  - {name: new-folders, tools: [create_directory], level: notify}
  # A reviewer may allow more changes under one folder for a while.
  - {name: changes, tools: [write_file, edit_file, move_file], level: review, standing: true}
  - name: secrets   # a review every time
    tools: ["read_*", write_file, edit_file, move_file]
    when: >-
      (['path', 'source', 'destination'].map(field, field in args, args[field]) + args.?paths.orValue([]))
      .exists(path, path.matches(
        '(?i)(^|/)([.]env|id_(rsa|dsa|ecdsa|ed25519)|[.](ssh|aws|gnupg|kube|netrc|npmrc|pypirc|git|git-credentials)\\b)'
        + '|[.](env|pem|key|p12|pfx)(/|$)|(^|/)(secrets?|credentials)([.](json|ya?ml|toml|txt))?(/|$)'))
    level: review
# `secondkey apply` refuses a change of the rules that breaks one of these.
examples:
  - {tool: read_text_file, arguments: {path: /notes/plan.md}, level: allow}
  - {tool: read_text_file, arguments: {path: /notes/.env}, level: review}
  - {tool: read_multiple_files, arguments: {paths: [/notes/plan.md, /notes/tls/server.key]}, level: review}
  - {tool: write_file, arguments: {path: /notes/plan.md, content: Monday}, level: review}
