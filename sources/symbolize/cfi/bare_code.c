#include "sources/symbolize/cfi/bare_code.h"

#include "core/base/text.h"
#include "sources/symbolize/disasm/decoder.h"

enum {
	SIZE_LIMIT = 2 << 20,
	PIECE_LIMIT = 4096,
	FUNCTION_ALIGNMENT = 16,
	INSTRUCTION_LIMIT = 512, /* of one search, on all its paths */
	PATH_LIMIT = 64,
	FRAME_LIMIT = 1 << 20,
};

/* Where the frame pointer's value comes from, if not from a place on the stack. */
enum {
	POINTER_KEPT = -1,
	POINTER_LOST = -2,
};

/* A way through the code. Places on the stack count from the stack pointer at its start. */
struct path {
	uint64_t address;
	int top, highest;      /* from the highest up, the stack is as it was at the start */
	int pointer;	       /* a place, or one of the above */
	int pushed, pushed_at; /* the frame pointer as it was last pushed, and where */
};

struct search {
	int word_size;
	struct path paths[PATH_LIMIT]; /* as each began */
	size_t count;
};

enum outcome {
	GOES_ON,
	RETURNS,
	ENDS
};

static void copy_piece(struct bare_code *code, const struct layout *layout,
		       const GElf_Shdr *section, uint64_t start, uint64_t end)
{
	const bool padding = end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0;
	const size_t size = MIN(end - start, SIZE_LIMIT - code->size);

	if (start >= end || padding || !size || code->pieces.count == PIECE_LIMIT)
		return;

	struct bare_piece piece = { start, .bytes = mem_alloc(size, 1) };

	piece.size = elf_file_read(layout->file, section->sh_offset + (start - section->sh_addr),
				   piece.bytes, size);
	code->size += size;
	array_push(&code->pieces, piece);
}

void bare_code_read(struct bare_code *code, const struct layout *layout,
		    const struct cfi_section *described)
{
	uint64_t at = 0;
	size_t next = 0;

	/* One pass over both, so a section that lies below an earlier one is left out. */
	array_each(section, &layout->sections) {
		const GElf_Shdr *header = &section->header;
		const uint64_t end = header->sh_addr + header->sh_size;

		if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_EXECINSTR))
			continue;
		at = MAX(at, header->sh_addr);
		for (; next < described->places.count && described->places.items[next].start < end;
		     next++) {
			const struct cfi_place *place = &described->places.items[next];

			copy_piece(code, layout, header, at, place->start);
			at = MAX(at, place->start + place->size);
		}
		copy_piece(code, layout, header, at, end);
		at = MAX(at, end);
	}
}

static int compare_with_piece(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct bare_piece *piece = item;

	return address < piece->start ? -1 : address - piece->start >= piece->size;
}

static bool decode(const struct bare_code *code, uint64_t address, struct instruction *instruction)
{
	const struct bare_piece *piece = bsearch(&address, code->pieces.items, code->pieces.count,
						 sizeof(*piece), compare_with_piece);
	const size_t skipped = piece ? address - piece->start : 0;

	return piece && decoder_read(code->decoder, piece->bytes + skipped, piece->size - skipped,
				     address, instruction);
}

static const char *after_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_after(text, *prefixes))
			return text + strlen(*prefixes);
	return NULL;
}

#define AFTER_ANY(text, ...) after_any(text, (const char *const[]){ __VA_ARGS__, NULL })

/* The operands, if it is this instruction. One decoder adds the size of a word to its name. */
static const char *operands_of(const char *text, const char *mnemonic)
{
	const char *rest = text_after(text, mnemonic);

	if (rest && (*rest == 'q' || *rest == 'l'))
		rest++;
	return rest && (!*rest || *rest == ' ') ? rest + (*rest == ' ') : NULL;
}

/* Whether it may write a part of the register, given as "sp" or "bp". The target comes last. */
static bool writes(const char *text, const char *name)
{
	const char *last = strrchr(text, '%');

	if (AFTER_ANY(text, "xchg", "xadd", "mulx"))
		return strstr(text, name);
	if (AFTER_ANY(text, "cmp ", "cmpq ", "cmpl ", "test"))
		return false;
	return last && strstr(last, name) && !strchr(last, ')');
}

static void add_path(struct search *search, struct path path, uint64_t address)
{
	path.address = address;
	for (size_t i = 0; i < search->count; i++)
		if (search->paths[i].address == address)
			return;
	if (search->count < PATH_LIMIT)
		search->paths[search->count++] = path;
}

/* False unless it adds a constant to the stack pointer. */
static bool move_top(struct path *path, const char *text)
{
	const char *subtracted = operands_of(text, "sub"), *loaded = operands_of(text, "lea");
	const char *constant = text_after(subtracted ?: operands_of(text, "add") ?: "", "$");
	char *rest;

	if (!constant && !loaded)
		return false;

	const int64_t amount = (int64_t)strtoull(constant ?: loaded, &rest, 0);

	if (amount <= -FRAME_LIMIT || amount >= FRAME_LIMIT ||
	    (loaded && !AFTER_ANY(rest, "(%rsp)", "(%esp)")))
		return false;
	path->top += (int)(subtracted ? -amount : amount);
	return true;
}

static void pop(struct path *path, const char *text, int word_size)
{
	if (writes(text, "bp") && path->top >= path->highest)
		path->pointer = path->top;
	else if (writes(text, "bp"))
		path->pointer = path->top == path->pushed_at ? path->pushed : POINTER_LOST;
	path->top += word_size;
}

static enum outcome follow(struct search *search, struct path *path,
			   const struct instruction *instruction)
{
	const char *text =
		AFTER_ANY(instruction->text, "rep ", "repe ", "repz ", "bnd ", "notrack ")
			?: instruction->text;

	path->address += instruction->size;
	path->highest = MAX(path->highest, path->top);
	if (operands_of(text, "ret"))
		return path->top == path->highest ? RETURNS : ENDS;
	if (AFTER_ANY(text, "j", "loop")) {
		if (!strchr(text, '*'))
			add_path(search, *path, instruction->target);
		return text_after(text, "jmp") ? ENDS : GOES_ON;
	}
	if (operands_of(text, "push")) {
		path->top -= search->word_size;
		if (writes(text, "bp")) {
			path->pushed = path->pointer;
			path->pushed_at = path->top;
		}
	} else if (writes(text, "sp")) {
		return move_top(path, text) ? GOES_ON : ENDS;
	} else if (operands_of(text, "pop")) {
		pop(path, text, search->word_size);
	} else if (AFTER_ANY(text, "call", "sys", "int", "ud", "hlt", "enter", "leave", "push",
			     "pop", "ret", "iret", "lret", "lcall", "ljmp") &&
		   !text_after(text, "popcnt")) {
		/* It moves the stack pointer, or may never come back to what follows. */
		return ENDS;
	} else if (writes(text, "bp")) {
		path->pointer = POINTER_LOST;
	}
	return GOES_ON;
}

static void write_rule(const struct path *path, const struct abi_registers *abi,
		       struct cfi_row_builder *rule)
{
	const int base = path->top + abi->word_size;

	rule->kind = FRAME_PLAIN;
	cfi_add_op(rule, CFI_REGISTER, abi->stack_pointer, base);
	cfi_add_op(rule, CFI_SET_CFA, 0, 0);
	cfi_add_op(rule, CFI_RESTORE, RETURN_ADDRESS, path->top - base);
	if (path->pointer == POINTER_LOST) {
		cfi_add_op(rule, CFI_UNKNOWN, 0, 0);
		cfi_add_op(rule, CFI_SET, abi->frame_pointer, 0);
	} else if (path->pointer != POINTER_KEPT) {
		cfi_add_op(rule, CFI_RESTORE, abi->frame_pointer, path->pointer - base);
	}
}

void bare_code_rule(struct bare_code *code, enum user_abi abi, uint64_t address,
		    struct cfi_row_builder *rule)
{
	struct search search = {
		abi_registers(abi)->word_size,
		{ { address, .pointer = POINTER_KEPT, .pushed = POINTER_LOST } },
		1,
	};
	unsigned left = INSTRUCTION_LIMIT;

	if (code->pieces.count && !code->decoder)
		code->decoder = decoder_open(abi == ABI_X86_64 ? EM_X86_64 : EM_386);
	for (size_t i = 0; code->decoder && i < search.count; i++) {
		struct path path = search.paths[i];
		struct instruction instruction;
		enum outcome outcome = GOES_ON;

		for (; outcome == GOES_ON && left && decode(code, path.address, &instruction);
		     left--)
			outcome = follow(&search, &path, &instruction);
		if (outcome == RETURNS) {
			write_rule(&path, abi_registers(abi), rule);
			return;
		}
	}
}

void bare_code_deinit(struct bare_code *code)
{
	array_each(piece, &code->pieces)
		free(piece->bytes);
	array_free(&code->pieces);
	decoder_close(code->decoder);
}
