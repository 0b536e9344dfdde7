#pragma once
#include <stddef.h>
#include <stdint.h>

/* Each visits `count` elements, `stride` apart. */
void strided_copy(size_t count, size_t stride, const float *from, float *to);
void strided_axpy(size_t count, size_t stride, float a, const float *x, float *y);
uint32_t strided_sum(size_t count, size_t stride, const uint8_t *samples);
uint8_t strided_peak(size_t count, size_t stride, const uint8_t *samples);

uint32_t gather_sum(size_t count, const uint32_t *order, const uint8_t *samples);
