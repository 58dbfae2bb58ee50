#include "process/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "process/platform.h"

enum {
  SPILL_AT = 4 << 20,
  READ_AHEAD = 256 << 10
};

#define HEADER offsetof(struct record, text)

static int spill(struct spool *s) {
  if (!s->has_file && (s->file = platform_scratch_file(false)) < 0) return s->file;
  s->has_file = true;
  for (size_t done = 0; done < s->tail.len;) {
    ssize_t put = pwrite(s->file, s->tail.data + done, s->tail.len - done, s->write_at + (off_t)done);
    if (put < 0) return -errno;
    done += (size_t)put;
  }
  s->write_at += (off_t)s->tail.len;
  s->tail.len = 0;
  return 0;
}

int spool_push(struct spool *s, struct record record) {
  int error = s->tail.len >= SPILL_AT ? spill(s) : 0;
  if (error) return error;
  size_t size = HEADER + record.len + 1;
  if (!buffer_reserve(&s->tail, size)) {
    s->tail.failed = false; /* nothing was written, so a smaller record may still fit */
    return -ENOMEM;
  }
  char *at = s->tail.data + s->tail.len;
  memcpy(at, &record, HEADER);
  memcpy(at + HEADER, record.text, record.len);
  at[size - 1] = '\0';
  s->tail.len += size;
  s->size += size;
  return 0;
}

static int read_back(struct spool *s, size_t want) {
  buffer_drop_front(&s->head, s->taken);
  s->taken = 0;
  if (want < READ_AHEAD) want = READ_AHEAD;
  if (want > (size_t)(s->write_at - s->read_at)) want = (size_t)(s->write_at - s->read_at);
  if (!buffer_reserve(&s->head, want)) return -ENOMEM;
  ssize_t got = pread(s->file, s->head.data + s->head.len, want, s->read_at);
  if (got <= 0) return got ? -errno : -EIO;
  s->head.len += (size_t)got;
  s->read_at += got;
  if (s->read_at < s->write_at) return 0;
  s->read_at = s->write_at = 0;
  return ftruncate(s->file, 0) ? -errno : 0;
}

/* Brings `size` bytes into the head. The file and the tail both end at the end of a record. */
static int fill(struct spool *s, size_t size) {
  while (s->head.len - s->taken < size && s->write_at) {
    int error = read_back(s, size);
    if (error) return error;
  }
  if (s->head.len == s->taken) {
    struct buffer spent = s->head;
    s->head = s->tail;
    s->tail = spent;
    s->taken = 0;
    buffer_reset(&s->tail);
  }
  return 0;
}

int spool_pop(struct spool *s, struct record *record) {
  if (!s->size) return 0;
  int error = fill(s, HEADER);
  if (error) return error;
  memcpy(record, s->head.data + s->taken, HEADER);
  size_t size = HEADER + record->len + 1;
  if ((error = fill(s, size))) return error;
  record->text = s->head.data + s->taken + HEADER;
  s->taken += size;
  s->size -= size;
  return 1;
}

void spool_free(struct spool *s) {
  buffer_free(&s->head);
  buffer_free(&s->tail);
  if (s->has_file) close(s->file);
  *s = (struct spool){0};
}
