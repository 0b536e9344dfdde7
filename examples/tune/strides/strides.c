/* Walks arrays that fit in the cache at several strides, and through a table of indices. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "kernels.h"

enum { ROUNDS = 1000, SIZE = 4096 };

static float x[SIZE], y[SIZE];
static uint8_t samples[SIZE];
static uint32_t order[SIZE];

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(void) {
  static const size_t strides[] = {1, 2, 3, 4, 8, 16};
  for (uint32_t i = 0; i < SIZE; i++) {
    x[i] = (float)(i % 17);
    samples[i] = (uint8_t)(i * i >> 3);
    order[i] = i * 1237 % SIZE;
  }

  uint32_t checksum = 0;
  double start = now_us();
  for (int round = 0; round < ROUNDS; round++) {
    for (size_t s = 0; s < sizeof strides / sizeof *strides; s++) {
      size_t stride = strides[s], count = SIZE / stride;
      strided_copy(count, stride, x, y);
      strided_axpy(count, stride, 0.5f, x, y);
      checksum = checksum * 31 + strided_sum(count, stride, samples);
      checksum = checksum * 31 + strided_peak(count, stride, samples);
    }
    checksum = checksum * 31 + gather_sum(SIZE, order, samples) + (uint32_t)y[round % SIZE];
    samples[round % SIZE] ^= (uint8_t)checksum;
  }
  double elapsed = now_us() - start;
  printf("checksum %08x\nRESULT time_us=%.1f\n", checksum, elapsed);
}
