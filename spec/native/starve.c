/* starve SCRIPT STRIDE runs a script again and again, with the allocations from the Nth failing: two of them
 * (Lua tries each twice), and then all. N goes up by STRIDE until the script needs fewer. */
#include <cJSON.h>
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "sanitizers.h"

static long made, first_failure, failures;

static int starving(void) {
  if (++made < first_failure || made - first_failure >= failures) return 0;
  errno = ENOMEM;
  return 1;
}

#define WRAP(name, parameters, arguments)                                                                    \
  void *__real_##name parameters, *__wrap_##name parameters;                                                 \
  void *__wrap_##name parameters {                                                                           \
    return starving() ? NULL : __real_##name arguments;                                                      \
  }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *block, size_t size), (block, size))

/* luv loses a few bytes of its own if Lua raises inside it. The spec asks for three frames, with which no
 * block of ours looks like those. */
SANITIZER_HOOK(__lsan_default_suppressions, "leak:libuv.so\nleak:luv.so\n")

static luagent_status run(const char *script) {
  struct ending ending = {0};
  made = 0;
  luagent *runtime = luagent_new();
  if (!runtime) return LUAGENT_NO_MEMORY;
  luagent_id id = luagent_load_file(runtime, script, NULL, keep_ending, &ending);
  luagent_status status = luagent_wait(runtime, id);
  luagent_free(runtime);
  CHECK(ending.count == (id > 0) && waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
  return status;
}

int main(int argc, char **argv) {
  CHECK(argc >= 3);
  cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, free});
  CHECK(run(argv[1]) == LUAGENT_OK);
  long needed = made, stride = strtol(argv[2], NULL, 10), runs = 0, failed = 0;
  for (first_failure = argc > 3 ? strtol(argv[3], NULL, 10) : 1; first_failure < needed;
       first_failure += stride) {
    for (int lasting = 0; lasting < 2; lasting++, runs++) {
      failures = lasting ? 1L << 40 : 2;
      fprintf(stderr, "\rfrom %ld, %s", first_failure, lasting ? "all" : "two");
      alarm(60);
      failed += run(argv[1]) != LUAGENT_OK;
    }
  }
  printf("{\"allocations\":%ld,\"runs\":%ld,\"failed\":%ld}\n", needed, runs, failed);
}
