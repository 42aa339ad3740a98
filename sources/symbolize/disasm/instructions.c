#include "sources/symbolize/disasm/instructions.h"

#include "core/base/clock.h"
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "sources/procfs/locked.h"
#include "sources/symbolize/disasm/decoder.h"
#include "sources/symbolize/elf/layout.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
	FUNCTION_SIZE_LIMIT = 1 << 20,
	RELOCATIONS_SIZE_LIMIT = 1 << 28,
};

/* Names the addresses that one function's instructions call, jump to or read. */
struct operand_names {
	const struct symbols *symbols;
	uint64_t start, end;
	const struct elf_layout *layout; /* empty where there is no file */

	bool got_read;
	struct idmap got; /* from an address in the GOT to the name of what it points to */
};

static bool find_symbol(const struct symbols *symbols, uint64_t address, struct symbol *symbol)
{
	const uint32_t now = clock_tick(clock_now());

	return symtab_find(symbols->functions, address, now, symbol) ||
	       symtab_find(symbols->variables, address, now, symbol);
}

static bool read_relocation(Elf_Data *data, unsigned type, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (type == SHT_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

/* A relocation names a symbol of another file, or else gives an address in this one. */
static const char *relocation_target(const struct operand_names *names, size_t table_index,
				     const GElf_Rela *relocation)
{
	Elf *elf = names->layout->file->elf;
	Elf_Scn *table = elf_getscn(elf, table_index);
	struct symbol local;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!GELF_R_SYM(relocation->r_info))
		return find_symbol(names->symbols, relocation->r_addend, &local) &&
				       local.start == (uint64_t)relocation->r_addend
			       ? local.name
			       : NULL;
	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void read_got(struct operand_names *names)
{
	const struct elf_layout *layout = names->layout;
	uint64_t start = UINT64_MAX, end = 0, budget = RELOCATIONS_SIZE_LIMIT;
	GElf_Rela relocation;

	array_each(section, &layout->sections) {
		if (text_after(section->name, ".got")) {
			start = MIN(start, section->header.sh_addr);
			end = MAX(end, section->header.sh_addr + section->header.sh_size);
		}
	}
	array_each(section, &layout->sections) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_type != SHT_RELA && header->sh_type != SHT_REL) ||
		    !(header->sh_flags & SHF_ALLOC) || header->sh_size > budget)
			continue;
		budget -= header->sh_size;

		Elf_Data *data = elf_getdata(layout_handle(layout, section), NULL);

		for (int i = 0; read_relocation(data, header->sh_type, i, &relocation); i++)
			if (relocation.r_offset >= start && relocation.r_offset < end)
				idmap_put(&names->got, relocation.r_offset)->pointer =
					(void *)relocation_target(names, header->sh_link,
								  &relocation);
	}
}

static char *got_name(struct operand_names *names, uint64_t address)
{
	if (!names->got_read)
		read_got(names);
	names->got_read = true;

	const char *name = idmap_pointer(&names->got, address);
	autofree char *text = name && *name ? name_demangle(name) : NULL;

	return text ? mem_printf("%s@got", text) : NULL;
}

/* "+0x1c" inside the function, "name", "name+0x8" or "name@got", to be freed; or NULL. */
static char *operand_name(struct operand_names *names, uint64_t address)
{
	struct symbol symbol;

	if (address > names->start && address < names->end)
		return mem_printf("+0x%" PRIx64, address - names->start);
	if (!find_symbol(names->symbols, address, &symbol))
		return got_name(names, address);

	autofree char *name = symbol.name ? name_demangle(symbol.name)
					  : mem_printf("fn@0x%" PRIx64, symbol.start);

	if (address == symbol.start)
		return TAKE(name);
	return mem_printf("%s+0x%" PRIx64, name, address - symbol.start);
}

struct function_code {
	unsigned machine;
	uint64_t address;
	uint8_t *bytes;
	size_t wanted; /* with slack, in case the last instruction overruns the function */
	size_t size;
};

/* From the segment that holds the address, in a program or in /proc/kcore. */
static void read_segment(struct function_code *code, const struct elf_layout *layout)
{
	const GElf_Phdr *segment = layout_segment(layout, code->address);

	if (!segment)
		return;
	const uint64_t skipped = code->address - segment->p_vaddr;

	code->machine = layout->header.e_machine;
	code->size = elf_file_read(layout->file, segment->p_offset + skipped, code->bytes,
				   MIN(code->wanted, segment->p_filesz - skipped));
}

static void read_kernel(struct function_code *code, struct listing *listing)
{
	CLEANUP(elf_file_close) struct elf_file core;

	if (!elf_file_from_fd(&core, open("/proc/kcore", O_RDONLY | O_CLOEXEC))) {
		listing_remark(listing, "the kernel's code cannot be read: that needs root, and "
					"/proc/kcore on a kernel that is not locked down");
		return;
	}

	autolayout struct elf_layout layout = layout_read(&core);

	read_segment(code, &layout);
}

/* Both files are opened through one directory, so they belong to one process. */
static void read_process(struct function_code *code, int pid, struct listing *listing)
{
	autoclose const int process = locked_open(pid, PROC_EXEC_LOCK, "/proc/%d", pid);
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

static void show_as_data(const struct function_code *code, size_t at,
			 struct instruction *instruction)
{
	const bool by_bytes = code->machine == EM_X86_64 || code->machine == EM_386;
	uint32_t word = 0;

	instruction->size = by_bytes ? 1 : MIN(sizeof(word), code->size - at);
	instruction->target = 0;
	memcpy(&word, code->bytes + at, instruction->size);
	snprintf(instruction->text, sizeof(instruction->text), "%s 0x%0*x",
		 by_bytes ? ".byte" : ".inst", instruction->size * 2, word);
}

/* Pads the mnemonic, so that the operands line up. */
static char *format_instruction(const struct instruction *instruction, struct operand_names *names)
{
	autofree char *name = instruction->target ? operand_name(names, instruction->target) : NULL;
	const char *text = instruction->text;
	const int mnemonic = strcspn(text, " ");

	if (!text[mnemonic])
		return mem_strdup(text);
	if (!name)
		return mem_printf("%-6.*s%s", mnemonic, text, text + mnemonic);
	return mem_printf("%-6.*s%s <%s>", mnemonic, text, text + mnemonic, name);
}

static void decode(const struct function_code *code, struct operand_names *names,
		   struct listing *listing)
{
	struct disassembler *decoder = disassembler_open(code->machine);
	const size_t end = MIN(code->size, code->wanted - INSTRUCTION_SIZE_LIMIT);
	struct instruction instruction;

	if (!decoder)
		listing_remark(listing, "%s", decoder_limits);
	for (size_t at = 0; at < end; at += instruction.size) {
		if (!decoder || !disassembler_read(decoder, code->bytes + at, code->size - at,
						   code->address + at, &instruction))
			show_as_data(code, at, &instruction);
		array_push(&listing->instructions,
			   (struct listing_instruction){
				   .address = code->address + at,
				   .size = instruction.size,
				   .line = -1,
				   .own_line = -1,
				   .text = format_instruction(&instruction, names),
			   });
	}
	disassembler_close(decoder);
}

void instructions_add(struct listing *listing, const struct code_source *origin,
		      const struct symbols *symbols, uint64_t start, uint64_t end)
{
	const uint64_t size = end > start ? end - start : 0;
	struct function_code code = {
		.address = start, .wanted = MIN(size, FUNCTION_SIZE_LIMIT) + INSTRUCTION_SIZE_LIMIT
	};
	const enum dso_kind kind = origin->kind;
	autolayout struct elf_layout layout = layout_read(origin->file);
	struct operand_names names = {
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
		decode(&code, &names, listing);
	if (!code.size && !listing->remark)
		listing_remark(listing, "its code cannot be read");
	if (code.size && size > FUNCTION_SIZE_LIMIT)
		listing_remark(listing, "only its first %d MiB is shown",
			       FUNCTION_SIZE_LIMIT >> 20);
	idmap_deinit(&names.got);
	free(code.bytes);
}
