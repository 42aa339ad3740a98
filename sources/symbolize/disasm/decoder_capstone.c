/* For arm64, and for x86 where there is no Zydis. */
#include "sources/symbolize/disasm/decoder.h"

#include "core/base/memory.h"
#include "core/base/text.h"

#include <capstone/capstone.h>
#include <elf.h>

struct disassembler {
	csh handle;
	cs_insn *decoded;
	bool x86;
};

const char decoder_limits[] = "ptop disassembles only x86 and arm64";

struct disassembler *disassembler_open(unsigned machine)
{
	const bool x86 = machine == EM_X86_64 || machine == EM_386;
	const cs_mode x86_mode = machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
	csh handle;

	if (!x86 && machine != EM_AARCH64)
		return NULL;
	if (cs_open(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, x86 ? x86_mode : CS_MODE_LITTLE_ENDIAN,
		    &handle) != CS_ERR_OK)
		return NULL;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (x86)
		cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

	struct disassembler *decoder = NEW(struct disassembler);

	*decoder = (struct disassembler){ handle, cs_malloc(handle), x86 };
	return decoder;
}

static bool is_branch(const struct disassembler *decoder)
{
	return cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_JUMP) ||
	       cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_CALL);
}

static uint64_t x86_target(const struct disassembler *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_x86 *detail = &decoded->detail->x86;

	for (size_t i = 0; i < detail->op_count; i++) {
		const cs_x86_op *operand = &detail->operands[i];

		if (operand->type == X86_OP_IMM && is_branch(decoder))
			return operand->imm;
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			return decoded->address + decoded->size + operand->mem.disp;
	}
	return 0;
}

static uint64_t arm64_target(const struct disassembler *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_arm64 *detail = &decoded->detail->arm64;

	if (!detail->op_count || detail->operands[detail->op_count - 1].type != ARM64_OP_IMM)
		return 0;
	if (decoded->id != ARM64_INS_BL && decoded->id != ARM64_INS_ADR && !is_branch(decoder))
		return 0;
	return detail->operands[detail->op_count - 1].imm;
}

/* Like Zydis and objdump, which put no size on these. */
static const char *mnemonic_of(const cs_insn *decoded)
{
	static const char *const plain[] = { "call", "jmp", "ret" };

	for (size_t i = 0; i < COUNT_OF(plain); i++)
		if (text_equal(text_after(decoded->mnemonic, plain[i]), "q"))
			return plain[i];
	return decoded->mnemonic;
}

bool disassembler_read(struct disassembler *decoder, const uint8_t *bytes, size_t size,
		       uint64_t address, struct instruction *instruction)
{
	const cs_insn *decoded = decoder->decoded;

	if (!decoded || !cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->decoded))
		return false;
	instruction->size = decoded->size;
	instruction->target = decoder->x86 ? x86_target(decoder) : arm64_target(decoder);
	snprintf(instruction->text, sizeof(instruction->text), "%s%s%s", mnemonic_of(decoded),
		 *decoded->op_str ? " " : "", decoded->op_str);
	return true;
}

void disassembler_close(struct disassembler *decoder)
{
	if (!decoder)
		return;
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	cs_close(&decoder->handle);
	free(decoder);
}
