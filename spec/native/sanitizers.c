/* Part of every sanitized program. The runtimes of GCC 12 and LLVM 14 misread a loaded module's thread-local
 * block if it happens to lie 16 bytes into a page, and then crash at exit: google/sanitizers issue 1322. */
#include "sanitizers.h"

SANITIZER_HOOK(__asan_default_options, "intercept_tls_get_addr=0")
SANITIZER_HOOK(__tsan_default_options, "intercept_tls_get_addr=0")
