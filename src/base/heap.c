#include "base/heap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  SLAB_SIZE = 128 << 10
};

static bool is_small(size_t size) {
  return size <= HEAP_LARGEST;
}

static size_t class_of(size_t size) {
  return (size + HEAP_STEP - 1) / HEAP_STEP;
}

static void *take(struct heap *h, size_t class) {
  void *block = h->spare[class];
  if (block) {
    h->spare[class] = *(void **)block;
    return block;
  }
  if ((size_t)(h->end - h->next) < class * HEAP_STEP) {
    /* Filled in one call: a fault for each page is a tenth of a short script's time. */
    char *slab =
        mmap(NULL, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (slab == MAP_FAILED) return NULL;
    *(void **)slab = h->slabs;
    h->slabs = slab;
    h->next = slab + HEAP_STEP;
    h->end = slab + SLAB_SIZE;
  }
  h->next += class * HEAP_STEP;
  return h->next - class * HEAP_STEP;
}

static void give_back(struct heap *h, void *block, size_t size) {
  if (is_small(size)) {
    *(void **)block = h->spare[class_of(size)];
    h->spare[class_of(size)] = block;
  } else {
    free(block);
  }
}

void *heap_resize(void *heap, void *block, size_t old_size, size_t size) {
  if (!size) {
    if (block) give_back(heap, block, old_size);
    return NULL;
  }
  if (block && !is_small(old_size) && !is_small(size)) return realloc(block, size);
  void *moved = is_small(size) ? take(heap, class_of(size)) : malloc(size);
  if (moved && block) {
    memcpy(moved, block, old_size < size ? old_size : size);
    give_back(heap, block, old_size);
  }
  return moved;
}

void heap_free(struct heap *h) {
  while (h->slabs) {
    void *slab = h->slabs;
    h->slabs = *(void **)slab;
    munmap(slab, SLAB_SIZE);
  }
}
