#!/bin/sh
# Sends the hook two Bash calls, as Claude Code would, and prints its answers. Neither command is run.
#
#   secondkey apply examples/workspaces/coding-agent.yaml
#   secondkey password you@example.com    # to sign in and approve
#   export SECONDKEY_TOKEN=$(secondkey token create --workspace coding --runner coding-agent)
#   examples/claude-code/try-hook.sh
#
# To gate Claude Code itself, run `secondkey-client setup claude-code`.
set -eu
session="try-hook-$(date +%s)-$$"

hook() {
    printf '{"hook_event_name": "%s", "session_id": "%s", "tool_use_id": "%s", "tool_name": "Bash",
             "tool_input": {"command": "%s"}}' "$1" "$session" "$2" "$3" | secondkey-client hook --timeout 300
}

number=0
for command in "git log" "git log && touch x"; do
    number=$((number + 1))
    echo "$command"
    hook PreToolUse "call-$number" "$command"
    hook PostToolUse "call-$number" "$command" >/dev/null
done
