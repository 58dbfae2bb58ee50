/* Two runtimes on two threads. When the first has its answer, it cancels the second, which would wait for
 * ever. */
#include <luagent.h>
#include <pthread.h>
#include <stdio.h>

static luagent *second;
static pthread_barrier_t both;

static void on_done(void *name, luagent_status status, const char *json) {
  printf("%s: %s\n", (const char *)name, status == LUAGENT_CANCELLED ? "cancelled" : json);
}

static void ask(luagent *runtime, const char *name) {
  luagent_load_string(runtime, "return require('luagent').run('Say hello.').text", NULL, on_done,
                      (void *)name);
  luagent_run(runtime);
}

static void *run_second(void *unused) {
  second = luagent_new();
  pthread_barrier_wait(&both);
  ask(second, "second");
  luagent_load_string(second, "require('luagent').sleep(1e6)", NULL, on_done, "second");
  pthread_barrier_wait(&both);
  luagent_run(second);
  pthread_barrier_wait(&both); /* nobody may interrupt a runtime that is being freed */
  luagent_free(second);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(&thread, NULL, run_second, NULL);
  luagent *first = luagent_new();
  pthread_barrier_wait(&both);
  ask(first, "first");
  pthread_barrier_wait(&both);
  luagent_interrupt(second);
  pthread_barrier_wait(&both);
  luagent_free(first);
  return pthread_join(thread, NULL);
}
