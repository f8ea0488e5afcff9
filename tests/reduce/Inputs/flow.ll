; A loop with phis, a switch, calls that unwind, and vectors.
declare i32 @step(i32, ptr)
declare i32 @__gxx_personality_v0(...)

define i32 @run(i32 %n, ptr %p) personality ptr @__gxx_personality_v0 {
entry:
  %slot = alloca i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  switch i32 %i, label %latch [ i32 0, label %call
                                i32 1, label %times
                                i32 2, label %load
                                i32 3, label %exit ]
call:
  %called = invoke i32 @step(i32 %sum, ptr %slot) to label %latch unwind label %pad
times:
  %product = mul i32 %sum, %n
  br label %latch
load:
  %vector = load <2 x i32>, ptr %p
  %loaded = extractelement <2 x i32> %vector, i32 1
  br label %latch
latch:
  %new = phi i32 [ %sum, %loop ], [ %called, %call ], [ %product, %times ], [ %loaded, %load ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
pad:
  %caught = landingpad { ptr, i32 } catch ptr null
  br label %exit
exit:
  %result = phi i32 [ %new, %latch ], [ %i, %pad ], [ %sum, %loop ]
  ret i32 %result
}
