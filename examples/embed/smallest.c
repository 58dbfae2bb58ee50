/* The smallest host: smallest PROMPT prints each message of one query as JSON. */
#include <luagent.h>
#include <stdio.h>

static void on_message(void *data, const char *json) {
  (void)data;
  puts(json);
}

int main(int argc, char **argv) {
  luagent *runtime = luagent_new();
  if (!runtime || argc != 2) return 2;
  luagent_status status =
      luagent_wait(runtime, luagent_query(runtime, argv[1], NULL, on_message, NULL, NULL));
  if (status != LUAGENT_OK) fprintf(stderr, "%s\n", luagent_error(runtime));
  luagent_free(runtime);
  return status != LUAGENT_OK;
}
