#include "base/utf8.h"

#include <string.h>

size_t utf8_decode(const char *text, size_t len, uint32_t *point) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *p = (const unsigned char *)text;
  size_t width = *p < 0x80 ? 1 : *p < 0xC0 ? 0 : *p < 0xE0 ? 2 : *p < 0xF0 ? 3 : *p < 0xF8 ? 4 : 0;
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
    uint64_t word = UINT64_MAX;
    if (len - i >= sizeof word) memcpy(&word, text + i, sizeof word);
    if (!(word & 0x8080808080808080U)) {
      i += sizeof word;
      continue;
    }
    while (i + 1 < len && (unsigned char)text[i] < 0x80) i++;
    uint32_t point = 0;
    size_t width = utf8_decode(text + i, len - i, &point);
    if (!width || (point >= 0xD800 && point <= 0xDFFF)) break;
    i += width;
  }
  return i;
}
