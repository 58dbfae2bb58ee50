/* Tells UTF-8 from other bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  UTF8_REPLACEMENT = 0xFFFD
};

static inline bool utf8_is_surrogate(long point) {
  return point >= 0xD800 && point <= 0xDFFF;
}

/* The width of the character at `text`, surrogates included, or 0 (leaving `*point`) if there is none. */
size_t utf8_decode(const char *text, size_t len, uint32_t *point);
/* How many leading bytes are strict UTF-8. */
size_t utf8_valid_prefix(const char *text, size_t len);
