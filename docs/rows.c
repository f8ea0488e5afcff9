long measure(long item);
void finish(long sum);

long rows(long *row, long count, long gain, long bias, long base) {
  long sum = 0;
  long hash = 1;
  long scale = gain + base;
  long offset = bias + base;
  for (long i = 0; i < count; i++) {
    long width = measure(row[i]);
    sum += width * scale;
    hash ^= hash * width + offset;
    for (long j = 0; j < width; j++)
      row[j] += width + offset;
  }
  finish(sum);
  return (sum + hash + base) ^ bias * gain;
}
