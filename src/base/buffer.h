/* A growable run of bytes. A zeroed struct is an empty buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct buffer {
  char *data;
  size_t len, cap;
  bool failed; /* an allocation failed; stays set until a reset, so a run of appends needs one check */
};

/* Makes room for `extra` more bytes and a terminator. */
bool buffer_reserve(struct buffer *b, size_t extra);
/* Appends, and keeps the contents terminated. */
void buffer_append(struct buffer *b, const void *data, size_t len);
void buffer_puts(struct buffer *b, const char *text);
/* Removes the first `len` bytes. The rest is not terminated afresh. */
void buffer_drop_front(struct buffer *b, size_t len);
/* Empties the buffer, and gives its memory back if it has grown large. */
void buffer_reset(struct buffer *b);
void buffer_free(struct buffer *b);
