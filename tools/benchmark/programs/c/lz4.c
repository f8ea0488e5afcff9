// LZ4: round trips with the fast compressor, and with each of the three strategies of the thorough one.
#include "corpus.h"
#include <lz4.h>
#include <lz4hc.h>

enum { SIZE = 300000 };
static char text[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void unpack(int packed_size) {
  require(LZ4_decompress_safe(packed, unpacked, packed_size, SIZE) == SIZE && memcmp(text, unpacked, SIZE) == 0);
  report(packed, (size_t)packed_size);
}

int main(void) {
  static const int levels[] = {2, 6, 10};
  write_corpus(text, SIZE);
  for (int acceleration = 1; acceleration <= 6; acceleration++)
    unpack(LZ4_compress_fast(text, packed, SIZE, sizeof packed, acceleration));
  for (int i = 0; i < 3; i++)
    unpack(LZ4_compress_HC(text, packed, SIZE, sizeof packed, levels[i]));
}
