; The module into which tests/requests.rs puts each request. It has something for each of them to act on.
source_filename = "requests.c"
target triple = "x86_64-unknown-linux-gnu"

@data = global i64 1
@zeros = global i64 0
@text = unnamed_addr constant [3 x i8] c"ab\00"
@pointer = constant ptr @data
@local = thread_local global i32 1

declare void @callee(ptr)

define i32 @caller(ptr %p, i32 %n) {
entry:
  %buffer = alloca [9000 x i8]
  call void @callee(ptr %buffer)
  switch i32 %n, label %other [i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d]
a:
  call void %p()
  ret i32 %n
b:
  %own = load i32, ptr @local
  ret i32 %own
c:
  store volatile double 2.5, ptr %p
  ret i32 2
d:
  %result = tail call i32 %p()
  ret i32 %result
other:
  ret i32 4
}

define i32 @leaf(ptr %p, i32 %n) {
entry:
  %slot = alloca i32
  store volatile i32 %n, ptr %slot
  call void asm sideeffect "", "~{rbx},~{rcx},~{r11},~{r12}"()
  ret i32 %n
}
