/* How far the kernel lets this process use perf events. */
#pragma once

#include "core/base/error.h"

enum rights {
	RIGHTS_NONE,
	RIGHTS_OWN_USER_CODE,
	RIGHTS_OWN_TASKS,
	RIGHTS_ALL
};

/* Short of RIGHTS_ALL, says what is missing, why, and the command that unlocks it. */
enum rights rights_probe(int online_cpu, struct error *shortfall);
/* Fails if RLIMIT_NOFILE is too low for rights_probe. */
bool rights_check_descriptors(struct error *error);
/* Lifts the limit on descriptors as far as it goes. */
void rights_raise_descriptor_limit(void);
