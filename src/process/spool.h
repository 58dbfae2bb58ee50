/* A queue of records that holds a few megabytes in memory and the rest in a file with no name.
 * A zeroed struct is an empty queue. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct record {
  uint32_t kind, id;
  size_t len;
  const char *text; /* terminated; lasts until the next pop */
};

/* The records are, in order: `head` from `taken`, the file from `read_at` to `write_at`, and `tail`. */
struct spool {
  struct buffer head, tail;
  size_t taken;
  bool has_file;
  int file;
  off_t read_at, write_at;
  size_t size; /* the bytes in all three */
};

/* Returns 0 or a negative errno value. */
int spool_push(struct spool *s, struct record record);
/* Returns 1, 0 when empty, or a negative errno value. */
int spool_pop(struct spool *s, struct record *record);
void spool_free(struct spool *s);
