; RUN: opt -S %s | FileCheck %s
; RUN: llc -mtriple=x86_64 -stop-after=finalize-isel %s -o - | FileCheck %s
define i32 @early(i32 %a) {
  ret i32 %a
}
