#!/bin/sh
# A stop hook: an agent cannot finish while a better change would get past `mergegate check`, up to a budget of tries.
# Exit code 2 sends the agent back to work, with standard error as the reason.
budget=${MERGEGATE_STOP_BUDGET:-5}
state=$(git rev-parse --git-path mergegate) || exit 0

rm -f "$state-next"
report=$(mergegate check --next "$state-next" "$@" 2>&1)
code=$?
next=$(cat "$state-next" 2>/dev/null)
# An agent that was interrupted has not answered.
find "$state-asked" -mmin +60 -exec grep -qx now {} \; -delete 2>/dev/null
asked=$(cat "$state-asked" 2>/dev/null)
tries=$(($(cat "$state-tries" 2>/dev/null || echo 0) + 1))

case $next in
author)
  if [ "$tries" -le "$budget" ]; then
    echo "$tries" >"$state-tries"
    printf 'The merge gate blocks this change (try %s of %s). Fix what the author can lift:\n\n%s\n' \
      "$tries" "$budget" "$report" >&2
    exit 2
  fi
  ;;
confirm*)
  # Once before the agent stops, and never again for the same edits of the same tests.
  if [ "$asked" != now ] && [ "$asked" != "$next" ] && [ "$budget" -gt 0 ]; then
    echo now >"$state-asked"
    printf '%s\n%s\n\n%s\n' 'Tests of the base fail on this change, or no longer run.' \
      'Fix the code and restore them, or say that the change is meant and why: a person will then decide.' "$report" >&2
    exit 2
  fi
  ;;
esac

# A pass, a spent budget, or something that only a person can settle.
echo "$next" >"$state-asked"
rm -f "$state-tries" "$state-next"
[ "$code" -eq 0 ] || printf 'The merge gate does not pass this change:\n\n%s\n' "$report"
exit 0
