#include "kernels.h"

void strided_copy(size_t count, size_t stride, const float *from, float *to) {
  for (size_t i = 0; i < count; i++) to[i * stride] = from[i * stride];
}

void strided_axpy(size_t count, size_t stride, float a, const float *x, float *y) {
  for (size_t i = 0; i < count; i++) y[i * stride] += a * x[i * stride];
}

uint32_t strided_sum(size_t count, size_t stride, const uint8_t *samples) {
  uint32_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += samples[i * stride];
  return sum;
}

uint8_t strided_peak(size_t count, size_t stride, const uint8_t *samples) {
  uint8_t peak = 0;
  for (size_t i = 0; i < count; i++)
    if (samples[i * stride] > peak) peak = samples[i * stride];
  return peak;
}

uint32_t gather_sum(size_t count, const uint32_t *order, const uint8_t *samples) {
  uint32_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += samples[order[i]];
  return sum;
}
