// Needs no C library. It exits with 0, or with the number of the first part that computes a wrong value.
#define APART __attribute__((noinline))
typedef unsigned long word;

APART word tenth(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j) {
  return a + b + c + d + e + f + g + h + 10 * i + 100 * j;
}

// A jump table, and arguments on the stack.
#define CASE(n) \
  case n: \
    return tenth(value, n, 0, 0, 0, 0, 0, 0, value / (n + 3), n) + n;
APART word choose(int which, word value) {
  switch (which) {
    CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11) CASE(12) CASE(13)
  }
  return 0;
}

APART void touch(volatile char *bytes) { bytes[0] = bytes[39999] = 7; }

// Small objects far from both ends of the frame, which llc would address from each other.
APART word far(void) {
  volatile int a = 1, b = 2, c = 3;
  char below[40000], above[40000];
  volatile int d = 4, e = 5;
  char last[40000];
  touch(below), touch(above), touch(last);
  return a + b + c + d + e + below[0] + last[39999];
}

// Vector loops of several element widths, so that vector registers are grouped and the length changes.
APART word widen(short *restrict out, const unsigned char *in, int count) {
  word sum = 0;
  for (int i = 0; i < count; i++)
    out[i] = in[2 * i] * 3 + in[2 * i + 1];
  for (int i = 0; i < count; i++)
    sum += (word)out[i] * i;
  return sum;
}

unsigned char bytes[600];
short halves[300];
volatile int count = 299, which = 12;

int check(void) {
  word expected = 0;
  for (volatile int i = 0; i < 600; i++)
    bytes[i] = i * 7;
  for (volatile int i = 0; i < count; i++)
    expected += (word)(bytes[2 * i] * 3 + bytes[2 * i + 1]) * i;
  return choose(which, 45) != 1299 ? 1 : far() != 29 ? 2 : widen(halves, bytes, count) != expected ? 3 : 0;
}

#if defined(__aarch64__)
__asm__(".globl _start\n_start: bl check\n mov x8, 93\n svc 0");
#elif defined(__riscv)
__asm__(".globl _start\n_start: call check\n li a7, 93\n ecall");
#else
volatile long double half = 0.5;
word (*volatile unknown)(word, word, word, word, word, word, word, word, word, word) = tenth;
int main(void) { return half * unknown(1, 2, 3, 4, 5, 6, 7, 8, 9, count) != 15013 ? 4 : check(); }
#endif
