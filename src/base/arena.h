/* Memory that is handed out in order and given back all at once. Small jobs never leave the stack. */
#pragma once

#include <stddef.h>

struct arena {
  char *next, *end;
  struct arena_block *blocks;
  _Alignas(8) char first[8192];
};

void arena_init(struct arena *a);
void *arena_alloc_block(struct arena *a, size_t size);
void arena_free(struct arena *a);

static inline void *arena_alloc(struct arena *a, size_t size) {
  size = (size + 7) & ~(size_t)7;
  if (size > (size_t)(a->end - a->next)) return arena_alloc_block(a, size);
  a->next += size;
  return a->next - size;
}
