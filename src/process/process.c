#include "process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
  IN,
  OUT,
  ERR,
  EXIT,
  WATCHES
};

struct watch {
  uv_poll_t poll;
  struct process *process;
  int fd; /* -1 when closed */
};

struct process {
  struct loop *loop;
  struct process_events events;
  struct child child;
  struct watch watches[WATCHES];
  uv_timer_t timer;
  uint64_t terminate_at; /* 0 until it is being stopped */
  bool terminated, exited;
  struct buffer unsent;
  size_t sent;
  int references; /* the owner, and each handle */
};

static void release(struct process *p) {
  if (--p->references) return;
  buffer_free(&p->unsent);
  free(p);
}

static void on_closed(uv_handle_t *handle) {
  struct process *p = handle->type == UV_TIMER ? CONTAINER_OF(handle, struct process, timer)
                                               : CONTAINER_OF(handle, struct watch, poll)->process;
  p->loop->closing--;
  release(p);
}

static void close_handle(struct process *p, void *handle) {
  if (uv_is_closing(handle)) return;
  p->loop->closing++;
  uv_close(handle, on_closed);
}

static void watch_close(struct watch *w) {
  if (w->fd < 0) return;
  if (w->process) close_handle(w->process, &w->poll);
  close(w->fd);
  w->fd = -1;
}

static void close_all(struct process *p) {
  for (int i = 0; i < WATCHES; i++) watch_close(&p->watches[i]);
  close_handle(p, &p->timer);
}

static size_t read_once(struct process *p, int which) {
  struct watch *w = &p->watches[which];
  ssize_t got = w->fd < 0 ? 0 : read(w->fd, p->loop->input, sizeof p->loop->input);
  if (got > 0)
    p->events.output(p->events.context, which, p->loop->input, (size_t)got);
  else if (got == 0 || (errno != EAGAIN && errno != EINTR))
    watch_close(w);
  return got > 0 ? (size_t)got : 0;
}

/* Reads only what is there now: a grandchild may hold the pipe open and write for ever. */
void process_read(struct process *p) {
  for (int which = OUT; which <= ERR; which++) {
    int waiting = 0;
    if (p->watches[which].fd < 0 || ioctl(p->watches[which].fd, FIONREAD, &waiting)) continue;
    for (size_t got = 1; waiting > 0 && got; waiting -= (int)got) got = read_once(p, which);
  }
}

static void on_event(uv_poll_t *poll, int status, int events);

/* Returns how many of the bytes need not be kept. */
static size_t send_some(struct process *p, const char *data, size_t len) {
  ssize_t put = send(p->watches[IN].fd, data, len, MSG_NOSIGNAL);
  if (put >= 0) return (size_t)put;
  if (errno == EAGAIN || errno == EINTR) return 0;
  watch_close(&p->watches[IN]);
  return len;
}

static void flush(struct process *p) {
  struct watch *in = &p->watches[IN];
  p->sent += send_some(p, p->unsent.data + p->sent, p->unsent.len - p->sent);
  if (p->sent < p->unsent.len) return;
  buffer_reset(&p->unsent);
  p->sent = 0;
  if (p->terminate_at)
    watch_close(in);
  else if (in->fd >= 0)
    uv_poll_stop(&in->poll);
}

bool process_write(struct process *p, const char *data, size_t len) {
  struct watch *in = &p->watches[IN];
  if (in->fd < 0) return true;
  size_t put = p->unsent.len ? 0 : send_some(p, data, len);
  if (put == len) return true;
  buffer_append(&p->unsent, data + put, len - put);
  if (p->unsent.failed) return false;
  uv_poll_start(&in->poll, UV_WRITABLE, on_event);
  return true;
}

static void on_event(uv_poll_t *poll, int status, int events) {
  (void)events;
  struct watch *w = CONTAINER_OF(poll, struct watch, poll);
  struct process *p = w->process;
  int which = (int)(w - p->watches), code = 0, signal = 0;
  if (which == IN) {
    flush(p);
  } else if (which != EXIT) {
    while (read_once(p, which) && status < 0) continue; /* after an error, libuv stops watching */
  } else if (platform_reap(&p->child, false, &code, &signal)) {
    p->exited = true;
    process_read(p);
    close_all(p);
    p->events.exit(p->events.context, code, signal);
  }
}

static void on_timer(uv_timer_t *timer) {
  struct process *p = CONTAINER_OF(timer, struct process, timer);
  if (p->terminated) {
    platform_abandon(&p->child);
    return;
  }
  p->terminated = true;
  platform_terminate(&p->child);
  loop_set_timer(timer, on_timer, loop_now() + PLATFORM_TERMINATE_MS);
}

void process_stop(struct process *p, uint64_t grace_ms) {
  uint64_t when = loop_now() + grace_ms;
  if (p->exited || p->terminated || (p->terminate_at && p->terminate_at <= when)) return;
  p->terminate_at = when;
  if (grace_ms)
    loop_set_timer(&p->timer, on_timer, when);
  else
    on_timer(&p->timer);
  if (!p->unsent.len) watch_close(&p->watches[IN]);
}

/* Each pair is {our end, the child's end}. A command gets files and pipes, which /dev/stdin and the like
 * can open again; a duplex child gets sockets, which can be written without SIGPIPE. */
static int open_stdio(const struct process_request *r, int pairs[3][2]) {
  for (int i = IN; i <= (r->merge_stderr ? OUT : ERR); i++) {
    if (r->duplex && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pairs[i])) return -errno;
    if (!r->duplex && i != IN && pipe2(pairs[i], O_CLOEXEC)) return -errno;
  }
  if (r->duplex) return 0;
  int fd = pairs[IN][1] = platform_scratch_file(true);
  if (fd < 0) return fd;
  return pwrite(fd, r->input, r->input_len, 0) == (ssize_t)r->input_len ? 0 : -ENOMEM;
}

static int watch_all(struct process *p) {
  for (int i = 0; i < WATCHES; i++) {
    struct watch *w = &p->watches[i];
    if (w->fd < 0) continue;
    int error = uv_poll_init(p->loop->uv, &w->poll, w->fd);
    if (error) return error;
    w->process = p;
    w->poll.data = p->loop->handle_data;
    p->references++;
    if (i != IN) uv_poll_start(&w->poll, UV_READABLE, on_event);
  }
  return 0;
}

int process_start(struct loop *loop, const struct process_request *request, struct process_events events,
                  struct process **out) {
  struct process *p = calloc(1, sizeof *p);
  if (!p) return -ENOMEM;
  *p = (struct process){.loop = loop, .events = events, .references = 2};
  uv_timer_init(loop->uv, &p->timer);
  p->timer.data = loop->handle_data;

  int pairs[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
  int error = open_stdio(request, pairs);
  int stdio[3] = {pairs[IN][1], pairs[OUT][1], pairs[request->merge_stderr ? OUT : ERR][1]};
  if (!error) error = platform_spawn(&request->spawn, stdio, &p->child);
  for (int i = IN; i <= ERR; i++) {
    p->watches[i].fd = pairs[i][0];
    if (pairs[i][1] >= 0) close(pairs[i][1]);
  }
  p->exited = error != 0;
  p->watches[EXIT].fd = error ? -1 : p->child.exit_fd;
  if (!error) error = watch_all(p);
  if (error)
    process_free(p);
  else
    *out = p;
  return error;
}

int process_pid(const struct process *p) {
  return p->child.pid;
}

void process_free(struct process *p) {
  if (!p->exited) {
    int code = 0, signal = 0;
    platform_terminate(&p->child);
    for (int i = IN; i <= ERR; i++) watch_close(&p->watches[i]);
    if (poll(&(struct pollfd){.fd = p->child.exit_fd, .events = POLLIN}, 1, PLATFORM_TERMINATE_MS) <= 0)
      platform_abandon(&p->child);
    platform_reap(&p->child, true, &code, &signal);
  }
  close_all(p);
  release(p);
}
