; RUN: sed 's/WORD/i64/g' %s | llc -mtriple=riscv64 | FileCheck %s
define WORD @piped(WORD %a) {
  ret WORD %a
}
