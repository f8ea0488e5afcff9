declare void @tick()

define void @publish(ptr %place, i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  call void @tick()
  store i32 %sum, ptr %place
  ret void
}

define i32 @triangle(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = xor i32 %sum, %i
  %next = sub i32 %i, 1
  %done = icmp eq i32 %next, 0
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}
