/* Zydis knows x86 better than Capstone does, but nothing else. */
#include "sources/symbolize/disasm/decoder.h"

#include "core/base/memory.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <string.h>

struct disassembler {
	ZydisDecoder decoder;
	ZydisFormatter formatter;
};

const char decoder_limits[] = "this ptop was built with Zydis, which disassembles only x86";

struct disassembler *disassembler_open(unsigned machine)
{
	/* As perf and objdump print it: AT&T's order, and lower-case hex with no padding. */
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} style[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
	};
	const bool wide = machine == EM_X86_64;

	if (!wide && machine != EM_386)
		return NULL;

	struct disassembler *decoder = NEW(struct disassembler);

	ZydisDecoderInit(&decoder->decoder,
			 wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZydisFormatterInit(&decoder->formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < COUNT_OF(style); i++)
		ZydisFormatterSetProperty(&decoder->formatter, style[i].property, style[i].value);
	return decoder;
}

static bool refers_to_address(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return operand->imm.is_relative;
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.segment != ZYDIS_REGISTER_FS &&
	       operand->mem.segment != ZYDIS_REGISTER_GS;
}

/* Unlike the assembler, Zydis puts a size on vector moves and no star on indirect branches. */
static void fix_att_syntax(const ZydisDecodedInstruction *decoded,
			   const ZydisDecodedOperand *operands, struct instruction *instruction)
{
	const char *mnemonic = ZydisMnemonicGetString(decoded->mnemonic);
	const bool branches =
		decoded->mnemonic == ZYDIS_MNEMONIC_CALL || decoded->mnemonic == ZYDIS_MNEMONIC_JMP;
	char *end = strstr(instruction->text, mnemonic);

	if (!end)
		return;
	end += strlen(mnemonic);
	if (*end && strchr("xyz", *end)) {
		memmove(end, end + 1, strlen(end));
	} else if (branches && operands->type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		   (end = strchr(end, ' ')) && end[1] != '*') {
		memmove(end + 2, end + 1, strlen(end));
		end[1] = '*';
	}
}

bool disassembler_read(struct disassembler *decoder, const uint8_t *bytes, size_t size,
		       uint64_t address, struct instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZyanU64 target;

	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder->decoder, bytes, size, &decoded, operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(
		    &decoder->formatter, &decoded, operands, decoded.operand_count_visible,
		    instruction->text, sizeof(instruction->text) - 1, address, NULL)))
		return false;
	fix_att_syntax(&decoded, operands, instruction);
	instruction->size = decoded.length;
	instruction->target = 0;
	for (size_t i = 0; i < decoded.operand_count_visible; i++)
		if (refers_to_address(&operands[i]) &&
		    ZYAN_SUCCESS(
			    ZydisCalcAbsoluteAddress(&decoded, &operands[i], address, &target)))
			instruction->target = target;
	return true;
}

void disassembler_close(struct disassembler *decoder)
{
	free(decoder);
}
