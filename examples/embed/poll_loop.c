/* A host with a loop of its own: each line of stdin is a query, and several may run at once. */
#include <luagent.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static void on_done(void *data, luagent_status status, const char *json) {
  (void)data;
  fprintf(status == LUAGENT_OK ? stdout : stderr, "%s\n", json);
}

int main(void) {
  luagent *runtime = luagent_new();
  if (!runtime) return 1;
  struct pollfd watched[] = {{.fd = luagent_fd(runtime), .events = POLLIN},
                             {.fd = STDIN_FILENO, .events = POLLIN}};
  char line[4096];
  int running = 0, turns = 0;
  setvbuf(stdin, NULL, _IONBF, 0);

  for (; watched[1].fd >= 0 || running > 0; turns++) {
    poll(watched, 2, luagent_timeout(runtime));
    if (watched[1].revents && fgets(line, sizeof line, stdin))
      luagent_query(runtime, line, "{\"max_turns\":3}", NULL, on_done, NULL);
    else if (watched[1].revents)
      watched[1].fd = -1;
    running = luagent_step(runtime, 5);
  }
  fprintf(stderr, "%d turns of the loop\n", turns);
  luagent_free(runtime);
  return running != 0;
}
