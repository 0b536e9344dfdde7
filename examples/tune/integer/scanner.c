#include "work.h"

static enum token advance(enum token state, char c) {
  int digit = c >= '0' && c <= '9';
  switch (state) {
    case EMPTY:
      if (c == '+' || c == '-') return SIGN;
      /* fall through */
    case SIGN:
    case INTEGER:
      return digit ? INTEGER : c == '.' ? FRACTION : INVALID;
    case FRACTION:
      return digit ? FRACTION : INVALID;
    default:
      return INVALID;
  }
}

/* Counts the comma-separated fields of each kind. */
void count_tokens(const char *text, size_t size, uint32_t counts[TOKEN_KINDS]) {
  enum token state = EMPTY;
  for (size_t i = 0; i < size; i++) {
    if (text[i] == ',') {
      counts[state]++;
      state = EMPTY;
    } else {
      state = advance(state, text[i]);
    }
  }
}
