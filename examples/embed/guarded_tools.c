/* A C function as a tool, guarded by a Lua policy that is reloaded while the session runs:
 * guarded_tools POLICY.lua... takes one turn under each policy. */
#include <luagent.h>
#include <stdio.h>

/* The session's policy asks whichever one is in the global `rules` at the time. */
static const char options[] =
    "return { policy = require('luagent').policy { allow = { function(tool, input, ctx)\n"
    "  return rules:check(tool, input, ctx) == 'allow'\n"
    "end } } }";

static void open_valve(void *data, luagent *runtime, luagent_id call, const char *json) {
  (void)data;
  printf("the valve opens: %s\n", json);
  luagent_answer(runtime, call, "\"It is open.\"");
}

int main(int argc, char **argv) {
  luagent *runtime = luagent_new();
  if (!runtime) return 1;
  luagent_register_tool(runtime, "open_valve", "Opens a valve",
                        "{\"properties\":{\"number\":{\"type\":\"integer\"}}}", open_valve, NULL);
  luagent_status status = luagent_wait(runtime, luagent_load_string(runtime, options, "options", NULL, NULL));
  luagent_id session = luagent_session(runtime, "options", NULL, NULL);

  for (int i = 1; i < argc && status == LUAGENT_OK; i++) {
    printf("under %s\n", argv[i]);
    status = luagent_wait(runtime, luagent_load_file(runtime, argv[i], "rules", NULL, NULL));
    if (status == LUAGENT_OK)
      status =
          luagent_wait(runtime, luagent_session_query(runtime, session, "Open valve 3.", NULL, NULL, NULL));
  }
  if (status != LUAGENT_OK) fprintf(stderr, "%s\n", luagent_error(runtime));
  luagent_free(runtime);
  return status != LUAGENT_OK;
}
