// Throws from each call of `visit` in turn, and catches beyond the frames of frames.c.

#include <cstdio>

using word = unsigned long;

extern "C" word outermost(word a);

namespace {

struct Thrown {
  word hash;
};

int calls_left;
// Of all the arguments so far.
word hash;
int destroyed;

struct Guard {
  ~Guard() { destroyed++; }
};

// Hides a value from the optimizer.
word opaque(word value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Six values are live across the call, one for each callee-saved register. Returns whether there was an exception.
__attribute__((noinline)) bool attempt() {
  word a = opaque(1), b = opaque(2), c = opaque(3), d = opaque(4), e = opaque(5), f = opaque(6);
  try {
    std::printf("returned %lx\n", outermost(41));
    return false;
  } catch (const Thrown &thrown) {
    std::printf("caught %lx with %lu %lu %lu %lu %lu %lu\n", thrown.hash, a, b, c, d, e, f);
    return true;
  }
}

} // namespace

extern "C" word visit(word a, word b, word c, word d, word e, word f, word g, word h, word i) {
  Guard guard;
  const word arguments[] = {a, b, c, d, e, f, g, h, i};
  for (word argument : arguments)
    hash = hash * 1000003 + argument;
  if (calls_left-- == 0)
    throw Thrown{hash};
  return hash;
}

extern "C" void look(void *) {}

int main() {
  int exceptions = 0;
  do {
    calls_left = exceptions;
    hash = 0;
  } while (attempt() && ++exceptions);
  std::printf("%d exceptions, %d guards destroyed\n", exceptions, destroyed);
}
