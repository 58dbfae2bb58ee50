#include "protocol/framer.h"

#include <string.h>

enum framer_result framer_next(struct framer *f, const char **data, const char *end, const char **line,
                               size_t *len) {
  if (f->lent) buffer_reset(&f->partial);
  f->lent = false;
  if (*data == end) return FRAMER_MORE;

  const char *newline = memchr(*data, '\n', (size_t)(end - *data));
  *line = *data;
  *len = (size_t)((newline ? newline : end) - *data);
  *data = newline ? newline + 1 : end;
  if (f->partial.len + *len > f->limit) {
    f->overflow = f->partial.len + *len;
    return FRAMER_TOO_LONG;
  }
  if (newline && !f->partial.len) return FRAMER_LINE;

  buffer_append(&f->partial, *line, *len);
  if (f->partial.failed) return FRAMER_NO_MEMORY;
  if (!newline) return FRAMER_MORE;
  *line = f->partial.data;
  *len = f->partial.len;
  f->lent = true;
  return FRAMER_LINE;
}
