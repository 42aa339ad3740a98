#include "sources/symbolize/cfi/x86_analyzer.h"

#include "core/base/text.h"
#include "sources/symbolize/disasm/decoder.h"

enum {
	SIZE_LIMIT = 2 << 20,
	GAP_LIMIT = 4096,
	FUNCTION_ALIGNMENT = 16,
	INSTRUCTION_LIMIT = 512, /* of one search, on all its paths */
	PATH_LIMIT = 64,
	FRAME_LIMIT = 1 << 20,
};

/* Where the caller's frame pointer is, if not in a stack slot. */
enum {
	FP_UNCHANGED = -1,
	FP_CLOBBERED = -2,
};

/* A path through the code. Stack offsets are relative to the stack pointer at its start. */
struct x86_path {
	uint64_t address;
	int sp, max_sp;		  /* from max_sp up, the stack is as it was at the start */
	int fp;			  /* a stack offset, FP_UNCHANGED or FP_CLOBBERED */
	int pushed_fp, pushed_at; /* fp when it was last pushed, and where to */
};

struct x86_search {
	int word_size;
	struct x86_path paths[PATH_LIMIT]; /* the state at the start of each */
	size_t count;
};

enum x86_flow {
	FLOW_CONTINUES,
	FLOW_RETURNS,
	FLOW_DEAD_END
};

static void copy_gap(struct x86_analyzer *analyzer, const struct elf_layout *layout,
		     const GElf_Shdr *section, uint64_t start, uint64_t end)
{
	const bool padding = end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0;
	const size_t size = MIN(end - start, SIZE_LIMIT - analyzer->size);

	if (start >= end || padding || !size || analyzer->gaps.count == GAP_LIMIT)
		return;

	struct cfi_gap gap = { start, .bytes = mem_alloc(size, 1) };

	gap.size = elf_file_read(layout->file, section->sh_offset + (start - section->sh_addr),
				 gap.bytes, size);
	analyzer->size += size;
	array_push(&analyzer->gaps, gap);
}

void x86_analyzer_load(struct x86_analyzer *analyzer, const struct elf_layout *layout,
		       const struct cfi_section *eh_frame)
{
	uint64_t at = 0;
	size_t next = 0;

	/* One pass over sections and FDEs together, so an out-of-order section is skipped. */
	array_each(section, &layout->sections) {
		const GElf_Shdr *header = &section->header;
		const uint64_t end = header->sh_addr + header->sh_size;

		if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_EXECINSTR))
			continue;
		at = MAX(at, header->sh_addr);
		for (; next < eh_frame->fdes.count && eh_frame->fdes.items[next].start < end;
		     next++) {
			const struct fde_range *fde = &eh_frame->fdes.items[next];

			copy_gap(analyzer, layout, header, at, fde->start);
			at = MAX(at, fde->start + fde->size);
		}
		copy_gap(analyzer, layout, header, at, end);
		at = MAX(at, end);
	}
}

static int compare_with_gap(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct cfi_gap *gap = item;

	return address < gap->start ? -1 : address - gap->start >= gap->size;
}

static bool decode(const struct x86_analyzer *analyzer, uint64_t address,
		   struct instruction *instruction)
{
	const struct cfi_gap *gap = bsearch(&address, analyzer->gaps.items, analyzer->gaps.count,
					    sizeof(*gap), compare_with_gap);
	const size_t skipped = gap ? address - gap->start : 0;

	return gap && decoder_read(analyzer->decoder, gap->bytes + skipped, gap->size - skipped,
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

/* The operands, if the text has this mnemonic. Capstone adds a size suffix to it. */
static const char *operands_of(const char *text, const char *mnemonic)
{
	const char *rest = text_after(text, mnemonic);

	if (rest && (*rest == 'q' || *rest == 'l'))
		rest++;
	return rest && (!*rest || *rest == ' ') ? rest + (*rest == ' ') : NULL;
}

/* Whether it may write part of the register, "sp" or "bp". AT&T syntax has the destination last. */
static bool writes(const char *text, const char *name)
{
	const char *last = strrchr(text, '%');

	if (AFTER_ANY(text, "xchg", "xadd", "mulx"))
		return strstr(text, name);
	if (AFTER_ANY(text, "cmp ", "cmpq ", "cmpl ", "test"))
		return false;
	return last && strstr(last, name) && !strchr(last, ')');
}

static void add_path(struct x86_search *search, struct x86_path path, uint64_t address)
{
	path.address = address;
	for (size_t i = 0; i < search->count; i++)
		if (search->paths[i].address == address)
			return;
	if (search->count < PATH_LIMIT)
		search->paths[search->count++] = path;
}

/* False unless it adds a constant to the stack pointer. */
static bool adjust_sp(struct x86_path *path, const char *text)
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
	path->sp += (int)(subtracted ? -amount : amount);
	return true;
}

static void pop(struct x86_path *path, const char *text, int word_size)
{
	if (writes(text, "bp") && path->sp >= path->max_sp)
		path->fp = path->sp;
	else if (writes(text, "bp"))
		path->fp = path->sp == path->pushed_at ? path->pushed_fp : FP_CLOBBERED;
	path->sp += word_size;
}

static enum x86_flow emulate(struct x86_search *search, struct x86_path *path,
			     const struct instruction *instruction)
{
	const char *text =
		AFTER_ANY(instruction->text, "rep ", "repe ", "repz ", "bnd ", "notrack ")
			?: instruction->text;

	path->address += instruction->size;
	path->max_sp = MAX(path->max_sp, path->sp);
	if (operands_of(text, "ret"))
		return path->sp == path->max_sp ? FLOW_RETURNS : FLOW_DEAD_END;
	if (AFTER_ANY(text, "j", "loop")) {
		if (!strchr(text, '*'))
			add_path(search, *path, instruction->target);
		return text_after(text, "jmp") ? FLOW_DEAD_END : FLOW_CONTINUES;
	}
	if (operands_of(text, "push")) {
		path->sp -= search->word_size;
		if (writes(text, "bp")) {
			path->pushed_fp = path->fp;
			path->pushed_at = path->sp;
		}
	} else if (writes(text, "sp")) {
		return adjust_sp(path, text) ? FLOW_CONTINUES : FLOW_DEAD_END;
	} else if (operands_of(text, "pop")) {
		pop(path, text, search->word_size);
	} else if (AFTER_ANY(text, "call", "sys", "int", "ud", "hlt", "enter", "leave", "push",
			     "pop", "ret", "iret", "lret", "lcall", "ljmp") &&
		   !text_after(text, "popcnt")) {
		/* It moves the stack pointer, or may not continue at the next instruction. */
		return FLOW_DEAD_END;
	} else if (writes(text, "bp")) {
		path->fp = FP_CLOBBERED;
	}
	return FLOW_CONTINUES;
}

static void build_row(const struct x86_path *path, const struct abi_registers *abi,
		      struct cfi_row_builder *row)
{
	const int cfa = path->sp + abi->word_size;

	row->kind = FRAME_PLAIN;
	cfi_add_cfa(row, abi->stack_pointer, cfa);
	cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, path->sp - cfa);
	if (path->fp == FP_CLOBBERED) {
		cfi_add_op(row, CFI_UNKNOWN, 0, 0);
		cfi_add_op(row, CFI_SET, abi->frame_pointer, 0);
	} else if (path->fp != FP_UNCHANGED) {
		cfi_add_op(row, CFI_RESTORE, abi->frame_pointer, path->fp - cfa);
	}
}

void x86_analyzer_infer_row(struct x86_analyzer *analyzer, enum user_abi abi, uint64_t address,
			    struct cfi_row_builder *row)
{
	struct x86_search search = {
		abi_registers(abi)->word_size,
		{ { address, .fp = FP_UNCHANGED, .pushed_fp = FP_CLOBBERED } },
		1,
	};
	unsigned left = INSTRUCTION_LIMIT;

	if (analyzer->gaps.count && !analyzer->decoder)
		analyzer->decoder = decoder_open(abi == ABI_X86_64 ? EM_X86_64 : EM_386);
	for (size_t i = 0; analyzer->decoder && i < search.count; i++) {
		struct x86_path path = search.paths[i];
		struct instruction instruction;
		enum x86_flow flow = FLOW_CONTINUES;

		for (;
		     flow == FLOW_CONTINUES && left && decode(analyzer, path.address, &instruction);
		     left--)
			flow = emulate(&search, &path, &instruction);
		if (flow == FLOW_RETURNS) {
			build_row(&path, abi_registers(abi), row);
			return;
		}
	}
}

void x86_analyzer_deinit(struct x86_analyzer *analyzer)
{
	array_each(gap, &analyzer->gaps)
		free(gap->bytes);
	array_free(&analyzer->gaps);
	decoder_close(analyzer->decoder);
}
