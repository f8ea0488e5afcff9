#!/bin/sh
# Usage: llc-reads.sh LLC PASS FILE. It notes in `unread` each file that llc rejects, and holds while the file has
# more than two blocks and a multiplication.
"$1" -run-pass="$2" -verify-machineinstrs "$3" -o /dev/null 2>> unread || cat "$3" >> unread
grep -q 'bb\.2.*:' "$3" && grep -Eq 'MUL|MADD' "$3"
