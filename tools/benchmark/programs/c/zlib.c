// zlib: a round trip at a fast, the usual and the best level, and both checksums.
#include "corpus.h"
#include <zlib.h>

enum { SIZE = 400000 };
static char text[SIZE], packed[2 * SIZE], unpacked[SIZE];

int main(void) {
  static const int levels[] = {1, 6, 9};
  write_corpus(text, SIZE);
  for (int i = 0; i < 3; i++) {
    uLongf packed_size = sizeof packed, size = SIZE;
    require(compress2((Bytef *)packed, &packed_size, (Bytef *)text, SIZE, levels[i]) == Z_OK);
    require(uncompress((Bytef *)unpacked, &size, (Bytef *)packed, packed_size) == Z_OK);
    require(size == SIZE && memcmp(text, unpacked, SIZE) == 0);
    report(packed, packed_size);
  }
  printf("%lx %lx\n", crc32(0, (Bytef *)text, SIZE), adler32(1, (Bytef *)text, SIZE));
}
