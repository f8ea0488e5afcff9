#!/bin/sh
# Fills the current folder with what each command needs in order to succeed.
set -eu
cat > in.mir <<'END'
# RUN: llc -run-pass=register-coalescer %s -o - | FileCheck %s
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:gr32 = MOV32ri 1
    %1:gr32 = COPY %0
    $eax = COPY %1
    RET 0, $eax
...
END
sed 's/ri 1/ri 2/' in.mir > other.mir
mkdir suite
echo 'RUN: true' > suite/a.test
printf '#--- part\nnew\n' > parts
