#include "sources/symbolize/cfi/signal_stubs.h"

enum {
	STUB_LIMIT = 8,
	NOT_NEEDED = RETURN_ADDRESS + 1,

	/* The offset of the registers in each rt_sigframe, less its return address on x86. */
	X86_64_CONTEXT = 40,
	X86_32_CONTEXT = 176,
	ARM64_CONTEXT = 312,
	X86_32_OLD_CONTEXT = 20, /* in a sigframe */
	ARM64_PC = 32,
};

#define CODE(bytes) bytes, sizeof(bytes) - 1

/* Each loads the number of sigreturn or rt_sigreturn, and makes the system call. */
static const struct {
	enum user_abi abi;
	int context;
	const char *code;
	size_t size;
} patterns[] = {
	{ ABI_X86_64, X86_64_CONTEXT, CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05") },
	{ ABI_X86_64, X86_64_CONTEXT, CODE("\xb8\x0f\0\0\0\x0f\x05") },
	{ ABI_X86_32, X86_32_CONTEXT, CODE("\xb8\xad\0\0\0\xcd\x80") },
	{ ABI_X86_32, X86_32_OLD_CONTEXT, CODE("\x58\xb8\x77\0\0\0\xcd\x80") },
	{ ABI_ARM64, ARM64_CONTEXT, CODE("\x68\x11\x80\xd2\x01\0\0\xd4") },
};

void signal_stubs_find(struct signal_stubs *stubs, enum user_abi abi, uint64_t address,
		       struct cursor code)
{
	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		const size_t size = patterns[i].size;

		for (size_t at = 0; patterns[i].abi == abi && stubs->list.count < STUB_LIMIT;
		     at += size) {
			const uint8_t *found =
				memmem(code.at + at, code.left - at, patterns[i].code, size);

			if (!found)
				break;
			at = found - code.at;
			array_push(&stubs->list,
				   (struct signal_stub){ address + at, size, patterns[i].context });
		}
	}
}

static void build_row(enum user_abi abi, int context, struct cfi_row_builder *row)
{
	/* The DWARF numbers of the registers, in the order of struct sigcontext. */
	static const uint8_t x86_64[] = {
		8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, RETURN_ADDRESS
	};
	static const uint8_t x86_32[] = {
		7, 6, 5, 4, 3, 2, 1, 0, NOT_NEEDED, NOT_NEEDED, RETURN_ADDRESS
	};
	const struct abi_registers *registers = abi_registers(abi);
	const int count = abi == ABI_ARM64    ? ARM64_PC + 1
			  : abi == ABI_X86_64 ? (int)sizeof(x86_64)
					      : (int)sizeof(x86_32);

	row->kind = FRAME_SIGNAL;
	cfi_add_cfa(row, registers->stack_pointer, context);
	for (int i = 0; i < count; i++) {
		const int reg = abi == ABI_ARM64    ? (i == ARM64_PC ? RETURN_ADDRESS : i)
				: abi == ABI_X86_64 ? x86_64[i]
						    : x86_32[i];

		if (reg != NOT_NEEDED)
			cfi_add_op(row, CFI_RESTORE, reg, i * registers->word_size);
	}
}

bool signal_stubs_row(const struct signal_stubs *stubs, enum user_abi abi, uint64_t address,
		      struct cfi_row_builder *row)
{
	array_each(stub, &stubs->list) {
		/* Return addresses are looked up a byte early. */
		if (address + 1 - stub->start <= stub->size) {
			build_row(abi, stub->context, row);
			return true;
		}
	}
	return false;
}

void rt_sigreturn_row(enum user_abi abi, struct cfi_row_builder *row)
{
	build_row(abi,
		  abi == ABI_ARM64    ? ARM64_CONTEXT
		  : abi == ABI_X86_64 ? X86_64_CONTEXT
				      : X86_32_CONTEXT,
		  row);
}
