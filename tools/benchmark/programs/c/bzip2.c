// bzip2: round trips with small and large blocks, through both decompressors.
#include "corpus.h"
#include <bzlib.h>

enum { SIZE = 200000 };
static char text[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void round_trip(int block_size, int save_memory) {
  unsigned packed_size = sizeof packed, size = SIZE;
  require(BZ2_bzBuffToBuffCompress(packed, &packed_size, text, SIZE, block_size, 0, 0) == BZ_OK);
  require(BZ2_bzBuffToBuffDecompress(unpacked, &size, packed, packed_size, save_memory, 0) == BZ_OK);
  require(size == SIZE && memcmp(text, unpacked, SIZE) == 0);
  report(packed, packed_size);
}

int main(void) {
  write_corpus(text, SIZE);
  round_trip(1, 1);
  round_trip(9, 0);
}
