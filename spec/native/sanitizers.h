/* Gives a sanitizer's runtime a setting from inside the program. */
#pragma once

#define SANITIZER_HOOK(name, text)                                                                           \
  __attribute__((visibility("default"))) const char *name(void);                                             \
  const char *name(void) {                                                                                   \
    return text;                                                                                             \
  }
