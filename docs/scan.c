void begin(long count);
void report(long position);
void finish(long sum, long scale, long count);

long scan(const long *samples, long count, long limit, long gain, long bias) {
  long sum = 0;
  long hash = 1;
  begin(count);
  for (long i = 0; i < count; i++) {
    long x = samples[i];
    sum += (x * gain + bias) * x;
    hash ^= hash * x + bias * x;
    if (x > limit)
      report(i);
  }
  finish(sum, gain * bias, count);
  return sum ^ hash;
}
