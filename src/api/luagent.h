/* luagent: a runtime for Claude agents that are written in Lua.
 *
 * Threads
 *   A runtime belongs to the thread that made it, for life: its child processes die when that thread ends.
 *   Only luagent_wakeup and luagent_interrupt may be called from elsewhere, and from signal handlers.
 *   Runtimes share nothing, so a process may have several, on one thread or on many. The thread needs a stack
 *   of 1 MiB.
 *
 * The host's process
 *   The library does not exit, print, install a signal handler, change the locale or let a longjmp out. It
 *   collects only its own children. A script's `print` goes to the log callback and its `os.exit` ends only
 *   that script. Scripts are trusted code: they can do whatever Lua can. If descriptor 0, 1 or 2 is closed,
 *   luagent_new opens /dev/null there, for reading. If you ignore SIGCHLD or collect every child, queries
 *   still work, but `agent.exec` cannot learn an exit status, and raises.
 *
 * Operations
 *   Loading Lua, calling a function and running a query are operations. Starting one returns its id at once;
 *   the work happens in luagent_run, luagent_wait or luagent_step. Its `done` callback is called exactly
 *   once, by luagent_free at the latest. A negative id is an error code: then `done` is never called.
 *
 * Callbacks
 *   They run on the runtime's thread, inside a call to this library. They may call anything here but
 *   luagent_run, luagent_wait and luagent_step; luagent_free is put off until the outer call returns. They
 *   must not throw or longjmp.
 *
 * Data
 *   Values cross as JSON text in UTF-8. Strings that you pass are copied. Strings that you are given last
 *   until the callback returns. A failure is described by an object such as
 *   {"kind":"timeout","message":"..."}, with the kinds and fields that scripts see. */
#ifndef LUAGENT_H
#define LUAGENT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define LUAGENT_API __attribute__((visibility("default")))
#else
#define LUAGENT_API
#endif

typedef struct luagent luagent;
typedef int64_t luagent_id;
struct lua_State;

typedef enum luagent_status {
  LUAGENT_OK = 0,
  LUAGENT_FAILED = -1,    /* the operation raised an error */
  LUAGENT_CANCELLED = -2, /* by luagent_cancel, luagent_interrupt or luagent_free */
  LUAGENT_INVALID = -3,   /* a bad argument or id, or a call that is not allowed from a callback */
  LUAGENT_NO_MEMORY = -4
} luagent_status;

typedef enum luagent_level {
  LUAGENT_LOG_DEBUG,
  LUAGENT_LOG_INFO,
  LUAGENT_LOG_WARN,
  LUAGENT_LOG_ERROR,
  LUAGENT_LOG_PRINT /* a line from a script's `print` */
} luagent_level;

/* `json` is the operation's value if `status` is LUAGENT_OK, and otherwise describes the failure. */
typedef void (*luagent_done_fn)(void *data, luagent_status status, const char *json);
typedef void (*luagent_message_fn)(void *data, const char *json);
typedef void (*luagent_log_fn)(void *data, luagent_level level, const char *text);
/* Answer with luagent_answer or luagent_fail, before returning or later. */
typedef void (*luagent_function)(void *data, luagent *runtime, luagent_id call, const char *json);

/* ---- The runtime ---- */

/* Such as "0.1.0". */
LUAGENT_API const char *luagent_version(void);

/* Makes JSON parsing faster by replacing cJSON's allocator hooks, which are process-wide. Other users of
 * cJSON keep getting malloc and free. Call it once, before any thread starts, and not if you set hooks. */
LUAGENT_API void luagent_use_arena(void);

/* Returns NULL when out of memory or descriptors. */
LUAGENT_API luagent *luagent_new(void);

/* Cancels every operation, stops every child and waits for them: for some seconds at most. NULL is allowed.
 */
LUAGENT_API void luagent_free(luagent *runtime);

/* Why the latest call on this runtime returned an error. Lasts until the next call. */
LUAGENT_API const char *luagent_error(const luagent *runtime);

/* "log_level": "debug", "info", "warn" (unless $LUAGENT_LOG says otherwise), "error" or "off".
 * "print": "log", the default, or "stdout".
 * "mock": the path of a scripted model, which every query then talks to in place of Claude. */
LUAGENT_API luagent_status luagent_set_option(luagent *runtime, const char *name, const char *value);

/* Without a callback, logs are dropped. */
LUAGENT_API void luagent_on_log(luagent *runtime, luagent_log_fn callback, void *data);

/* The interpreter, a Lua 5.4 state. What you do to it yourself is not protected. */
LUAGENT_API struct lua_State *luagent_lua(luagent *runtime);

/* ---- Running Lua. `done` may be NULL: a failure is then logged. ---- */

/* The value is what the chunk returns, or null if that is not JSON. With a `name`, which may be NULL, the Lua
 * value is also stored in that global. Modules beside a file can be required. A chunk or a call is a task: a
 * session that it opens closes when it ends, unless that is made with { detached = true }. */
LUAGENT_API luagent_id luagent_load_file(luagent *runtime, const char *path, const char *name,
                                         luagent_done_fn done, void *data);
LUAGENT_API luagent_id luagent_load_string(luagent *runtime, const char *code, const char *name,
                                           luagent_done_fn done, void *data);

/* Calls a global function, or one inside global tables: "f", "app.f", "policy:check". `arguments` is a JSON
 * array, or NULL. The value is the function's first result. */
LUAGENT_API luagent_id luagent_call(luagent *runtime, const char *function, const char *arguments,
                                    luagent_done_fn done, void *data);

/* Does what the `luagent` program does with these arguments, with the standard streams. One runs at a time.
 * The value is the exit code. Until it ends, its --mock, --record or --replay, and `print` going to stdout,
 * hold for all operations. */
LUAGENT_API luagent_id luagent_command(luagent *runtime, int argc, char *const *argv, luagent_done_fn done,
                                       void *data);

/* ---- C functions, for Lua and for the model ---- */

/* Lua calls it as `require("luagent").host[name](value)`, and waits for the answer. */
LUAGENT_API luagent_status luagent_register(luagent *runtime, const char *name, luagent_function function,
                                            void *data);

/* Registers a function and adds it, as mcp__host__NAME, to the tools of every query and session that this
 * header starts from then on. Scripts find that server in `agent.host_tools`. Arguments are checked against
 * `schema`. */
LUAGENT_API luagent_status luagent_register_tool(luagent *runtime, const char *name, const char *description,
                                                 const char *schema, luagent_function function, void *data);

/* Both return LUAGENT_CANCELLED if the caller has stopped waiting. `json` may be NULL. */
LUAGENT_API luagent_status luagent_answer(luagent *runtime, luagent_id call, const char *json);
LUAGENT_API luagent_status luagent_fail(luagent *runtime, luagent_id call, const char *message);

/* ---- Conversations ----
 * `options` is NULL, a JSON object with the options that scripts use, or the name of a global that holds such
 * a table, which is the way to give hooks and a policy. `on_message` may be NULL. A query's value is its
 * result message. Messages carry their derived `text`. */

LUAGENT_API luagent_id luagent_query(luagent *runtime, const char *prompt, const char *options,
                                     luagent_message_fn on_message, luagent_done_fn done, void *data);

/* Opens a session, whose id is at once good for the two functions below. It is an operation that lasts until
 * it is cancelled, which closes it, but that luagent_run does not wait for. */
LUAGENT_API luagent_id luagent_session(luagent *runtime, const char *options, luagent_done_fn done,
                                       void *data);
LUAGENT_API luagent_id luagent_session_query(luagent *runtime, luagent_id session, const char *prompt,
                                             luagent_message_fn on_message, luagent_done_fn done, void *data);
/* Calls a method of the session, such as "set_model" or "interrupt". `arguments` is as for luagent_call. */
LUAGENT_API luagent_id luagent_session_call(luagent *runtime, luagent_id session, const char *method,
                                            const char *arguments, luagent_done_fn done, void *data);

/* The operation stops in an orderly way; its `done` comes when it has. */
LUAGENT_API luagent_status luagent_cancel(luagent *runtime, luagent_id operation);

/* ---- Blocking ---- */

/* Runs until no operation is left but sessions, or until luagent_wakeup. Returns how many are left, or an
 * error; LUAGENT_CANCELLED if a callback has freed the runtime, as luagent_step does. */
LUAGENT_API int luagent_run(luagent *runtime);

/* Runs until an operation is done, and returns its status. It must not have ended before this call. */
LUAGENT_API luagent_status luagent_wait(luagent *runtime, luagent_id operation);

/* ---- Your own loop ----
 *   for (;;) {
 *     poll(&(struct pollfd){luagent_fd(runtime), POLLIN}, 1, luagent_timeout(runtime));
 *     luagent_step(runtime, 5);
 *   } */

/* Readable when there is work. It stays the same for the runtime's life. */
LUAGENT_API int luagent_fd(const luagent *runtime);

/* Milliseconds until a step is due even if the descriptor stays quiet; -1 for never. Ask before each wait. */
LUAGENT_API int luagent_timeout(luagent *runtime);

/* Does the work that is ready, without waiting for more, and starts none after `budget_ms`. Lua code is not
 * cut short. Returns how many operations are left, sessions aside, or an error. */
LUAGENT_API int luagent_step(luagent *runtime, int budget_ms);

/* ---- From any thread or signal handler, until luagent_free begins ---- */

/* Makes luagent_run return, the next one if none is running, and the descriptor readable. */
LUAGENT_API void luagent_wakeup(luagent *runtime);

/* Cancels every operation that has been started, each at its next wait. The runtime stays usable. */
LUAGENT_API void luagent_interrupt(luagent *runtime);

#ifdef __cplusplus
}
#endif
#endif
