/* What the operating system must provide. Failures are negative errno values. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
  PLATFORM_TERMINATE_MS = 6000
};

struct spawn_request {
  const char *file; /* a path; it is not searched for */
  char *const *argv, *const *env;
  const char *cwd; /* NULL to inherit */
  bool change_user;
  uid_t uid;
  gid_t gid;
};

struct child {
  pid_t pid, keeper;
  int exit_fd; /* readable once it has exited */
};

/* Starts a child in a session of its own, with no descriptors but `stdio`. It is terminated when the calling
 * thread ends, however that happens. If it is terminated or dies of a signal, its descendants end with it. */
int platform_spawn(const struct spawn_request *request, const int stdio[3], struct child *child);
/* Collects a child, waiting for it if `block`. `*code` is -1 if it was killed. */
bool platform_reap(const struct child *child, bool block, int *code, int *signal);
/* Sends SIGTERM to the child's process group, and SIGKILL some seconds later. */
void platform_terminate(const struct child *child);
/* Stops waiting for a child that has outlasted that by PLATFORM_TERMINATE_MS. It then counts as killed. */
void platform_abandon(const struct child *child);
/* A file with no name, open to read and write: on disk, or in memory. */
int platform_scratch_file(bool in_memory);

/* The bytes of memory that a process holds; 0 if that is not known. */
size_t platform_resident(pid_t pid);

/* A standard stream that is closed stays unusable, but its number goes to nothing else: libuv would abort. */
void platform_reserve_stdio(void);
