/* How to make each runtime name the code that it generates. */
#pragma once

#include <stdbool.h>

bool runtime_is_java(int pid);
/* Advice, to be freed, for a process with no map. Its program or a library tells the runtime. */
char *runtime_advice(int pid, int inner_pid);
