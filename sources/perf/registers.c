#include "sources/perf/registers.h"

#include "core/unwind/cfi.h"

#include <linux/perf_event.h>
#include <string.h>

/* Bits of perf's mask. A recording may come from the other machine, so asm/perf_regs.h won't do. */
enum {
	X86_IP = 8,
	X86_R8 = 16,
	X86_R15 = 23,
	ARM64_PC = 32,
};

enum {
	NOT_NEEDED = -1
};

enum perf_machine registers_machine(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return MACHINE_X86;
#elif defined(__aarch64__)
	return MACHINE_ARM64;
#else
	return MACHINE_OTHER;
#endif
}

/* All the general registers: assembly code may compute its CFA from any of them. */
uint64_t registers_mask(void)
{
	const uint64_t x86_low = (UINT64_C(2) << X86_IP) - 1, x86_high = UINT64_C(0xff) << X86_R8;

	switch (registers_machine()) {
	case MACHINE_X86:
		return sizeof(void *) == 8 ? x86_low | x86_high : x86_low;
	case MACHINE_ARM64:
		return (UINT64_C(2) << ARM64_PC) - 1;
	default:
		return 0;
	}
}

static enum user_abi abi_of(enum perf_machine machine, uint64_t perf_abi)
{
	if (machine == MACHINE_X86 && perf_abi == PERF_SAMPLE_REGS_ABI_32)
		return ABI_X86_32;
	if (machine == MACHINE_OTHER || perf_abi != PERF_SAMPLE_REGS_ABI_64)
		return ABI_NONE;
	return machine == MACHINE_X86 ? ABI_X86_64 : ABI_ARM64;
}

static int dwarf_number(enum user_abi abi, int bit)
{
	/* perf's order is ax, bx, cx, dx, si, di, bp, sp. */
	static const uint8_t x86_64[] = { 0, 3, 2, 1, 4, 5, 6, 7 };
	static const uint8_t x86_32[] = { 0, 3, 1, 2, 6, 7, 5, 4 };

	if (abi == ABI_ARM64)
		return bit < ARM64_PC ? bit : NOT_NEEDED;
	if (bit < X86_IP)
		return abi == ABI_X86_64 ? x86_64[bit] : x86_32[bit];
	return abi == ABI_X86_64 && bit >= X86_R8 && bit <= X86_R15 ? bit - X86_R8 + 8 : NOT_NEEDED;
}

void registers_decode(struct user_state *state, enum perf_machine machine, uint64_t perf_abi,
		      uint64_t mask, const void *values)
{
	const int ip_bit = machine == MACHINE_X86 ? X86_IP : ARM64_PC;
	const uint8_t *next = values;

	state->abi = abi_of(machine, perf_abi);
	state->ip = state->known = 0;
	for (; mask && state->abi != ABI_NONE; mask &= mask - 1, next += sizeof(uint64_t)) {
		const int bit = __builtin_ctzll(mask), number = dwarf_number(state->abi, bit);
		uint64_t value;

		memcpy(&value, next, sizeof(value));
		if (state->abi == ABI_X86_32)
			value = (uint32_t)value;
		if (bit == ip_bit)
			state->ip = value;
		if (number != NOT_NEEDED) {
			state->registers[number] = value;
			state->known |= UINT64_C(1) << number;
		}
	}
}

uint64_t registers_stack_pointer(const struct user_state *state)
{
	const unsigned reg = abi_registers(state->abi)->stack_pointer;

	return state->known >> reg & 1 ? state->registers[reg] : 0;
}
