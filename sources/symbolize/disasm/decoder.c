#include "sources/symbolize/disasm/decoder.h"

#include "core/base/memory.h"

#include <elf.h>
#include <string.h>

/* Zydis knows x86 better, but only x86, and Debian has no static library of it. */
#if (defined(__x86_64__) || defined(__i386__)) && !defined(PTOP_STATIC)
#define DECODE_WITH_ZYDIS
#include <Zydis/Zydis.h>
#else
#include <capstone/capstone.h>
#endif

struct decoder {
#ifdef DECODE_WITH_ZYDIS
	ZydisDecoder decoder;
	ZydisFormatter formatter;
#else
	csh handle;
	cs_insn *decoded;
	bool x86;
#endif
};

#ifdef DECODE_WITH_ZYDIS

struct decoder *decoder_open(unsigned machine)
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

	struct decoder *decoder = NEW(struct decoder);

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

bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		  struct instruction *instruction)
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

void decoder_close(struct decoder *decoder)
{
	free(decoder);
}

#else /* Capstone */

struct decoder *decoder_open(unsigned machine)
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

	struct decoder *decoder = NEW(struct decoder);

	*decoder = (struct decoder){ handle, cs_malloc(handle), x86 };
	return decoder;
}

static bool is_branch(const struct decoder *decoder)
{
	return cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_JUMP) ||
	       cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_CALL);
}

static uint64_t x86_target(const struct decoder *decoder)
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

static uint64_t arm64_target(const struct decoder *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_arm64 *detail = &decoded->detail->arm64;

	if (!detail->op_count || detail->operands[detail->op_count - 1].type != ARM64_OP_IMM)
		return 0;
	if (decoded->id != ARM64_INS_BL && decoded->id != ARM64_INS_ADR && !is_branch(decoder))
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
	instruction->target = decoder->x86 ? x86_target(decoder) : arm64_target(decoder);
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
