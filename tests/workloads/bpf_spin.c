/* bpf_spin ROUNDS NAME...: loads a BPF program of each name in turn, runs it, and unloads it. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	LENGTH = 1000
};

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH];
	union bpf_attr arguments = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				     .insn_cnt = LENGTH,
				     .insns = (uintptr_t)code,
				     .license = (uintptr_t) "MIT" };

	code[0] = (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3 };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	strncpy(arguments.prog_name, name, sizeof(arguments.prog_name) - 1);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &arguments, sizeof(arguments));
}

int main(int argc, char **argv)
{
	static char packet[64];

	for (int i = 2; i < argc; i++) {
		union bpf_attr arguments = {
			.test = { load(argv[i]), .data_size_in = sizeof(packet),
				  .data_in = (uintptr_t)packet, .repeat = 1000 }
		};

		for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
			if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &arguments, sizeof(arguments)) != 0)
				return 1;
		close((int)arguments.test.prog_fd);
	}
	return 0;
}
