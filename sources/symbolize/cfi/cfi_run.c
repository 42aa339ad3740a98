/*
 * libdw makes room for any register's number and for any number of remembered states, and keeps
 * all that it has read. So it never sees a program's own table. It gets a file made for the
 * occasion, which holds one entry whose instructions have been checked.
 */
#include "sources/symbolize/cfi/cfi_run.h"

#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	INSTRUCTIONS_LIMIT = 64 << 10, /* bytes */
	COLUMN_LIMIT = 256,
	REMEMBERED_LIMIT = 64,
	ONE_BYTE_LEB_LIMIT = 64,
	PRIMARY_MASK = 0xc0, /* three instructions have an operand in their other bits */
};

/*
 * r is a register, u and s are LEB128 numbers, b is a block, and a digit is so many bytes. No
 * compiler writes DW_CFA_set_loc, whose operand would mean something else in another file.
 */
static const char *const operands[UINT8_MAX + 1] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_def_cfa] = "ru",
	[DW_CFA_def_cfa_sf] = "rs",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "u",
	[DW_CFA_def_cfa_offset_sf] = "s",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_offset] = "u",
	[DW_CFA_offset_extended] = "ru",
	[DW_CFA_offset_extended_sf] = "rs",
	[DW_CFA_GNU_negative_offset_extended] = "ru",
	[DW_CFA_val_offset] = "ru",
	[DW_CFA_val_offset_sf] = "rs",
	[DW_CFA_register] = "rr",
	[DW_CFA_expression] = "rb",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_restore] = "",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_AARCH64_negate_ra_state] = "",
	[DW_CFA_GNU_args_size] = "u",
};

static bool skip_operand(struct cursor *cursor, char kind)
{
	if (kind == 'r')
		return cursor_leb(cursor, false) < COLUMN_LIMIT;
	if (kind == 'u' || kind == 's')
		cursor_leb(cursor, kind == 's');
	else
		cursor_bytes(cursor,
			     kind == 'b' ? cursor_leb(cursor, false) : kind - (uint64_t)'0');
	return true;
}

static bool is_harmless(struct cursor instructions)
{
	int remembered = 0;

	if (instructions.left > INSTRUCTIONS_LIMIT)
		return false;
	while (instructions.left) {
		const uint8_t opcode = cursor_u8(&instructions);
		const char *kinds = operands[opcode & PRIMARY_MASK ?: opcode];

		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (!kinds || remembered > REMEMBERED_LIMIT)
			return false;
		for (; *kinds; kinds++)
			if (!skip_operand(&instructions, *kinds) || instructions.failed)
				return false;
	}
	return true;
}

static bool is_acceptable(const struct fde *entry)
{
	const struct cie *common = entry->common;

	return common->code_alignment < ONE_BYTE_LEB_LIMIT &&
	       common->data_alignment < ONE_BYTE_LEB_LIMIT &&
	       common->data_alignment >= -ONE_BYTE_LEB_LIMIT &&
	       common->return_column < COLUMN_LIMIT && is_harmless(common->instructions) &&
	       is_harmless(entry->instructions);
}

#define SECTION_NAMES "\0.eh_frame"

struct file_head {
	Elf64_Ehdr header;
	Elf64_Shdr null, names, table;
	char name_bytes[sizeof(SECTION_NAMES)];
};

struct __attribute__((packed)) common_head {
	uint32_t length, id;
	uint8_t version, augmentation, code_alignment, data_alignment, return_column;
};

struct __attribute__((packed)) entry_head {
	uint32_t length, back;
	uint64_t start, size;
};

static struct file_head file_head(uint16_t machine, size_t table_size)
{
	return (struct file_head){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct file_head, null),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.names = { .sh_type = SHT_STRTAB,
			   .sh_offset = offsetof(struct file_head, name_bytes),
			   .sh_size = sizeof(SECTION_NAMES) },
		.table = { .sh_name = 1,
			   .sh_type = SHT_PROGBITS,
			   .sh_offset = sizeof(struct file_head),
			   .sh_size = table_size },
		.name_bytes = SECTION_NAMES,
	};
}

static void *make_file(const struct fde *entry, uint16_t machine, size_t *size)
{
	const struct cie *common = entry->common;
	const size_t common_size = sizeof(struct common_head) + common->instructions.left,
		     entry_size = sizeof(struct entry_head) + entry->instructions.left;
	const struct file_head head = file_head(machine, common_size + entry_size);
	const struct common_head common_head = {
		.length = common_size - sizeof(common_head.length),
		.version = 1,
		.code_alignment = common->code_alignment,
		.data_alignment = common->data_alignment & INT8_MAX,
		.return_column = common->return_column,
	};
	const struct entry_head entry_head = {
		.length = entry_size - sizeof(entry_head.length),
		.back = common_size + offsetof(struct entry_head, back),
		.start = entry->start,
		.size = entry->size,
	};

	*size = sizeof(head) + common_size + entry_size;

	uint8_t *const file = mem_resize(NULL, *size, 1);
	uint8_t *at = mempcpy(file, &head, sizeof(head));

	at = mempcpy(at, &common_head, sizeof(common_head));
	at = mempcpy(at, common->instructions.at, common->instructions.left);
	at = mempcpy(at, &entry_head, sizeof(entry_head));
	memcpy(at, entry->instructions.at, entry->instructions.left);
	return file;
}

struct cfi_run cfi_run(const struct fde *entry, uint16_t machine, uint64_t address)
{
	struct cfi_run run = {};
	size_t size;

	if (!is_acceptable(entry))
		return run;
	run.file = make_file(entry, machine, &size);
	run.elf = elf_memory(run.file, size);
	run.cfi = dwarf_getcfi_elf(run.elf);
	if (dwarf_cfi_addrframe(run.cfi, address, &run.frame) != 0)
		run.frame = NULL;
	return run;
}

void cfi_run_deinit(struct cfi_run *run)
{
	free(run->frame);
	dwarf_cfi_end(run->cfi);
	elf_end(run->elf);
	free(run->file);
}
