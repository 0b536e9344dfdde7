// A probe in its simplest form: do the work, check the answer, print one RESULT line.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
  int size = argc > 1 ? atoi(argv[1]) : 1024;
  int rounds = 1 + 10000000 / size;
  volatile float *values = malloc(size * sizeof(float));
  for (int i = 0; i < size; i++) values[i] = 2;

  float sum = 0;
  double start = now_us();
  for (int round = 0; round < rounds; round++) {
    sum = 0;
    for (int i = 0; i < size; i++) sum += values[i] * values[i];
  }
  double mean_us = (now_us() - start) / rounds;

  if (sum != 4.0f * size) {
    fprintf(stderr, "error: the dot product is %g, expected %g\n", sum, 4.0f * size);
    return 1;
  }
  printf("RESULT size=%d mean_us=%f\n", size, mean_us);
  return 0;
}
