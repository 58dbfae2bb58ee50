/* cJSON, made lossless.
 *
 * cJSON cuts a string at U+0000, refuses a lone surrogate and holds every number in a double. The rare
 * document with one of these is rewritten around the parser and the printer, with a byte that UTF-8 never
 * uses. A lone surrogate is held as its three-byte form (WTF-8). */
#pragma once

#include <cJSON.h>

#include "base/arena.h"
#include "base/buffer.h"

/* In the strings of a `marked` document, JSON_MARK is followed by one of the other three. */
enum {
  JSON_MARK = 0xFF,
  JSON_MARK_NUL = '0',     /* the byte 0 */
  JSON_MARK_SELF = 'F',    /* the byte JSON_MARK */
  JSON_MARK_INTEGER = 'N', /* the string stands for the integer whose digits follow */
};

enum {
  JSON_NUMBER_SIZE = 32 /* room for any number, and a terminator */
};

struct json_doc {
  cJSON *root;
  bool marked;        /* the text was rewritten, so its strings may hold JSON_MARK */
  bool in_arena;      /* the tree is in `arena`, not on the heap */
  bool out_of_memory; /* a parse failed for want of memory, not for its text */
  size_t error_at;    /* the offset at which a failed parse stopped */
  struct arena arena;
};

/* Has cJSON, in the whole process, allocate our documents from their own arenas. */
void json_use_arena(void);

/* Parses exactly one value. With `long_integers`, those that a double cannot hold are marked. A document
 * that parsed must be released. */
bool json_parse(struct json_doc *doc, const char *text, size_t len, bool long_integers);
/* Whether a text that did not parse opens more arrays and objects at once than cJSON allows. */
bool json_too_deep(const char *text, size_t len);
void json_release(struct json_doc *doc);

/* The member with exactly this name, or NULL. */
const cJSON *json_get(const cJSON *object, const char *key);
/* The member if it is a string, else "". */
const char *json_get_string(const cJSON *object, const char *key);

/* Returns the terminated `text` as the printer must be given it: itself, or a copy in `arena` in which
 * bytes that are not UTF-8 are U+FFFD. Adds an upper bound of its printed size to `*size`. */
const char *json_printable(struct arena *arena, const char *text, size_t len, size_t *size);
/* Writes the shortest form of a finite number that reads back the same. */
void json_format_number(char out[JSON_NUMBER_SIZE], double number);
/* Appends a tree that prints in at most `size` bytes and whose strings came from json_printable. */
void json_print(struct buffer *out, const cJSON *root, size_t size);
/* Appends a string or a number of a parsed document, such as a request id. Anything else gives null. */
void json_print_scalar(struct buffer *out, const cJSON *item);
