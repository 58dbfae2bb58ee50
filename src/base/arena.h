/* Memory that is handed out in order and given back all at once. Small jobs never leave the stack. */
#pragma once

#include <stddef.h>

struct arena {
  char *next, *end; /* what is left of the block in use */
  struct arena_block *blocks;
  _Alignas(8) char first[8192];
};

void arena_init(struct arena *a);
/* The slow path of arena_alloc. */
void *arena_alloc_block(struct arena *a, size_t size);
void arena_free(struct arena *a);

/* Returns `size` bytes that are aligned to 8, or NULL. */
static inline void *arena_alloc(struct arena *a, size_t size) {
  size = (size + 7) & ~(size_t)7;
  if (size > (size_t)(a->end - a->next)) return arena_alloc_block(a, size);
  char *start = a->next;
  a->next += size;
  return start;
}
