// Variables of every kind of type, linkage and section. It prints their bytes, and follows their pointers.
#include <stdio.h>
#include <string.h>

struct bits { int a : 3; unsigned b : 13; long c : 40; char d; } bits = {-1, 2, 3, 4};
union either { char c; double d; } either = {1};
struct __attribute__((packed)) tight { char c; long l; short s; } tight = {1, -2, 3};
struct row { const char *name; int (*print)(const char *); float f; short s[3]; } rows[] = {
    {"quote \" slash \\ tab \t high \xff", puts, 1.5f, {1, -2, 3}}, {0}};
long double extended[] = {2.5L, -1e4000L};
__float128 quad = 1.25;
_Float16 half = 1.5;
__int128 wide = -((__int128)1 << 100) + 5;
_BitInt(37) odd = -3;
float floats[] = {0.1f, -0.0f, __builtin_inff(), __builtin_nansf("5"), 1e-40f};
double doubles[] = {0.1, 1e300, -5e-324};
typedef int int4 __attribute__((vector_size(16)));
int4 vector = {1, 2, 3, 4}, splat = {7, 7, 7, 7};
int ones[8] = {-1, -1, -1, -1, -1, -1, -1, -1}, sparse[300] = {1, 2, [299] = 3}, zeros[100];
const int *wide_text = (const int *)L"wide";
const unsigned short *narrow_text = u"narrow";
int *const inside = &sparse[299];
long as_number = (long)&sparse[1];
static int local_zeros[10];
int common __attribute__((common));
__attribute__((weak)) int weak = 3;
extern int absent __attribute__((weak));
__attribute__((visibility("hidden"))) int hidden = 4;
__attribute__((visibility("protected"), aligned(256), section("mine"))) int placed = 5;
extern int __start_mine[], __stop_mine[];
__attribute__((used, retain)) static int kept = 6;
__attribute__((selectany)) int in_comdat = 7;
int renamed __asm__("other.name") = 8;
int größe = 9;
// Intel syntax has other meanings for these names.
int si = 10, offset = 11;
extern int alias __attribute__((alias("sparse")));

__thread int general = 12;
static __thread int local_dynamic[2];
__thread int initial __attribute__((tls_model("initial-exec"))) = 13;

static volatile int order;
__attribute__((constructor)) static void late(void) { order = order * 10 + 2; }
__attribute__((constructor(200))) static void early(void) { order = order * 10 + 1; }
__attribute__((destructor)) static void last(void) { puts("destructor"); }

static int twice(int x) { return 2 * x; }
static void *resolve(void) { return twice; }
int indirect(int) __attribute__((ifunc("resolve")));
int twice_too(int) __attribute__((alias("twice")));
__attribute__((noinline, section("code"), aligned(64))) int apart(int x) { return x + 1; }
__attribute__((noinline, cold)) int cold(int x) { return x + 2; }

// With -fPIC this becomes a table of differences between labels.
__attribute__((noinline)) const char *name_of(int n) {
  switch (n) {
  case 0: return "zero";
  case 1: return "one";
  case 2: return "two";
  case 3: return "three";
  default: return "many";
  }
}

__attribute__((noinline)) static void show(const char *name, const void *start, size_t size) {
  printf("%s:", name);
  for (size_t at = 0; at < size; at++) printf(" %02x", ((const unsigned char *)start)[at]);
  puts("");
}
#define SHOW(x) show(#x, (const void *)&x, sizeof x)

int main(int count, char **words) {
  SHOW(bits); SHOW(either); SHOW(tight); SHOW(rows[0].s); SHOW(rows[0].f); SHOW(rows[1]); SHOW(extended); SHOW(quad);
  SHOW(half); SHOW(wide); SHOW(odd); SHOW(floats); SHOW(doubles); SHOW(vector); SHOW(splat); SHOW(ones); SHOW(sparse);
  SHOW(zeros); SHOW(local_zeros); SHOW(common); SHOW(weak); SHOW(hidden); SHOW(placed); SHOW(in_comdat); SHOW(renamed);
  SHOW(größe); SHOW(si); SHOW(offset); SHOW(alias); SHOW(order);
  local_dynamic[count] += general + initial;
  SHOW(general); SHOW(local_dynamic); SHOW(initial);
  show("wide", wide_text, 20);
  show("narrow", narrow_text, 14);
  rows[0].print(rows[0].name);
  printf("%d %d %d %d\n", *inside, *(int *)as_number, &absent == 0, (int)(__stop_mine - __start_mine));
  printf("%d %d\n", (int)((long)__start_mine % 256), (int)((long)apart % 64));
  printf("%d %d %d %d\n", indirect(count), twice_too(3), apart(count), cold(count));
  for (int n = 0; n < 5; n++) puts(name_of(n));
}
