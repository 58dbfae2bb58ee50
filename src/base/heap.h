/* Small blocks from free lists, one for each size, for a caller that remembers sizes as Lua does.
 * A zeroed struct is an empty heap. Its memory goes back to the system only in heap_free. */
#pragma once

#include <stddef.h>

enum {
  HEAP_STEP = 16,
  HEAP_LARGEST = 1024
};

struct heap {
  void *spare[HEAP_LARGEST / HEAP_STEP + 1];
  char *next, *end;
  void *slabs;
};

/* A lua_Alloc, whose first argument is the heap. */
void *heap_resize(void *heap, void *block, size_t old_size, size_t size);
void heap_free(struct heap *h);
