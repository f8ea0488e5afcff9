#!/bin/sh
# Runs the commands of the page $1 in this folder, beside the manual's examples, under a git that heeds nobody's settings.
# It leaves what the page shows in `expected`, and what happened in `actual`.
set -eu
cp "$(dirname "$1")"/*.mir .
awk '/^```/ { inside = /console/; next } inside' "$1" > expected
awk -f "$(dirname "$0")/../../update-checks/Inputs/transcript.awk" "$1" > commands.sh
export GIT_CONFIG_GLOBAL="$PWD/gitconfig" GIT_CONFIG_NOSYSTEM=1
git config --global user.name test
git config --global user.email test@example.com
sh commands.sh > actual 2>&1 || true
