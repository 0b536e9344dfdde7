#pragma once
#include <stddef.h>
#include <stdint.h>

struct node {
  struct node *next;
  int16_t key;
};

struct node *list_reverse(struct node *head);
int list_position(const struct node *head, int16_t key);

void matrix_add(int n, int16_t *a, int16_t amount);
void matrix_multiply(int n, const int16_t *a, const int16_t *b, int32_t *product);
uint32_t matrix_sum_above(int n, const int32_t *a, int32_t limit);

enum token { EMPTY, SIGN, INTEGER, FRACTION, INVALID, TOKEN_KINDS };
void count_tokens(const char *text, size_t size, uint32_t counts[TOKEN_KINDS]);

uint16_t crc16(uint16_t crc, const void *data, size_t size);
