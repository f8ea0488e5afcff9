// Frames of many shapes, through which an exception may pass from any call of `visit`.

typedef unsigned long word;

word visit(word a, word b, word c, word d, word e, word f, word g, word h, word i);
void look(void *memory);

#define FRAME __attribute__((noinline))

// More values are live across the calls than there are callee-saved registers, so moves come between the pushes.
FRAME static word crowded(word a, word b, word c, word d, word e, word f) {
  word g = visit(a, b, c, d, e, f, a * b, c * d, e * f);
  word h = visit(g, f, e, d, c, b, a + g, b ^ g, c - g);
  word i = visit(h, a, g, b, f, c, d * h, e + h, g);
  word j = visit(i, h, g, a, b, c, f, e, d);
  return visit(a ^ j, b ^ i, c ^ h, d ^ g, e, f, j, i, h) + a + b + c + d + e + f + g + h + i + j;
}

// The prologue may move past the first test, and the blocks may change their order.
FRAME static word branching(word a, word b, word rounds) {
  if (rounds == 0)
    return a;
  word sum = 0;
  for (word round = 0; round < rounds; round++) {
    if (__builtin_expect(round % 3 == 2, 0))
      sum += crowded(sum, a, b, round, rounds, a + b);
    else if (round % 3 == 1)
      a ^= visit(1, 2, 3, 4, 5, 6, sum, b, round);
    else
      b += visit(a, b, sum, round, 0, 0, 7, a, 9);
  }
  return sum + a + b;
}

// Its frame is realigned.
FRAME static word aligned(word a, word b) {
  _Alignas(64) word words[4] = {a, b, a + b, a - b};
  look(words);
  word c = visit(words[0], words[1], words[2], words[3], a, b, words[1], words[2], a);
  return branching(c, words[3], 4) + a + words[0];
}

// It has a frame pointer and a base pointer.
FRAME static word growing(word a, word count) {
  _Alignas(32) word fixed[2] = {a, count};
  word words[count];
  for (word index = 0; index < count; index++)
    words[index] = visit(a, index, count, fixed[0], fixed[1], 0, index * a, a + index, count);
  look(words);
  look(fixed);
  return aligned(words[0], words[count - 1]) + fixed[0] + a;
}

// Floating-point values have no callee-saved registers.
FRAME static word floating(word a, word b) {
  double x = (double)(a % 1000) / 7, y = (double)(b % 1000) / 3;
  word c = visit(a, b, 0, 0, 0, 0, (word)(x * y), a, b);
  word d = growing(c, 3);
  return visit(c, d, (word)x, (word)y, a, b, (word)(x + y), c, d) + a + d;
}

word outermost(word a) {
  word b = crowded(a, a + 1, a * 3, a ^ 5, a << 2, ~a);
  word c = branching(a, b, a % 2);
  return floating(b, c) + branching(c, a, 3) + b;
}
