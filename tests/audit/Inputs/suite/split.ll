; RUN: split-file %s %t
; RUN: llc -mtriple=aarch64 %t/part.ll -o - | FileCheck %s
;--- part.ll
define i32 @part(i32 %a) {
  ret i32 %a
}
