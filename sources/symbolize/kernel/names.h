/* What a kernel symbol's name says about it. */
#pragma once

#include "core/base/common.h"

/* In addition to the code between IDLE_TEXT_START and IDLE_TEXT_END. */
bool kernel_name_is_idle_loop(const char *name, size_t length);
/* The linker's marks of where sections start and end. */
bool kernel_name_is_marker(const char *name, size_t length, bool is_code);
/* Some kernels name the bytes before each function too. Nothing runs there. */
bool kernel_name_is_padding(const char *name, size_t length);
/* ftrace and kprobes list their pages under such a module, which counts as the kernel itself. */
bool kernel_module_is_built_in(const char *module);

#define IDLE_TEXT_START "__cpuidle_text_start"
#define IDLE_TEXT_END "__cpuidle_text_end"
