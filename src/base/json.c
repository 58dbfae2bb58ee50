#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"

enum {
  SAFE_DIGITS = 15, /* a double holds every integer of this many digits */
  ESCAPE_LEN = 6    /* of \uXXXX */
};

static bool arena_hooks;
/* Set only while this thread parses one of our documents. The host's own uses of cJSON get the heap. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct arena *parse_arena;

static void *hook_malloc(size_t size) {
  return parse_arena ? arena_alloc(parse_arena, size) : malloc(size);
}

static void hook_free(void *block) {
  if (!parse_arena) free(block);
}

void json_use_arena(void) {
  cJSON_InitHooks(&(cJSON_Hooks){hook_malloc, hook_free});
  arena_hooks = true;
}

/* strtod and printf follow the locale; JSON does not. The C locale is static, so this cannot fail. */
static locale_t locale_enter(void) {
  if (strcmp(nl_langinfo(RADIXCHAR), ".") == 0) return NULL;
  return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void locale_leave(locale_t outer) {
  if (outer) freelocale(uselocale(outer));
}

/* The code unit of the \uXXXX escape at `p`, or -1. */
static long escape_at(const char *p, const char *end) {
  if (end - p < ESCAPE_LEN || p[0] != '\\' || p[1] != 'u') return -1;
  char digits[5] = {p[2], p[3], p[4], p[5], '\0'};
  return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static bool is_surrogate_pair(const char *p, const char *end) {
  long high = escape_at(p, end);
  if (high < 0xD800 || high > 0xDBFF) return false;
  long low = escape_at(p + ESCAPE_LEN, end);
  return low >= 0xDC00 && low <= 0xDFFF;
}

/* Copies one byte or escape of a string, in a form that cJSON keeps. Returns where the next starts. */
static const char *mark_string_part(struct buffer *out, const char *p, const char *end) {
  if (is_surrogate_pair(p, end)) {
    buffer_append(out, p, 2 * ESCAPE_LEN);
    return p + 2 * ESCAPE_LEN;
  }
  long unit = escape_at(p, end);
  if (unit == 0) {
    buffer_append(out, (unsigned char[]){JSON_MARK, JSON_MARK_NUL}, 2);
    return p + ESCAPE_LEN;
  }
  if (utf8_is_surrogate(unit)) {
    unsigned char wtf8[] = {0xED, 0x80 | ((unit >> 6) & 0x3F), 0x80 | (unit & 0x3F)};
    buffer_append(out, wtf8, sizeof wtf8);
    return p + ESCAPE_LEN;
  }
  if ((unsigned char)*p == JSON_MARK) {
    buffer_append(out, (unsigned char[]){JSON_MARK, JSON_MARK_SELF}, 2);
    return p + 1;
  }
  size_t len = *p == '\\' && end - p > 1 ? 2 : 1;
  buffer_append(out, p, len);
  return p + len;
}

/* Copies a number; a long integer becomes a marked string. Returns where the number ends. */
static const char *mark_number(struct buffer *out, const char *start, const char *end) {
  const char *p = start + 1;
  bool integer = true;
  for (; p < end && strchr("0123456789+-.eE", *p); p++)
    if (!isdigit((unsigned char)*p)) integer = false;
  bool marked = integer && p - start > SAFE_DIGITS;
  if (marked) buffer_append(out, (unsigned char[]){'"', JSON_MARK, JSON_MARK_INTEGER}, 3);
  buffer_append(out, start, (size_t)(p - start));
  if (marked) buffer_puts(out, "\"");
  return p;
}

/* Copies a document, with marks in place of what cJSON would lose. */
static void mark_document(struct buffer *out, const char *p, const char *end, bool long_integers) {
  bool in_string = false;
  while (p < end) {
    if (in_string && *p != '"') {
      p = mark_string_part(out, p, end);
    } else if (long_integers && (*p == '-' || isdigit((unsigned char)*p))) {
      p = mark_number(out, p, end);
    } else {
      if (*p == '"') in_string = !in_string;
      buffer_append(out, p, 1);
      p++;
    }
  }
}

static bool parse_plain(struct json_doc *doc, const char *text, size_t len) {
  const char *end = text + len;
  const char *stop = text;
  arena_init(&doc->arena);
  doc->in_arena = arena_hooks;
  parse_arena = arena_hooks ? &doc->arena : NULL;
  locale_t outer = locale_enter();
  errno = 0;
  doc->root = cJSON_ParseWithLengthOpts(text, len, &stop, false);
  doc->out_of_memory = !doc->root && errno == ENOMEM;
  locale_leave(outer);
  parse_arena = NULL;
  if (doc->root) {
    /* cJSON accepts anything after the value. We accept only white space. */
    while (stop < end && isspace((unsigned char)*stop)) stop++;
    if (stop == end) return true;
  }
  doc->error_at = (size_t)(stop - text);
  json_release(doc);
  return false;
}

/* Whether the text has \u0000. From the first backslash on, this looks for the escape's first zero: zeros are
 * rarer in text than backslashes are, and memchr is several times as fast as memmem. */
static bool has_nul_escape(const char *text, size_t len) {
  const char *end = text + len;
  const char *first_backslash = memchr(text, '\\', len);
  if (!first_backslash) return false;
  for (const char *at = first_backslash; end - at > 3; at++) {
    at = memchr(at, '0', (size_t)(end - at - 3)); /* three more zeros must follow */
    if (!at) return false;
    if (at - first_backslash >= 2 && !memcmp(at - 2, "\\u0000", ESCAPE_LEN)) return true;
  }
  return false;
}

bool json_parse(struct json_doc *doc, const char *text, size_t len, bool long_integers) {
  const char *nul = memchr(text, 0, len);
  doc->marked = false;
  doc->out_of_memory = false;
  doc->error_at = nul ? (size_t)(nul - text) : 0;
  if (nul || !len) return false;

  if (!long_integers && !has_nul_escape(text, len)) {
    if (parse_plain(doc, text, len)) return true;
    bool stopped_at_surrogate = utf8_is_surrogate(escape_at(text + doc->error_at, text + len));
    if (!stopped_at_surrogate) return false;
  }
  struct buffer marked = {0};
  mark_document(&marked, text, text + len, long_integers);
  doc->marked = true;
  doc->out_of_memory = marked.failed;
  bool ok = !marked.failed && parse_plain(doc, marked.data, marked.len);
  buffer_free(&marked);
  return ok;
}

bool json_too_deep(const char *text, size_t len) {
  long depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < len && depth <= CJSON_NESTING_LIMIT; i++) {
    char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') i++;
    } else if (c == '[' || c == '{') {
      depth++;
    } else if (c == ']' || c == '}') {
      depth--;
    }
  }
  return depth > CJSON_NESTING_LIMIT;
}

void json_release(struct json_doc *doc) {
  if (!doc->in_arena) cJSON_Delete(doc->root);
  arena_free(&doc->arena);
  doc->root = NULL;
}

const cJSON *json_get(const cJSON *object, const char *key) {
  return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_get_string(const cJSON *object, const char *key) {
  const cJSON *member = json_get(object, key);
  return member && cJSON_IsString(member) ? member->valuestring : "";
}

/* What cannot pass through the printer becomes JSON_MARK and four hex digits; json_print makes it \uXXXX. */
static const char *copy_printable(struct arena *arena, const char *text, size_t len) {
  char *copy = arena_alloc(arena, len * 5 + 1); /* at worst, a mark and four digits for each byte */
  if (!copy) return NULL;
  char *out = copy;
  for (size_t i = 0; i < len;) {
    uint32_t point = UTF8_REPLACEMENT;
    size_t width = utf8_decode(text + i, len - i, &point);
    if (!width || !point || utf8_is_surrogate(point)) {
      out += sprintf(out, "%c%04x", JSON_MARK, point);
    } else {
      memcpy(out, text + i, width);
      out += width;
    }
    i += width ? width : 1;
  }
  *out = '\0';
  return copy;
}

const char *json_printable(struct arena *arena, const char *text, size_t len, size_t *size) {
  if (memchr(text, 0, len) || utf8_valid_prefix(text, len) < len) {
    *size += len * ESCAPE_LEN + 2;
    return copy_printable(arena, text, len);
  }
  /* Two quotes, \u00XX for a control character, and a backslash before a quote or a backslash. This is a
   * sum with no branches because it runs over every string. */
  size_t extra = 2;
  for (size_t i = 0; i < len; i++)
    extra += ((unsigned char)text[i] < ' ') * 5U + (text[i] == '"') + (text[i] == '\\');
  *size += len + extra;
  return text;
}

void json_format_number(char out[JSON_NUMBER_SIZE], double number) {
  bool exact_integer = number == floor(number) && fabs(number) <= 0x1p53;
  if (exact_integer) {
    /* The sign is printed apart, so that -0 keeps it. */
    snprintf(out, JSON_NUMBER_SIZE, "%s%lld", signbit(number) ? "-" : "", (long long)fabs(number));
    return;
  }
  locale_t outer = locale_enter();
  for (int digits = SAFE_DIGITS; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(out, JSON_NUMBER_SIZE, "%.*g", digits, number);
    if (digits == DBL_DECIMAL_DIG || strtod(out, NULL) == number) break;
  }
  locale_leave(outer);
}

/* Turns each JSON_MARK after `from` into \u. The text grows in place, so it is moved from its end. */
static void expand_marks(struct buffer *out, size_t from) {
  size_t marks = 0;
  for (size_t i = from; i < out->len; i++) marks += (unsigned char)out->data[i] == JSON_MARK;
  if (!buffer_reserve(out, marks)) return;
  const char *read = out->data + out->len;
  out->len += marks;
  char *write = out->data + out->len;
  *write = '\0';
  while (write > read) {
    read--;
    if ((unsigned char)*read == JSON_MARK) {
      *--write = 'u';
      *--write = '\\';
    } else {
      *--write = *read;
    }
  }
}

void json_print(struct buffer *out, const cJSON *root, size_t size) {
  size += 8; /* cJSON asks for a little more than it writes */
  if (size > INT_MAX) out->failed = true;
  if (!buffer_reserve(out, size)) return;
  char *text = out->data + out->len;
  if (!cJSON_PrintPreallocated((cJSON *)root, text, (int)size, false)) {
    out->failed = true;
    return;
  }
  size_t len = strlen(text);
  out->len += len;
  if (strchr(text, JSON_MARK)) expand_marks(out, out->len - len);
}

void json_print_scalar(struct buffer *out, const cJSON *item) {
  if (item && cJSON_IsString(item)) {
    struct arena arena;
    arena_init(&arena);
    size_t size = 0;
    const char *text = json_printable(&arena, item->valuestring, strlen(item->valuestring), &size);
    json_print(out, &(cJSON){.type = cJSON_String, .valuestring = (char *)text}, size);
    if (!text) out->failed = true;
    arena_free(&arena);
  } else if (item && cJSON_IsNumber(item) && isfinite(item->valuedouble)) {
    char number[JSON_NUMBER_SIZE];
    json_format_number(number, item->valuedouble);
    buffer_puts(out, number);
  } else {
    buffer_puts(out, "null");
  }
}
