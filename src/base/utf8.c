#include "base/utf8.h"

#include <string.h>

/* The width of a character that starts with this byte, or 0 if none does. */
static size_t width_from_first_byte(unsigned char byte) {
  if (byte < 0x80) return 1;
  if (byte < 0xC0) return 0;
  if (byte < 0xE0) return 2;
  if (byte < 0xF0) return 3;
  if (byte < 0xF8) return 4;
  return 0;
}

size_t utf8_decode(const char *text, size_t len, uint32_t *point) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000}; /* by width; anything less is overlong */
  const unsigned char *p = (const unsigned char *)text;
  size_t width = width_from_first_byte(*p);
  if (!width || width > len) return 0;
  uint32_t value = width == 1 ? *p : *p & (0x7FU >> width);
  for (size_t i = 1; i < width; i++) {
    if ((p[i] & 0xC0) != 0x80) return 0;
    value = value << 6 | (p[i] & 0x3FU);
  }
  if (value < least[width] || value > 0x10FFFF) return 0;
  *point = value;
  return width;
}

size_t utf8_valid_prefix(const char *text, size_t len) {
  size_t i = 0;
  while (i < len) {
    /* ASCII is skipped eight bytes at a time. */
    uint64_t word = UINT64_MAX;
    if (len - i >= sizeof word) memcpy(&word, text + i, sizeof word);
    if (!(word & 0x8080808080808080U)) {
      i += sizeof word;
      continue;
    }
    while (i + 1 < len && (unsigned char)text[i] < 0x80) i++;
    uint32_t point = 0;
    size_t width = utf8_decode(text + i, len - i, &point);
    if (!width || utf8_is_surrogate(point)) break;
    i += width;
  }
  return i;
}
