/* Each promise of luagent.h, against the CLI and the model of the environment. */
#include <lauxlib.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

static struct ending last;
static char logged[1024];
static luagent_id waiting_call;

static luagent_status eval(luagent *runtime, const char *code) {
  return luagent_wait(runtime, luagent_load_string(runtime, code, NULL, keep_ending, &last));
}

static void on_log(void *data, luagent_level level, const char *text) {
  (void)data;
  snprintf(logged, sizeof logged, "%d %s", level, text);
}

static void answer_later(void *data, luagent *runtime, luagent_id call, const char *json) {
  (void)data;
  CHECK(!strcmp(json, "{\"a\":[]}") && luagent_run(runtime) == LUAGENT_INVALID);
  waiting_call = call;
  luagent_wakeup(runtime);
}

static void count_message(void *data, const char *json) {
  ((struct ending *)data)->count += strstr(json, "\"type\":\"assistant\"") ? 100 : 0;
}

static void free_runtime(void *runtime, luagent_status status, const char *json) {
  (void)status, (void)json;
  luagent_free(runtime);
}

static void check_lua(luagent *runtime) {
  CHECK(eval(runtime, "app = { add = function(a, b) return { sum = a + b } end } print('hi', 1)") ==
            LUAGENT_OK &&
        !strcmp(logged, "4 hi\t1"));
  CHECK(luagent_wait(runtime, luagent_call(runtime, "app.add", "[9007199254740992,1]", keep_ending, &last)) ==
        LUAGENT_OK);
  CHECK(!strcmp(last.json, "{\"sum\":9007199254740993}"));
  CHECK(luagent_wait(runtime, luagent_call(runtime, "app.none", NULL, keep_ending, &last)) ==
            LUAGENT_FAILED &&
        strstr(last.json, "no function app.none"));
  CHECK(eval(runtime, "return (") == LUAGENT_FAILED &&
        eval(runtime, "error(setmetatable({}, { __tostring = error }))") == LUAGENT_FAILED);
  CHECK(eval(runtime, "local function f() return 1 + f() end f()") == LUAGENT_FAILED &&
        strstr(last.json, "stack overflow"));
  CHECK(eval(runtime, "os.exit(3)") == LUAGENT_FAILED && strstr(last.json, "\"exit_code\":3"));
  CHECK(eval(runtime, "require('luv').new_timer():start(0, 0, function() error('in luv', 0) end) "
                      "require('luagent').sleep(0.02)") == LUAGENT_OK);
  CHECK(!strcmp(logged, "3 in luv"));
  CHECK(luagent_load_file(runtime, NULL, NULL, NULL, NULL) == LUAGENT_INVALID &&
        luagent_set_option(runtime, "no memory", "x") == LUAGENT_INVALID);
  CHECK(lua_getglobal(luagent_lua(runtime), "app") == LUA_TTABLE);
  lua_pop(luagent_lua(runtime), 1);
}

static void check_functions(luagent *runtime) {
  const char *code = "local agent = require 'luagent' return agent.host.slow { a = agent.json.array() }";
  CHECK(luagent_register(runtime, "slow", answer_later, NULL) == LUAGENT_OK);
  for (int way = 0; way < 3; way++) {
    luagent_id id = luagent_load_string(runtime, code, NULL, keep_ending, &last);
    CHECK(luagent_run(runtime) == 1);
    CHECK((way == 0   ? luagent_answer(runtime, waiting_call, "7")
           : way == 1 ? luagent_fail(runtime, waiting_call, "no")
                      : luagent_cancel(runtime, id)) == LUAGENT_OK);
    CHECK(luagent_run(runtime) == 0 && last.status == -way && (way || !strcmp(last.json, "7")));
    CHECK(luagent_answer(runtime, waiting_call, "1") == LUAGENT_CANCELLED &&
          strstr(luagent_error(runtime), "nobody"));
  }
}

static void check_session(luagent *runtime) {
  struct ending closed = {0}, turn = {0};
  luagent_id session = luagent_session(runtime, "{\"model\":\"sonnet\"}", keep_ending, &closed);
  luagent_session_call(runtime, session, "set_permission_mode", "[\"plan\"]", keep_ending, &last);
  luagent_session_query(runtime, session, "go", count_message, keep_ending, &turn);
  CHECK(luagent_run(runtime) == 0 && last.status == LUAGENT_OK && turn.count == 101 &&
        strstr(turn.json, "\"text\":\"Hello.\""));
  luagent_cancel(runtime, session);
  CHECK(luagent_wait(runtime, session) == LUAGENT_CANCELLED && closed.count == 1);
  CHECK(luagent_wait(runtime, luagent_query(runtime, "go", "{\"modle\":1}", NULL, keep_ending, &last)) ==
            LUAGENT_FAILED &&
        strstr(last.json, "did you mean model"));
}

static void check_idle(luagent *runtime) {
  for (int i = 0; i < 5; i++) luagent_step(runtime, 5);
  struct pollfd fd = {.fd = luagent_fd(runtime), .events = POLLIN};
  CHECK(luagent_timeout(runtime) == -1 && poll(&fd, 1, 50) == 0);
  luagent_wakeup(runtime);
  CHECK(poll(&fd, 1, 0) == 1);
  luagent_id busy =
      luagent_load_string(runtime, "while true do require('luagent').sleep(0) end", NULL, NULL, NULL);
  CHECK(luagent_step(runtime, 10) == 1 && luagent_timeout(runtime) == 0);
  luagent_cancel(runtime, busy);
}

static void check_interrupt(luagent *runtime) {
  luagent_load_string(runtime, "require('luagent').sleep(100)", NULL, keep_ending, &last);
  luagent_interrupt(runtime);
  CHECK(luagent_wait(runtime, luagent_load_string(runtime, "return 1", NULL, NULL, NULL)) == LUAGENT_OK);
  CHECK(luagent_run(runtime) == 0 && last.status == LUAGENT_CANCELLED);
  luagent_interrupt(runtime);
  luagent_id between = luagent_load_string(runtime, "require('luagent').sleep(100)", NULL, NULL, NULL);
  luagent_interrupt(runtime);
  CHECK(luagent_wait(runtime, between) == LUAGENT_CANCELLED);
}

static void check_command(luagent *runtime) {
  char *argv[] = {"luagent", "--record", "/no/such/tape", "-e", ""};
  luagent_id command = luagent_command(runtime, 5, argv, NULL, NULL);
  CHECK(luagent_command(runtime, 5, argv, NULL, NULL) == LUAGENT_INVALID);
  CHECK(luagent_wait(runtime, command) == LUAGENT_OK);
  CHECK(eval(runtime, "print(require('luagent').run('go').text)") == LUAGENT_OK &&
        !strcmp(logged, "4 Hello."));
  CHECK(luagent_command(runtime, 0, NULL, NULL, NULL) == LUAGENT_INVALID);
}

static void check_tools_beside_a_file(luagent *runtime) {
  const char *options = "{\"mcp_servers\":\"{}\"}";
  CHECK(luagent_register_tool(runtime, "t", "", NULL, answer_later, NULL) == LUAGENT_OK);
  luagent_id session = luagent_session(runtime, options, NULL, NULL);
  CHECK(luagent_wait(runtime, luagent_session_call(runtime, session, "mcp_status", NULL, keep_ending,
                                                   &last)) == LUAGENT_OK);
  CHECK(strstr(last.json, "\"host\""));
  luagent_cancel(runtime, session);
  luagent_wait(runtime, session);
}

static void check_status_with_sigchld_ignored(luagent *runtime) {
  signal(SIGCHLD, SIG_IGN);
  for (int i = 0; i < 50; i++)
    CHECK(eval(runtime, "assert(require('luagent').exec { 'false' }.code == 1)") == LUAGENT_OK);
  signal(SIGCHLD, SIG_DFL);
}

int main(void) {
  close(STDIN_FILENO);
  luagent *runtime = luagent_new();
  luagent_on_log(runtime, on_log, NULL);
  luagent_interrupt(runtime);
  check_lua(runtime);
  check_functions(runtime);
  check_session(runtime);
  check_interrupt(runtime);
  check_command(runtime);
  check_tools_beside_a_file(runtime);
  check_status_with_sigchld_ignored(runtime);
  check_idle(runtime);

  struct ending unfinished = {0}, shielded = {0};
  luagent_load_string(runtime, "local a = require 'luagent' a.shield(a.host.slow, { a = a.json.array() })",
                      NULL, keep_ending, &shielded);
  CHECK(luagent_run(runtime) == 1);
  luagent_query(runtime, "go", NULL, NULL, keep_ending, &unfinished);
  luagent_load_string(runtime, "require('luagent').sleep(0.05)", NULL, free_runtime, runtime);
  CHECK(luagent_run(runtime) == LUAGENT_CANCELLED && strstr(shielded.json, "being freed"));
  CHECK(unfinished.count == 1 && unfinished.status == LUAGENT_CANCELLED);
  puts("kept");
}
