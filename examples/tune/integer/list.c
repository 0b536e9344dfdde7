#include "work.h"

struct node *list_reverse(struct node *head) {
  struct node *reversed = NULL;
  while (head) {
    struct node *next = head->next;
    head->next = reversed;
    reversed = head;
    head = next;
  }
  return reversed;
}

int list_position(const struct node *head, int16_t key) {
  for (int position = 0; head; head = head->next, position++)
    if (head->key == key) return position;
  return -1;
}
