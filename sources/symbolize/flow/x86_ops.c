#include "sources/symbolize/flow/code_ops.h"

enum {
	SP = 4,
	BP = 5,
	NO_BASE = -1,
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	MAP_0F = 0x100, /* an opcode has its map above its low byte */
	MAP_0F38 = 0x200,
	MAP_0F3A = 0x300,
	MAP_XOP_8 = 0x800,
	MAP_XOP_A = 0xa00,
	SIZE_LIMIT = 15,
	CLONE_64 = 56,
	CLONE_32 = 120,
};

/*
 * What follows each opcode. m is a ModRM byte; b, w and z are immediates of 1, 2, and 2 or 4 bytes;
 * B and Z are ModRM and then b or z. v may also have 8 bytes, a is an address, e is enter's 3 bytes
 * and f is a far pointer. p marks a prefix.
 */
static const char formats[] = "mmmmbz..mmmmbz.."
			      "mmmmbz..mmmmbz.."
			      "mmmmbzp.mmmmbzp."
			      "mmmmbzp.mmmmbzp."
			      "................"
			      "................"
			      "..mmppppzZbB...."
			      "bbbbbbbbbbbbbbbb"
			      "BZBBmmmmmmmmmmmm"
			      "..........f....."
			      "aaaa....bz......"
			      "bbbbbbbbvvvvvvvv"
			      "BBw.mmBZe.w..b.."
			      "mmmmbb..mmmmmmmm"
			      "bbbbbbbbzzfb...."
			      "p.pp..BZ......mm"
			      /* After 0x0f. */
			      "mmmm.........m.B"
			      "mmmmmmmmmmmmmmmm"
			      "mmmm....mmmmmmmm"
			      "................"
			      "mmmmmmmmmmmmmmmm"
			      "mmmmmmmmmmmmmmmm"
			      "mmmmmmmmmmmmmmmm"
			      "BBBBmmm.mmmmmmmm"
			      "zzzzzzzzzzzzzzzz"
			      "mmmmmmmmmmmmmmmm"
			      "...mBmmm...mBmmm"
			      "mmmmmmmmmmBmmmmm"
			      "mmBmBBBm........"
			      "mmmmmmmmmmmmmmmm"
			      "mmmmmmmmmmmmmmmm"
			      "mmmmmmmmmmmmmmmm";

_Static_assert(sizeof(formats) == MAP_0F38 + 1, "a letter for each opcode of two maps");

struct x86_instruction {
	bool wide, short_operand, short_address;
	uint8_t rex;
	unsigned opcode;
	int reg;	      /* ModRM's register, or more of the opcode */
	int rm;		      /* its other operand, if that is a register; or NO_BASE */
	int base;	      /* or else that operand's base, if it has no index; or NO_BASE */
	int32_t displacement; /* from the base */
	int32_t immediate;
};

static int32_t read_signed(struct cursor *code, size_t size)
{
	if (size == 1)
		return (int8_t)cursor_u8(code);
	if (size == 4)
		return (int32_t)cursor_u32(code);
	cursor_bytes(code, size);
	return 0;
}

static void read_opcode(struct cursor *code, struct x86_instruction *in)
{
	unsigned byte = cursor_u8(code);

	for (int i = 0; i < SIZE_LIMIT && (formats[byte] == 'p' || (in->wide && byte >> 4 == 4));
	     i++) {
		in->short_operand |= byte == 0x66;
		in->short_address |= byte == 0x67;
		in->rex = byte >> 4 == 4 ? byte : 0;
		byte = cursor_u8(code);
	}

	const unsigned next = code->left ? *code->at : 0;
	const bool may_be_vex = in->wide || next >= 0xc0;

	in->opcode = byte;
	if (byte == 0x0f && (next == 0x38 || next == 0x3a)) {
		in->opcode = cursor_u8(code) == 0x38 ? MAP_0F38 : MAP_0F3A;
	} else if (byte == 0x0f || (byte == 0xc5 && may_be_vex)) {
		cursor_bytes(code, byte == 0xc5);
		in->opcode = MAP_0F;
	} else if ((byte == 0xc4 && may_be_vex) || (byte == 0x8f && next & 0x18)) {
		cursor_bytes(code, 2);
		in->opcode = MAX(next & 0x1f, 1) << 8;
	} else if (byte == 0x62 && may_be_vex) {
		cursor_bytes(code, 3);
		in->opcode = MAX(next & 7, 1) << 8;
	} else {
		return;
	}
	in->opcode |= cursor_u8(code);
}

static void read_modrm(struct cursor *code, struct x86_instruction *in)
{
	const uint8_t modrm = cursor_u8(code), mod = modrm >> 6;
	const int extension = in->rex & REX_B ? 8 : 0;
	int base = modrm & 7;
	bool indexed = false;

	in->reg = (modrm >> 3 & 7) + (in->rex & REX_R ? 8 : 0);
	if (mod == 3) {
		in->rm = base + extension;
		return;
	}
	if (base == SP) {
		const uint8_t sib = cursor_u8(code);

		indexed = (sib >> 3 & 7) != SP || in->rex & REX_X;
		base = sib & 7;
	}

	const bool absolute = mod == 0 && base == BP;

	in->displacement = read_signed(code, mod == 2 || absolute ? 4 : mod);
	in->base = absolute || indexed ? NO_BASE : base + extension;
}

static char format_of(unsigned opcode)
{
	const unsigned map = opcode & ~0xffU;

	if (opcode < MAP_0F38)
		return formats[opcode];
	return (char)(map == MAP_0F3A || map == MAP_XOP_8 ? 'B' : map == MAP_XOP_A ? 'Z' : 'm');
}

static size_t immediate_size(const struct x86_instruction *in, char format)
{
	const size_t operand = in->short_operand && !(in->rex & REX_W) ? 2 : 4;

	/* Of this group, only test has one. */
	if ((in->opcode | 1) == 0xf7 && (in->reg & 7) > 1)
		return 0;
	switch (format) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return operand;
	case 'f':
		return operand + 2;
	case 'v':
		return in->rex & REX_W ? 8 : operand;
	case 'a':
		return (in->wide ? 8 : 4) >> in->short_address;
	default:
		return 0;
	}
}

static void add_pop(struct code_ops *ops, int reg, int word)
{
	if (reg == BP)
		code_ops_add(ops, OP_RESTORE_FP, 0);
	code_ops_add(ops, reg == SP ? OP_LOSE_SP : OP_GROW, -word);
}

/* to = from + offset */
static void add_move(struct code_ops *ops, int to, int from, int32_t offset)
{
	if (to == SP && from == SP)
		code_ops_add(ops, OP_GROW, (int32_t)(0U - offset));
	else if (to == SP)
		code_ops_add(ops, from == BP ? OP_SP_FROM_FP : OP_LOSE_SP, offset);
	else if (to == BP && from == SP)
		code_ops_add(ops, OP_SET_FP, offset);
}

/* For instructions whose operands are as wide as a pointer. */
static void add_arithmetic(struct code_ops *ops, const struct x86_instruction *in)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	switch (in->opcode) {
	case 0x81:
	case 0x83:
		if (in->rm == SP && in->reg == ADD)
			add_move(ops, SP, SP, in->immediate);
		else if (in->rm == SP && in->reg != CMP)
			code_ops_add(ops, in->reg == SUB ? OP_GROW : OP_LOSE_SP, in->immediate);
		break;
	case 0x89: /* mov from the register */
		add_move(ops, in->rm, in->reg, 0);
		if (in->reg == BP && in->base == SP)
			code_ops_add(ops, OP_SAVE_FP, in->displacement);
		break;
	case 0x8b: /* mov to the register */
		add_move(ops, in->reg, in->rm, 0);
		if (in->reg == BP && in->base == SP)
			code_ops_add(ops, OP_RESTORE_FP, in->displacement);
		break;
	case 0x8d: /* lea */
		add_move(ops, in->reg, in->base, in->displacement);
		break;
	case 0x87: /* xchg */
		if (in->rm == SP || in->reg == SP)
			code_ops_add(ops, OP_LOSE_SP, 0);
		break;
	default: /* add, or, adc, sbb, and, sub and xor, in either direction */
		if (in->opcode < 0x38 && (in->opcode & 5) == 1 &&
		    (in->opcode & 2 ? in->reg : in->rm) == SP)
			code_ops_add(ops, OP_LOSE_SP, 0);
	}
}

static void add_ops(struct code_ops *ops, const struct x86_instruction *in)
{
	const int word = in->wide ? 8 : 4, reg = (in->opcode & 7) + (in->rex & REX_B ? 8 : 0);

	switch (in->opcode) {
	case 0x50 ... 0x57: /* push */
		code_ops_add(ops, OP_GROW, word);
		if (reg == BP)
			code_ops_add(ops, OP_SAVE_FP, 0);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		code_ops_add(ops, OP_GROW, word);
		break;
	case 0x58 ... 0x5f: /* pop */
		add_pop(ops, reg, word);
		break;
	case 0x8f:
	case 0x9d:
		add_pop(ops, in->rm, word);
		break;
	case 0xc9: /* leave */
		add_move(ops, SP, BP, 0);
		add_pop(ops, BP, word);
		break;
	case 0x60: /* pusha, popa, enter */
	case 0x61:
	case 0xc8:
		code_ops_add(ops, OP_LOSE_SP, 0);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case MAP_0F + 0x80 ... MAP_0F + 0x8f:
		code_ops_add(ops, OP_BRANCH, in->immediate);
		break;
	case 0xe9:
	case 0xeb:
		code_ops_add(ops, OP_JUMP, in->immediate);
		break;
	case 0xe8: /* 32-bit code calls the next instruction to push its address. */
		code_ops_add(ops, in->immediate || in->wide ? OP_CALL : OP_GROW,
			     in->immediate || in->wide ? in->immediate : word);
		break;
	case 0xff:
		if (in->reg == 2 || in->reg == 4)
			code_ops_add(ops, in->reg == 2 ? OP_CALL_INDIRECT : OP_JUMP_INDIRECT, 0);
		else if (in->reg == 6)
			code_ops_add(ops, OP_GROW, word);
		break;
	case 0xc2:
	case 0xc3:
		code_ops_add(ops, OP_RETURN, 0);
		break;
	case 0xcc: /* int3, hlt, ud2 */
	case 0xf4:
	case MAP_0F + 0x0b:
		code_ops_add(ops, OP_TRAP, 0);
		break;
	case 0xb0: /* mov to al or eax */
	case 0xb8:
		if (reg == 0 && in->immediate == (in->wide ? CLONE_64 : CLONE_32))
			code_ops_add(ops, OP_CLONE_NUMBER, 0);
		break;
	case 0xcd:
	case MAP_0F + 0x05:
		code_ops_add(ops, OP_SYSCALL, 0);
		break;
	default:
		if (!in->wide || in->rex & REX_W)
			add_arithmetic(ops, in);
	}
}

/* Linkers may pad with an odd number of zeros, which must not swallow the next function's start. */
static bool is_zero_padding(const struct code_ops *ops, const struct cursor *code)
{
	const struct code_op *last = ops->list.count ? &ops->list.items[ops->list.count - 1] : NULL;

	return code->left && !code->at[0] &&
	       ((code->left > 1 && !code->at[1]) ||
		(last && last->kind >= OP_JUMP && last->end == ops->offset));
}

void x86_read_ops(struct code_ops *ops, struct cursor *code, bool wide)
{
	struct x86_instruction in = { wide, .rm = NO_BASE, .base = NO_BASE };
	const size_t left = code->left;

	if (is_zero_padding(ops, code)) {
		cursor_u8(code);
		ops->offset++;
		code_ops_add(ops, OP_TRAP, 0);
		return;
	}
	read_opcode(code, &in);

	const char format = format_of(in.opcode);

	if (format == 'm' || format == 'B' || format == 'Z')
		read_modrm(code, &in);
	in.immediate = read_signed(code, immediate_size(&in, format));
	ops->offset += left - code->left;
	if (!code->failed)
		add_ops(ops, &in);
}
