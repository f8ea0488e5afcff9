extern void *buffer[5];

/* It calls __builtin_longjmp(buffer, 1). */
void leave(void);

int keep(int first, int second) {
  if (__builtin_setjmp(buffer))
    return first;
  second *= 3;
  __asm__ volatile("" : "+r"(second));
  /* This spills `second`. */
  __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                   "r15");
  leave();
  return second;
}
