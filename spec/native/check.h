/* What the C programs of the specs share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/luagent.h"

#define CHECK(condition)                                                                                     \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* How an operation ended. */
struct ending {
  int count;
  luagent_status status;
  char json[8192];
};

static inline void keep_ending(void *data, luagent_status status, const char *json) {
  struct ending *ending = data;
  ending->count++;
  ending->status = status;
  snprintf(ending->json, sizeof ending->json, "%s", json);
}
