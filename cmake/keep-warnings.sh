# Runs a compiler's command, and keeps what it says in OBJECT.warnings.
# shellcheck shell=sh
previous=
for word; do
  [ "$previous" != -o ] || kept=$word.warnings
  previous=$word
done
"$@" 2>"$kept"
status=$?
cat "$kept" >&2
exit $status
