#include "base/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
  FIRST_CAPACITY = 256,
  KEPT_CAPACITY = 1 << 20
};

bool buffer_reserve(struct buffer *b, size_t extra) {
  if (b->failed) return false;
  if (b->data && extra < b->cap - b->len) return true;
  char *data = NULL;
  size_t cap = b->cap ? b->cap * 2 : FIRST_CAPACITY;
  if (extra < SIZE_MAX / 4) { /* so that the sums cannot overflow */
    if (cap <= b->len + extra) cap = b->len + extra + 1;
    data = realloc(b->data, cap);
  }
  if (!data) {
    b->failed = true;
    return false;
  }
  b->data = data;
  b->cap = cap;
  return true;
}

void buffer_append(struct buffer *b, const void *data, size_t len) {
  if (!buffer_reserve(b, len)) return;
  if (len) memcpy(b->data + b->len, data, len);
  b->len += len;
  b->data[b->len] = '\0';
}

void buffer_puts(struct buffer *b, const char *text) {
  buffer_append(b, text, strlen(text));
}

void buffer_drop_front(struct buffer *b, size_t len) {
  if (!len) return;
  b->len -= len;
  memmove(b->data, b->data + len, b->len);
}

void buffer_reset(struct buffer *b) {
  if (b->cap > KEPT_CAPACITY) buffer_free(b);
  b->len = 0;
  b->failed = false;
}

void buffer_free(struct buffer *b) {
  free(b->data);
  *b = (struct buffer){0};
}
