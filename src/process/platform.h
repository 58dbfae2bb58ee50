/* What the operating system must provide. Failures are negative errno values. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct spawn_request {
  const char *file; /* a path; it is not searched for */
  char *const *argv, *const *env;
  const char *cwd; /* NULL to inherit */
  bool change_user;
  uid_t uid;
  gid_t gid;
};

struct child {
  pid_t pid;
  int exit_fd; /* readable once it has exited */
};

/* Starts a child in a session of its own, with no descriptors but `stdio`. It gets SIGTERM when the calling
 * thread ends, however that happens. */
int platform_spawn(const struct spawn_request *request, const int stdio[3], struct child *child);
/* Collects a child, waiting for it if `block`. `*code` is -1 if someone else collected it, or it was killed.
 */
bool platform_reap(const struct child *child, bool block, int *code, int *signal);
/* Sends SIGTERM to the child's process group. */
void platform_terminate(const struct child *child);
/* Kills the child and its descendants, also those in other sessions. */
void platform_kill(const struct child *child);
/* A file with no name, open to read and write: on disk, or in memory. */
int platform_scratch_file(bool in_memory);

/* The bytes of memory that a process holds; 0 if that is not known. */
size_t platform_resident(pid_t pid);

/* A standard stream that is closed stays unusable, but its number goes to nothing else: libuv would abort. */
void platform_reserve_stdio(void);
