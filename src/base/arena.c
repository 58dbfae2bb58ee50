#include "base/arena.h"

#include <stdlib.h>

enum {
  BLOCK_SIZE = 64 * 1024
};

struct arena_block {
  struct arena_block *next;
  char data[];
};

void arena_init(struct arena *a) {
  a->next = a->first;
  a->end = a->first + sizeof a->first;
  a->blocks = NULL;
}

void *arena_alloc_block(struct arena *a, size_t size) {
  /* A large request gets a block of its own, so that the rest of the block in use is not wasted. */
  size_t room = size > BLOCK_SIZE / 8 ? size : BLOCK_SIZE;
  struct arena_block *block = malloc(sizeof *block + room);
  if (!block) return NULL;
  block->next = a->blocks;
  a->blocks = block;
  if (room > size) {
    a->next = block->data + size;
    a->end = block->data + room;
  }
  return block->data;
}

void arena_free(struct arena *a) {
  while (a->blocks) {
    struct arena_block *block = a->blocks;
    a->blocks = block->next;
    free(block);
  }
}
