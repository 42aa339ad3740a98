#include "sources/images/code/decoder.h"

#if !defined(__x86_64__) && !defined(__i386__)

#include "core/base/memory.h"

#include <capstone/capstone.h>
#include <elf.h>

struct decoder {
	csh handle;
	cs_insn *decoded;
};

struct decoder *decoder_open(unsigned machine)
{
	csh handle;

	if (machine != EM_AARCH64 ||
	    cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
		return NULL;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

	struct decoder *decoder = NEW(struct decoder);

	*decoder = (struct decoder){ handle, cs_malloc(handle) };
	return decoder;
}

static uint64_t target_of(const struct decoder *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_arm64 *detail = &decoded->detail->arm64;

	if (!detail->op_count || detail->operands[detail->op_count - 1].type != ARM64_OP_IMM)
		return 0;
	if (decoded->id != ARM64_INS_BL && decoded->id != ARM64_INS_ADR &&
	    !cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP))
		return 0;
	return detail->operands[detail->op_count - 1].imm;
}

bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		  struct instruction *instruction)
{
	const cs_insn *decoded = decoder->decoded;

	if (!decoded || !cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->decoded))
		return false;
	instruction->size = decoded->size;
	instruction->target = target_of(decoder);
	snprintf(instruction->text, sizeof(instruction->text), "%s%s%s", decoded->mnemonic,
		 *decoded->op_str ? " " : "", decoded->op_str);
	return true;
}

void decoder_close(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

#endif
