; RUN: llc -mtriple=x86_64 < %s | FileCheck %s
; RUN: llc -mtriple=x86_64 %s -o %t.s
; DEFINE: %{level} = -O0
; RUN: llc -mtriple aarch64 %{level} \
; RUN:   -filetype=obj %s -o - 2>&1 | llvm-objdump -d -
; RUN: not llc -mtriple=nowhere %s
define i32 @plain(i32 %a) {
  ret i32 %a
}
