/* A JVM's compiled methods keep no frame pointer unless it is told to, and have no rules either. */
#pragma once

#include "core/base/notices.h"
#include "core/unwind/cfi.h"

/*
 * For the generated code of such a JVM: posts a notice, and gives rules that end a stack there.
 * NULL for any other generated code.
 */
struct cfi_table *java_open_cfi(int pid, struct notices *notices);
