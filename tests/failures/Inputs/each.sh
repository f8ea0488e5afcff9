#!/bin/sh
# Runs each line of stdin as a command whose stdout is $1, where `closed` is a pipe that has lost its reader.
# Prints the line, the command's stderr and its status.
if [ "$1" = closed ]; then
    mkfifo pipe
    # shellcheck disable=SC2094
    exec 3<> pipe 4> pipe 3<&-
else
    exec 4> "$1"
fi
while read -r line; do
    echo "run: $line"
    sh -c "$line" 2>&1 >&4 < /dev/null
    echo "status $?"
done
