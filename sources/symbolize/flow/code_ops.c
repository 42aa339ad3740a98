#include "sources/symbolize/flow/code_ops.h"

enum user_abi abi_of_elf(const Elf64_Ehdr *header)
{
	if (header->e_ident[EI_DATA] != ELFDATA2LSB)
		return ABI_NONE;
	switch (header->e_machine) {
	case EM_X86_64:
		return ABI_X86_64;
	case EM_386:
		return ABI_X86_32;
	case EM_AARCH64:
		return ABI_ARM64;
	default:
		return ABI_NONE;
	}
}

void code_ops_read(struct code_ops *ops, struct cursor *code, enum user_abi abi)
{
	if (abi == ABI_ARM64)
		arm64_read_ops(ops, code);
	else
		x86_read_ops(ops, code, abi == ABI_X86_64);
}

size_t code_function_size(struct cursor code, enum user_abi abi)
{
	const int64_t limit = (int64_t)code.left;
	struct code_ops ops = {};
	int64_t last_target = 0;
	size_t size = 0;

	while (abi != ABI_NONE && code.left && !size) {
		ops.list.count = 0;
		code_ops_read(&ops, &code, abi);
		array_each(op, &ops.list) {
			const int64_t target = (int64_t)op->end + op->value;

			if ((op->kind == OP_BRANCH || op->kind == OP_JUMP) && target < limit)
				last_target = MAX(last_target, target);
			if (op->kind >= OP_JUMP && op->end > last_target)
				size = op->end;
		}
	}
	array_free(&ops.list);
	return size;
}
