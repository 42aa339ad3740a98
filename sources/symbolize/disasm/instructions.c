#include "sources/symbolize/disasm/instructions.h"

#include "sources/symbolize/disasm/decoder.h"

#include "sources/symbolize/disasm/targets.h"
#include "sources/symbolize/files/paths.h"

#include <fcntl.h>

enum {
	FUNCTION_SIZE_LIMIT = 1 << 20
};

struct code {
	unsigned machine;
	uint64_t address;
	uint8_t *bytes;
	size_t wanted, size; /* a little more than the function, for its last instruction */
};

/* From the segment that holds the address, in a program or in /proc/kcore. */
static void read_segment(struct code *code, const struct layout *layout)
{
	const GElf_Phdr *segment = layout_segment(layout, code->address);

	if (!segment)
		return;
	const uint64_t into = code->address - segment->p_vaddr;

	code->machine = layout->header.e_machine;
	code->size = elf_file_read(layout->file, segment->p_offset + into, code->bytes,
				   MIN(code->wanted, segment->p_filesz - into));
}

static void read_kernel(struct code *code, struct listing *listing)
{
	CLEANUP(elf_file_close) struct elf_file core;

	if (!elf_file_from_fd(&core, open("/proc/kcore", O_RDONLY | O_CLOEXEC))) {
		listing_remark(listing, "the kernel's code cannot be read: that needs root, and "
					"/proc/kcore on a kernel that is not locked down");
		return;
	}

	autolayout struct layout layout = layout_read(&core);

	read_segment(code, &layout);
}

/* Both files are opened through one directory, so they belong to one process. */
static void read_process(struct code *code, int pid, struct listing *listing)
{
	autoclose const int process = path_in_proc(pid, ".");
	autoclose const int program = openat(process, "exe", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	autoclose const int memory = openat(process, "mem", O_RDONLY | O_CLOEXEC);
	const ssize_t got = pread(memory, code->bytes, code->wanted, code->address);
	Elf32_Ehdr header; /* as far as e_machine, the same in both classes */

	if (got <= 0 || read(program, &header, sizeof(header)) != sizeof(header)) {
		listing_remark(listing, "generated code can be read only while its process runs, "
					"and with the right to trace that");
		return;
	}
	code->size = got;
	code->machine = header.e_machine;
	listing_remark(listing, "generated code, as it is now: it may have been replaced");
}

static void show_as_data(const struct code *code, size_t at, struct instruction *instruction)
{
	const bool by_bytes = code->machine == EM_X86_64 || code->machine == EM_386;
	uint32_t word = 0;

	instruction->size = by_bytes ? 1 : MIN(sizeof(word), code->size - at);
	instruction->target = 0;
	memcpy(&word, code->bytes + at, instruction->size);
	snprintf(instruction->text, sizeof(instruction->text), "%s 0x%0*x",
		 by_bytes ? ".byte" : ".inst", instruction->size * 2, word);
}

/* The operands start in one column. */
static char *format_instruction(const struct instruction *instruction, struct targets *targets)
{
	autofree char *name =
		instruction->target ? targets_name(targets, instruction->target) : NULL;
	const char *text = instruction->text;
	const int mnemonic = strcspn(text, " ");

	if (!text[mnemonic])
		return mem_strdup(text);
	if (!name)
		return mem_printf("%-6.*s%s", mnemonic, text, text + mnemonic);
	return mem_printf("%-6.*s%s <%s>", mnemonic, text, text + mnemonic, name);
}

static void decode(const struct code *code, struct targets *targets, struct listing *listing)
{
	struct decoder *decoder = decoder_open(code->machine);
	const size_t end = MIN(code->size, code->wanted - INSTRUCTION_SIZE_LIMIT);
	struct instruction instruction;

	if (!decoder)
		listing_remark(listing, "this build cannot disassemble that machine's code");
	for (size_t at = 0; at < end; at += instruction.size) {
		if (!decoder || !decoder_read(decoder, code->bytes + at, code->size - at,
					      code->address + at, &instruction))
			show_as_data(code, at, &instruction);
		array_push(&listing->instructions,
			   (struct listing_instruction){
				   .address = code->address + at,
				   .size = instruction.size,
				   .line = -1,
				   .own_line = -1,
				   .text = format_instruction(&instruction, targets),
			   });
	}
	decoder_close(decoder);
}

void instructions_add(struct listing *listing, const struct code_origin *origin,
		      const struct symbols *symbols, uint64_t start, uint64_t end)
{
	const uint64_t size = end > start ? end - start : 0;
	struct code code = { .address = start,
			     .wanted = MIN(size, FUNCTION_SIZE_LIMIT) + INSTRUCTION_SIZE_LIMIT };
	const enum dso_kind kind = origin->kind;
	autolayout struct layout layout = layout_read(origin->file);
	struct targets targets = {
		.symbols = symbols, .start = start, .end = end, .layout = &layout
	};

	code.bytes = mem_alloc(code.wanted, 1);
	if (kind == DSO_FILE || kind == DSO_VDSO) {
		read_segment(&code, &layout);
	} else if (origin->pid == NO_ID) {
		listing_remark(listing, "a recording does not hold this code");
	} else if (kind == DSO_JIT) {
		read_process(&code, origin->pid, listing);
	} else if (kind != DSO_UNKNOWN) {
		read_kernel(&code, listing);
	}
	if (code.size)
		decode(&code, &targets, listing);
	if (!code.size && !listing->remark)
		listing_remark(listing, "its code cannot be read");
	if (code.size && size > FUNCTION_SIZE_LIMIT)
		listing_remark(listing, "only its first %d MiB is shown",
			       FUNCTION_SIZE_LIMIT >> 20);
	targets_deinit(&targets);
	free(code.bytes);
}
