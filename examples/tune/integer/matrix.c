#include "work.h"

void matrix_add(int n, int16_t *a, int16_t amount) {
  for (int i = 0; i < n * n; i++) a[i] = (int16_t)((a[i] + amount) & 0xff);
}

void matrix_multiply(int n, const int16_t *a, const int16_t *b, int32_t *product) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++) {
      int32_t sum = 0;
      for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
      product[row * n + column] = sum;
    }
}

uint32_t matrix_sum_above(int n, const int32_t *a, int32_t limit) {
  uint32_t sum = 0;
  for (int i = 0; i < n * n; i++)
    if (a[i] > limit) sum += (uint32_t)a[i];
  return sum;
}
