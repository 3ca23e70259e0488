#!/bin/sh
# A stop hook: an agent cannot finish while `mergegate check` fails, up to a budget of tries.
# Exit code 2 sends the agent back to work, with standard error as the reason.
budget=${MERGEGATE_STOP_BUDGET:-5}
counter=$(git rev-parse --git-path mergegate-tries) || exit 0

report=$(mergegate check "$@" 2>&1)
code=$?
tries=$(($(cat "$counter" 2>/dev/null || echo 0) + 1))

if [ "$code" -eq 1 ] && [ "$tries" -le "$budget" ]; then
  echo "$tries" >"$counter"
  printf 'The merge gate fails this change (try %s of %s). Fix it:\n\n%s\n' "$tries" "$budget" "$report" >&2
  exit 2
fi

# A pass, or something that only a person can settle: a hold, an error, or a spent budget.
rm -f "$counter"
[ "$code" -eq 0 ] || printf 'The merge gate does not pass this change:\n\n%s\n' "$report"
exit 0
