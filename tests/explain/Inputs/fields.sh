#!/bin/sh
# Prints the keys of `rac explain --json` that every spilled value has, one value a line.
grep -E '^      "(function|value|variable|cost|cause|line)"' | sed 's/.*": //; s/[",]//g' | paste -d ' ' - - - - - -
