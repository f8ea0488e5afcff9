// Code of many kinds, with enough live values to spill. It prints what it computes.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#define APART __attribute__((noinline))
typedef float float8 __attribute__((vector_size(32)));
typedef unsigned char byte16 __attribute__((vector_size(16)));
struct large { int words[70]; };

APART long pressure(long *p, int rounds) {
  long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7], i = p[8], j = p[9];
  long k = a ^ j, l = b ^ i, m = c ^ h, n = d ^ g, o = e ^ f, q = a + 9;
  while (rounds--) {
    a += b >> 1, b ^= c + q, c += d & 0xffff, d ^= e << 1, e += f % 7, f ^= g - 300, g += h >> 3, h ^= i + 1;
    i += j >> 2, j ^= k + 5, k += l >> 4, l ^= m + rand() % 3, m += n >> 5, n ^= o + 7, o += a >> 6, q ^= o;
    a &= 0xfffff, d &= 0xfffff;
  }
  return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + q;
}

APART double sum(int count, ...) {
  va_list list;
  va_start(list, count);
  double total = 0;
  while (count--) total = total * 0.5 + (count & 1 ? va_arg(list, double) : va_arg(list, int));
  va_end(list);
  return total;
}

APART int dispatch(int n, int x) {
  switch (n) {
  case 0: return x + rand() % 2;
  case 1: return printf("%d\n", x);
  case 2: return x * x;
  case 3: x <<= 3;
  case 5: return x / 3;
  case 6: return dispatch(x & 3, x + 1);
  default: return -1;
  }
}

APART int interpret(const char *program) {
  static void *const absolute[] = {&&add, &&twice, &&end};
  static const int relative[] = {&&add - &&add, &&twice - &&add, &&end - &&add};
  int value = 0;
add: value += 3; goto *absolute[*program++];
twice: value *= 2; goto *(&&add + relative[*program++]);
end: return value;
}

APART int dynamic(int size) {
  _Alignas(64) char aligned[64];
  char text[size];
  snprintf(text, size, "%d", size * 1234);
  snprintf(aligned, sizeof aligned, "%s!", text);
  return puts(aligned) + (int)((long)aligned % 64);
}

APART long many(long a, long b, long c, long d, long e, long f, long g, char h, struct large large, double x) {
  return a - b + c - d + e - f + g * h + large.words[69] + (long)x;
}

APART void vectors(float8 *v, byte16 *b) {
  *v = *v * (float8){1.5f, 2, 3, 4, 5, 6, 7, -8} + __builtin_shufflevector(*v, *v, 7, 6, 5, 4, 0, 0, 1, 1);
  *b = (*b + 3) ^ (*b > 9) ^ __builtin_shufflevector(*b, *b, 1, 0, 3, 2, 5, 4, 7, 6, 9, 9, 9, 9, 15, 14, 13, 12);
}

APART int loops(const short *in, int *out, int count) {
  int best = 0;
  for (int at = 0; at < count; at++) out[at] = in[at] > 20 ? in[at] * 3 : out[in[at] & 7] * 0 - at;
  for (int at = 0; at < count; at++) best = out[at] > best ? out[at] : best;
  return best;
}

APART long atomics(_Atomic long *p) {
  long expected = atomic_fetch_add(p, 5) + 5;
  atomic_compare_exchange_strong(p, &expected, 40);
  atomic_thread_fence(memory_order_seq_cst);
  atomic_signal_fence(memory_order_seq_cst);
  __asm__ volatile("" ::: "memory");
  *p |= 0x100;
  return atomic_fetch_xor(p, 3) + atomic_exchange(p, 1);
}

APART unsigned long bits(unsigned long x, unsigned long y, unsigned char small) {
  unsigned __int128 product = (unsigned __int128)x * y;
  return (product >> 64) + product / (y | 1) + x / 10 + __builtin_ctzl(x) + __builtin_clzl(y) + __builtin_popcountl(x) +
         __builtin_bswap32(y) + (x << 7 | x >> 57) + small % (unsigned char)(y | 1) + (x >> 8 & 0xff);
}

static jmp_buf escape;
static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) { return ++*(int *)count, 0; }

// The unwinder finds each of these frames only if its tables are right.
APART int descend(int depth) {
  volatile int frames = 0;
  if (depth > 0) return descend(depth - 1) + frames;
  _Unwind_Backtrace(count_frame, (void *)&frames);
  longjmp(escape, frames);
}

int main(int one, char **words) {
  long seeds[10];
  short in[100];
  int out[100] = {0};
  for (int at = 0; at < 100; at++) in[at] = rand() % 50, seeds[at % 10] = rand();
  printf("%ld %g\n", pressure(seeds, 1000), sum(4, 1.5, 2, 3.25, 4));
  for (int n = 0; n < 8; n++) printf("%d\n", dispatch(n, n + 4));
  printf("%d\n", interpret("\1\0\1\1\2"));
  printf("%d\n", dynamic(one + 9));
  printf("%ld\n", many(one, 2, 3, 4, 5, 6, 7, -8, (struct large){.words[69] = one + 8}, 10.5));
  float8 v = {1, 2, 3, 4, 5, 6, 7, 8};
  byte16 b = {1, 20, 3, 40, 5, 60, 7, 80, 9, 100};
  vectors(&v, &b);
  for (int at = 0; at < 8; at++) printf("%g %d\n", v[at], b[at]);
  _Atomic long shared = one;
  printf("%d %ld %lu\n", loops(in, out, 99 + one), atomics(&shared), bits(seeds[0] << 30, seeds[1] << 20, seeds[2]));
  printf("%g %g %lu\n", sqrt(one + 1.0) + floor(one * 2.7), fabs(-1.5 * one), (unsigned long)(1e19 * one));
  int frames = setjmp(escape);
  if (frames == 0) descend(one + 4);
  printf("%d frames\n", frames);
}
