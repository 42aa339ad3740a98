/*
 * A line table is a program whose rows would take ten times its size. So only a checkpoint every
 * few rows is kept, and a search runs the program from there.
 */
#include "sources/symbolize/dwarf/child/line_table.h"

#include "core/base/text.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	CHECKPOINT_ROWS = 64
};

struct line_file {
	const char *name;
	uint64_t folder;
	const char *path; /* NULL until it is asked for */
};

struct line_row {
	uint64_t address;
	uint32_t file, line;
};

struct line_checkpoint {
	uint64_t next; /* the offset in the program of what follows the row */
	uint32_t file, line;
};

struct line_table {
	struct dwarf_encoding encoding;
	struct cursor program;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts; /* from opcode 1 on */
	struct line_files {
		ARRAY(struct line_file) all;
	} folders, files;

	bool indexed;
	ARRAY(struct line_checkpoint) checkpoints;
	struct range_map by_address; /* a range starts at its checkpoint's row */
};

/* Before DWARF 5, index 0 is the build folder, or no file. */
static void read_old_files(struct line_files *files, struct cursor *header, bool with_details)
{
	array_push(&files->all, (struct line_file){});
	for (struct line_file file = {}; (file.name = cursor_text(header)) && *file.name;) {
		if (with_details) {
			file.folder = cursor_leb(header, false);
			cursor_leb(header, false); /* its time */
			cursor_leb(header, false); /* its size */
		}
		array_push(&files->all, file);
	}
}

static void read_files(struct line_files *files, struct cursor *header,
		       const struct dwarf_unit *unit)
{
	const uint8_t field_count = cursor_u8(header);
	const struct cursor formats = *header;

	for (unsigned i = 0; i < 2U * field_count; i++)
		cursor_leb(header, false);

	const uint64_t count = cursor_leb(header, false), most = header->left;

	for (uint64_t i = 0; i < MIN(count, most) && !header->failed; i++) {
		struct cursor format = formats;
		struct line_file file = {};

		for (unsigned field = 0; field < field_count; field++) {
			const uint64_t content = cursor_leb(&format, false);
			const struct die_value value = value_read(&unit->lines->encoding, header,
								  cursor_leb(&format, false));

			if (content == DW_LNCT_path)
				file.name = value_text(unit, value);
			else if (content == DW_LNCT_directory_index)
				file.folder = value.number;
		}
		array_push(&files->all, file);
	}
}

static bool read_header(const struct dwarf_unit *unit, struct line_table *table)
{
	struct dwarf_encoding *encoding = &table->encoding;
	const struct dwarf_object *object = encoding->object;
	struct cursor section = object_at(object, SECTION_LINE, unit->line_offset);
	struct cursor from = object_slice(object, &section, &encoding->offset_size);
	const uint64_t version = object_number(object, &from, 2);

	cursor_bytes(&from, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */

	struct cursor header =
		cursor_slice(&from, object_number(object, &from, encoding->offset_size));

	table->instruction_size = cursor_u8(&header);
	cursor_bytes(&header, version >= 4 ? 2 : 1); /* operations per instruction; is_stmt */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_bytes(&header, table->opcode_base - 1);
	if (header.failed || version < 2 || version > 5 || !table->line_range)
		return false;
	if (version < 5) {
		read_old_files(&table->folders, &header, false);
		read_old_files(&table->files, &header, true);
	} else {
		read_files(&table->folders, &header, unit);
		read_files(&table->files, &header, unit);
	}
	table->program = from;
	return !header.failed;
}

static struct line_table *table_of(struct dwarf_unit *unit)
{
	if (!unit->lines) {
		unit->lines = NEW(struct line_table);
		unit->lines->encoding = unit->encoding;
		if (unit->has_lines && !read_header(unit, unit->lines))
			note_problem(unit->shared, DWARF_DAMAGED);
	}
	return unit->lines;
}

static const char *join(struct stringset *texts, const char *folder, const char *name)
{
	if (*name == '/' || !folder || !*folder)
		return name;

	autofree char *path = mem_printf("%s/%s", folder, text_after(name, "./") ?: name);

	return stringset_intern(texts, path);
}

const char *unit_path(const struct dwarf_unit *unit, const char *path)
{
	return join(&unit->shared->texts, unit->folder, path);
}

const char *unit_file(struct dwarf_unit *unit, uint64_t index)
{
	unit = unit->skeleton ?: unit;

	const struct line_table *table = table_of(unit);
	struct line_file *file =
		index < table->files.all.count ? &table->files.all.items[index] : NULL;

	if (!file || !file->name || file->folder >= table->folders.all.count)
		return NULL;
	if (!file->path) {
		const char *folder = table->folders.all.items[file->folder].name;

		file->path = join(&unit->shared->texts, folder, file->name);
		/* Folder 0 is the build folder itself. */
		if (file->folder || !folder)
			file->path = unit_path(unit, file->path);
	}
	return file->path;
}

enum line_step {
	STEP_NONE,
	STEP_ROW,
	STEP_END, /* of a sequence; the row has the address after its last instruction */
};

static enum line_step run_extended(const struct line_table *table, struct cursor *program,
				   struct line_row *row)
{
	struct cursor operands = cursor_slice(program, cursor_leb(program, false));
	const uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address)
		row->address = object_number(table->encoding.object, &operands, operands.left);
	return opcode == DW_LNE_end_sequence ? STEP_END : STEP_NONE;
}

static enum line_step run_instruction(const struct line_table *table, struct cursor *program,
				      struct line_row *row)
{
	const uint8_t opcode = cursor_u8(program);
	const uint64_t step = table->instruction_size;

	if (opcode >= table->opcode_base) {
		row->address += step * ((opcode - table->opcode_base) / table->line_range);
		row->line += table->line_base + (opcode - table->opcode_base) % table->line_range;
		return STEP_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(table, program, row);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		row->address += step * cursor_leb(program, false);
		break;
	case DW_LNS_advance_line:
		row->line += cursor_leb(program, true);
		break;
	case DW_LNS_set_file:
		row->file = cursor_leb(program, false);
		break;
	case DW_LNS_const_add_pc:
		row->address += step * ((UINT8_MAX - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += object_number(table->encoding.object, program, 2);
		break;
	default:
		for (unsigned left = table->operand_counts[opcode - 1]; left; left--)
			cursor_leb(program, false);
	}
	return STEP_NONE;
}

/* STEP_NONE at the program's end. */
static enum line_step next_row(const struct line_table *table, struct cursor *program,
			       struct line_row *row)
{
	enum line_step step = STEP_NONE;

	while (step == STEP_NONE && program->left)
		step = run_instruction(table, program, row);
	return step;
}

/* A linker that discards a function leaves its rows, which count up from 0 or from a tombstone. */
static void index_sequence(struct line_table *table, struct cursor *program, uint64_t code_start)
{
	struct line_row row = { .file = 1, .line = 1 };
	enum line_step step = next_row(table, program, &row);
	const bool is_kept = row.address >= code_start && !is_tombstone(row.address);

	while (step == STEP_ROW) {
		const struct line_checkpoint checkpoint = { program->at - table->program.at,
							    row.file, row.line };
		const uint64_t start = row.address;

		for (unsigned rows = 0; step == STEP_ROW && rows < CHECKPOINT_ROWS; rows++)
			step = next_row(table, program, &row);
		if (is_kept && start < row.address) {
			range_map_add(&table->by_address, start, row.address,
				      table->checkpoints.count);
			array_push(&table->checkpoints, checkpoint);
		}
	}
}

static void index_rows(struct line_table *table, struct dwarf_shared *shared)
{
	struct cursor program = table->program;

	while (program.left)
		index_sequence(table, &program, shared->main.code_start);
	if (program.failed)
		note_problem(shared, DWARF_DAMAGED);
	range_map_finish(&table->by_address);
	array_trim(&table->checkpoints);
	table->indexed = true;
	note_reading(shared, table->program.left);
}

void unit_find_line(struct dwarf_unit *unit, uint64_t address, struct source_frame *frame)
{
	struct line_table *table = table_of(unit);

	if (!table->indexed)
		index_rows(table, unit->shared);

	const struct mapped_range *range = range_map_find(&table->by_address, address);

	if (!range)
		return;

	const struct line_checkpoint *checkpoint = &table->checkpoints.items[range->value];
	struct line_row found = { range->start, checkpoint->file, checkpoint->line }, row = found;
	struct cursor program = table->program;

	cursor_bytes(&program, checkpoint->next);
	while (next_row(table, &program, &row) == STEP_ROW && row.address <= address)
		found = row;
	/* Line 0 means that the code belongs to no line. */
	frame->file = found.line ? unit_file(unit, found.file) : NULL;
	frame->line = frame->file ? found.line : 0;
}

void unit_free_lines(struct dwarf_unit *unit)
{
	autofree struct line_table *table = TAKE(unit->lines);

	if (!table)
		return;
	array_free(&table->folders.all);
	array_free(&table->files.all);
	array_free(&table->checkpoints);
	array_free(&table->by_address.ranges);
}
