// What the compressors share: their input, and the check of a round trip.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t below(uint32_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)((state >> 32) * limit >> 32);
}

// Small numbers are far more common than large ones.
static uint32_t skewed(uint32_t limit) { return below(1 + below(1 + below(limit))); }

// Lines of words from a small vocabulary, with some numbers among them.
static void write_corpus(char *text, size_t size) {
  enum { WORDS = 2048, LONGEST = 11 };
  static char words[WORDS][LONGEST + 1];
  for (int word = 0; word < WORDS; word++)
    for (uint32_t letter = 2 + below(LONGEST - 1); letter--;)
      words[word][letter] = (char)('a' + skewed(26));
  for (size_t at = 0; at < size;) {
    int number = below(16) == 0;
    for (const char *letter = words[skewed(WORDS)]; *letter && at < size; letter++)
      text[at++] = (char)(number ? '0' + below(10) : (uint32_t)*letter);
    if (at < size)
      text[at++] = below(10) ? ' ' : '\n';
  }
}

static void require(int holds) {
  if (!holds)
    abort();
}

// Prints the length and a hash of compressed data.
static void report(const char *packed, size_t size) {
  uint32_t hash = 0;
  for (size_t at = 0; at < size; at++)
    hash = hash * 1000003 ^ (unsigned char)packed[at];
  printf("%zu %x\n", size, hash);
}
