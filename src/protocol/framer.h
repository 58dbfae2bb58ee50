/* Cuts a stream of bytes into lines. */
#pragma once

#include "base/buffer.h"

struct framer {
  struct buffer partial;
  size_t limit;    /* the longest line, in bytes */
  size_t overflow; /* after FRAMER_TOO_LONG, how much of the line had come */
  bool lent;       /* `partial` holds the line that was last returned */
};

enum framer_result {
  FRAMER_LINE,
  FRAMER_MORE,
  FRAMER_TOO_LONG,
  FRAMER_NO_MEMORY
};

/* Takes the next line from `*data`, advancing it. The line lasts until the next call. */
enum framer_result framer_next(struct framer *f, const char **data, const char *end, const char **line,
                               size_t *len);
