/* bpf_maps SECONDS: spends that much CPU time in the kernel, updating a BPF map. */
#include "burn.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char value[1 << 16];
	const uint32_t key = 0;
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
				  .key_size = sizeof(key),
				  .value_size = sizeof(value),
				  .max_entries = 1 };
	union bpf_attr update = { .map_fd =
					  syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create)),
				  .key = (uintptr_t)&key,
				  .value = (uintptr_t)value };

	while (cpu_seconds() < seconds_to_run(argc, argv))
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)) != 0)
			return 1;
	return 0;
}
