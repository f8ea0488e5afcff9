#!/bin/sh
# The llc $REAL_LLC, but once the pass $FAULTY_PASS has run, the sed script $DAMAGE has been applied to its MIR.
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$REAL_LLC" "$@" -debug-pass=Arguments -o "$folder/output" 2>"$folder/log"
status=$?
cat "$folder/log" >&2
grep -q -e " -$FAULTY_PASS " "$folder/log" || DAMAGE=
output=/dev/stdout
previous=
for word; do
    case $previous$word in -o- | -o=-) ;; -o?*) output=$word ;; esac
    previous=$word
done
[ ! -f "$folder/output" ] || sed -e "$DAMAGE" "$folder/output" >"$output"
exit $status
