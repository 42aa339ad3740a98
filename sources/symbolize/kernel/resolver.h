/* Names the running kernel's functions one at a time, through BPF. See struct resolver. */
#pragma once

#include "sources/bpf/kernel_names.h"
#include "sources/symbolize/kernel/kernel.h"

/* On the loader. The first call tries to load the program. The rest need it to have succeeded. */
bool kernel_can_resolve(struct kernel *kernel);
/* module is "[ext4]", or NULL for the kernel itself. */
char *kernel_resolve(struct kernel *kernel, const char *module, uint64_t address,
		     struct symbol *symbol);
/*
 * Names BPF code that was there before ptop and that no list of programs has, as a trampoline is,
 * and has its later samples counted under [bpf].
 */
char *kernel_resolve_unlisted(struct kernel *kernel, uint64_t address, struct symbol *symbol);
