// Inline assembly with each kind of operand and modifier. It prints what the assembly computes.
#include <stdio.h>

__asm__(".text\n.globl seven\nseven: movl $7, %eax\nret");
int seven(void);
static long pair[2] = {20, 21};
typedef int int4 __attribute__((vector_size(16)));

__attribute__((noinline)) int is_odd(int x) {
  __asm__ goto("testl $1, %0\n\tjnz %l1" ::"r"(x) : "cc" : odd);
  return 0;
odd:
  return 1;
}

int main(int one, char **words) {
  long x = 0x1234 + one, y;
  __asm__("xchgb %b0, %h0\n\taddw %1, %w0\n\taddl $%c1, %k0\n\tsubq $%n1, %q0" : "+Q"(x) : "i"(5));
  __asm__("movq %H1, %0\n\taddq %1, %0" : "=&r"(y) : "o"(pair[0]));
  printf("%lx %ld\n", x, y);
  __asm__("jmp over%=\n\tud2\nover%=: {movq %a1, %0|mov %0, [%1]}" : "=r"(x) : "r"(pair));
  __asm__("jmp over%=\n\tud2\nover%=: leaq %c1(%%rip), %0" : "=r"(y) : "Ws"(&pair[1]));
  printf("%ld %ld\n", x, *(long *)y);
  int4 v = {1, 2, 3, one};
  __asm__("paddd %x0, %0" : "+x"(v));
  printf("%d %d %d %d\n", v[3], seven(), is_odd(one), is_odd(one + 1));
}
