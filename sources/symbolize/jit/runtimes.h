/* What ptop knows about the runtimes that generate code. */
#pragma once

#include "core/base/notices.h"
#include "core/unwind/cfi.h"

/* How to get a map from a process that has none, to be freed. Its files identify the runtime. */
char *runtime_advice(int pid, int inner_pid);
/* CFI for a process whose generated code is all trampolines, as with Python's -X perf. */
struct cfi_table *trampolines_open_cfi(void);
/*
 * A JVM's compiled methods have no CFI, and no frame pointer unless it is told to keep one. For
 * such a JVM, posts a notice and gives CFI that ends a stack there. NULL for any other process.
 */
struct cfi_table *java_open_cfi(int pid, struct notices *notices);
