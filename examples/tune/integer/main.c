/* Integer work of four kinds: linked lists, small matrices, a state machine and a CRC. */
#include <stdio.h>
#include <time.h>

#include "work.h"

enum { ROUNDS = 300, NODES = 200, SIDE = 24, TEXT = 1000 };

static struct node nodes[NODES];
static int16_t a[SIDE * SIDE], b[SIDE * SIDE];
static int32_t product[SIDE * SIDE];
static char text[TEXT];

static uint32_t next_random(void) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return state >> 16;
}

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(void) {
  for (int i = 0; i < NODES; i++) nodes[i] = (struct node){i ? &nodes[i - 1] : NULL, next_random() % 256};
  for (int i = 0; i < SIDE * SIDE; i++) a[i] = next_random() % 256, b[i] = next_random() % 256;
  for (int i = 0; i < TEXT; i++) text[i] = "0123456789,,,.-x"[next_random() % 16];

  struct node *head = &nodes[NODES - 1];
  uint16_t crc = 0;
  double start = now_us();
  for (int round = 0; round < ROUNDS; round++) {
    head = list_reverse(head);
    int position = list_position(head, round % 256);
    crc = crc16(crc, &position, sizeof position);

    matrix_add(SIDE, a, crc % 16);
    matrix_multiply(SIDE, a, b, product);
    uint32_t sum = matrix_sum_above(SIDE, product, 400000);
    crc = crc16(crc, &sum, sizeof sum);

    uint32_t counts[TOKEN_KINDS] = {0};
    count_tokens(text, TEXT, counts);
    crc = crc16(crc, counts, sizeof counts);
  }
  double elapsed = now_us() - start;
  printf("checksum %04x\nRESULT time_us=%.1f\n", crc, elapsed);
}
