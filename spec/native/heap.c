/* Makes, resizes and frees blocks of the private heap at random. No block may overlap another, be misaligned
 * or lose its contents. The runtime does without that heap under a sanitizer, so this is where one sees it.
 */
#include <stdint.h>

#include "base/heap.h"
#include "check.h"

enum {
  BLOCKS = 2000,
  STEPS = 200000
};

struct block {
  unsigned char *data;
  size_t size;
  unsigned char fill;
};

static uint32_t next_random(void) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return state >> 8;
}

/* Mostly small, often at the edge between small and large, and at times 0, which frees. */
static size_t random_size(void) {
  switch (next_random() % 8) {
  case 0: return 0;
  case 1: return HEAP_LARGEST - 2 + next_random() % 5;
  case 2: return 1 + next_random() % (3 * HEAP_LARGEST);
  default: return 1 + next_random() % 100;
  }
}

static void check_fill(const unsigned char *data, size_t size, unsigned char fill) {
  for (size_t i = 0; i < size; i++) CHECK(data[i] == fill);
}

static void resize(struct heap *heap, struct block *block, size_t size) {
  check_fill(block->data, block->size, block->fill);
  /* For a new block, Lua passes the kind of object in place of the old size. */
  size_t old_size = block->data ? block->size : next_random() % 9;
  unsigned char *data = heap_resize(heap, block->data, old_size, size);
  CHECK((data != NULL) == (size != 0));
  CHECK((uintptr_t)data % HEAP_STEP == 0);
  check_fill(data, size < block->size ? size : block->size, block->fill);
  *block = (struct block){data, size, (unsigned char)next_random()};
  if (data) memset(data, block->fill, size);
}

int main(void) {
  static struct block blocks[BLOCKS];
  static struct heap heap;
  for (int step = 0; step < STEPS; step++) {
    struct block *block = &blocks[next_random() % BLOCKS];
    resize(&heap, block, random_size());
  }
  for (int i = 0; i < BLOCKS; i++) resize(&heap, &blocks[i], 0);
  heap_free(&heap);
  puts("whole");
  return 0;
}
