/* soak COUNT makes and frees that many runtimes, each with a query, in a host that has habits of its own. */
#include <cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "process/platform.h"

static int own_allocations;

static void *own_malloc(size_t size) {
  own_allocations++;
  return malloc(size);
}

static void on_child(int number) {
  (void)number;
}

static int open_descriptors(void) {
  int count = 0;
  for (int fd = 0; fd < 1024; fd++) count += fcntl(fd, F_GETFD) >= 0;
  return count;
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && setlocale(LC_ALL, ""));
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
  cJSON_InitHooks(&(cJSON_Hooks){own_malloc, free});
  pid_t own_child = fork();
  if (!own_child) _exit(42);

  long count = strtol(argv[1], NULL, 10);
  size_t memory = 0;
  int descriptors = 0, code = 0;
  for (long i = 0; i < count; i++) {
    luagent *runtime = luagent_new();
    struct ending ending = {0};
    /* One in four writes to a CLI that has gone, and one in four is freed in mid-query. */
    luagent_query(runtime, "go", i % 4 == 1 ? "{\"cli_path\":\"/bin/true\"}" : "{\"max_budget_usd\":0.5}",
                  NULL, keep_ending, &ending);
    if (i % 4 == 2)
      luagent_step(runtime, 1);
    else
      luagent_run(runtime);
    luagent_free(runtime);
    CHECK(ending.count == 1 && (i % 4 == 2 || ending.status == (i % 4 == 1 ? LUAGENT_FAILED : LUAGENT_OK)));
    if (i != count / 10) continue;
    memory = platform_resident(getpid());
    descriptors = open_descriptors();
  }

  struct sigaction child, pipe;
  sigaction(SIGCHLD, NULL, &child);
  sigaction(SIGPIPE, NULL, &pipe);
  CHECK(child.sa_handler == on_child && pipe.sa_handler == SIG_DFL && open_descriptors() == descriptors);
  CHECK(wait(&code) == own_child && WEXITSTATUS(code) == 42 && waitpid(-1, NULL, WNOHANG) < 0 &&
        errno == ECHILD);
  own_allocations = 0;
  cJSON_Delete(cJSON_Parse("[1]"));
  CHECK(own_allocations >= 2);
  printf("{\"growth_kb\":%ld,\"half\":\"%.1f\"}\n", ((long)platform_resident(getpid()) - (long)memory) / 1024,
         0.5);
}
