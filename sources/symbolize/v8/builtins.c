#include "sources/symbolize/v8/builtins.h"

#include "core/base/text.h"
#include "sources/symbolize/v8/names.h"

enum {
	BUILTIN_LIMIT = 4096,
	NAME_LIMIT = 128,
	CODE_LIMIT = 16 << 20,
	CODE_ALIGNMENT = 32, /* or a multiple */
	PADDING_LIMIT = 64,
	PADDING_BYTE = 0xcc, /* at least one follows each builtin */
	SEARCH_LIMIT = 256 << 20,
	CANDIDATE_LIMIT = 64,
	FIRST_SIZE_LIMIT = 4096,
};

/* An entry of V8's builtin_metadata. */
struct metadata {
	uint64_t name;
	uint32_t kind, padding;
	uint64_t data;
};

/* What each entry of the embedded layout table begins with. */
struct placement {
	uint32_t offset, size, metadata_offset;
};

/* A search through one section, which wraps around at its end. */
struct search {
	struct file_window window;
	uint64_t address;
	uint64_t position, left;
};

#define autosearch CLEANUP(search_deinit)

static struct search search_open(const struct elf_layout *file, const char *name, uint64_t from)
{
	const struct elf_section *section = layout_section_by_name(file, name);
	struct search search = { .window = layout_window(file, section) };

	search.address = section ? section->header.sh_addr : 0;
	search.position = from - search.address < search.window.size ? from - search.address : 0;
	search.left = MIN(search.window.size, SEARCH_LIMIT);
	return search;
}

static void search_deinit(struct search *search)
{
	window_deinit(&search->window);
}

static void search_skip(struct search *search, uint64_t size)
{
	search->left -= MIN(size, search->left);
	search->position =
		search->position + size < search->window.size ? search->position + size : 0;
}

/* Stops at the next place that has these bytes. */
static bool search_for(struct search *search, const void *bytes, size_t size)
{
	while (search->left) {
		const struct cursor part =
			window_at(&search->window, search->position, WINDOW_LIMIT);
		const uint8_t *found = part.left ? memmem(part.at, part.left, bytes, size) : NULL;

		if (found) {
			search_skip(search, found - part.at);
			return true;
		}
		search_skip(search, part.left == WINDOW_LIMIT ? WINDOW_LIMIT - size : WINDOW_LIMIT);
	}
	return false;
}

static bool read_at(const struct elf_layout *file, uint64_t address, void *to, size_t size)
{
	const GElf_Phdr *segment = layout_segment(file, address);

	return segment && elf_file_read(file->file, address - segment->p_vaddr + segment->p_offset,
					to, size) == size;
}

/* The address of a pointer that is in the file itself; or 0. */
static uint64_t find_pointer(const struct elf_layout *file, const char *section, uint64_t target)
{
	autosearch struct search search = search_open(file, section, target);

	return search_for(&search, &target, sizeof(target)) ? search.address + search.position : 0;
}

/* Reads the table as the dynamic linker would leave it. */
static bool read_metadata(const struct elf_layout *file, uint64_t first_name,
			  struct metadata table[BUILTIN_LIMIT])
{
	autosearch struct search search = search_open(file, ".rela.dyn", 0);
	const bool is_relocated = search_for(&search, &first_name, sizeof(first_name));
	Elf64_Rela first = {}, next;

	if (is_relocated) {
		struct cursor entry =
			window_at(&search.window, search.position - offsetof(Elf64_Rela, r_addend),
				  sizeof(first));

		cursor_copy(&entry, &first, sizeof(first));
	}
	const uint64_t address = first.r_offset ?:
					 find_pointer(file, ".data.rel.ro", first_name) ?:
					 find_pointer(file, ".rodata", first_name);
	autowindow struct file_window window = layout_window_at(file, address);

	for (size_t i = 0; address && i < BUILTIN_LIMIT; i++) {
		struct cursor entry = window_at(&window, i * sizeof(*table), sizeof(*table));

		cursor_copy(&entry, &table[i], sizeof(*table));
	}
	for (uint64_t at = 0; is_relocated && at < MIN(search.window.size, SEARCH_LIMIT);
	     at += sizeof(next)) {
		struct cursor entry = window_at(&search.window, at, sizeof(next));

		cursor_copy(&entry, &next, sizeof(next));

		const uint64_t place = next.r_offset - address;

		if (place % sizeof(*table) == 0 && place / sizeof(*table) < BUILTIN_LIMIT)
			table[place / sizeof(*table)].name = next.r_addend;
	}
	return address;
}

static enum v8_builtin_role role_of(const char *name)
{
	if (text_equal(name, "JSEntry") || text_equal(name, "JSConstructEntry") ||
	    text_equal(name, "JSRunMicrotasksEntry"))
		return BUILTIN_ENTRY;
	return text_after(name, "Interpreter") ? BUILTIN_INTERPRETER : BUILTIN_STUB;
}

/* The kinds' numbers differ between versions, so each is taken from a builtin that has it. */
static uint32_t kind_of(const struct v8_builtins *builtins, const struct metadata *table,
			const char *name)
{
	for (size_t i = 0; i < builtins->by_id.count; i++)
		if (text_equal(builtins->by_id.items[i].name, name))
			return table[i].kind;
	return UINT32_MAX;
}

static void assign_roles(struct v8_builtins *builtins, const struct metadata *table)
{
	const uint32_t in_cpp = kind_of(builtins, table, "JsonParse");
	const uint32_t generated = kind_of(builtins, table, "ArrayPrototypeSort");
	const uint32_t handler = kind_of(builtins, table, "WideHandler");

	array_each(builtin, &builtins->by_id) {
		const uint32_t kind = table[builtin - builtins->by_id.items].kind;
		char *name =
			kind == in_cpp || kind == generated ? v8_builtin_name(builtin->name) : NULL;

		builtin->role = kind == handler ? BUILTIN_HANDLER : role_of(builtin->name);
		if (name) {
			free(builtin->name);
			*builtin = (struct v8_builtin){ .role = BUILTIN_FUNCTION, .name = name };
		}
	}
}

/* Returns the address of the first name, or 0. The table ends with the bytecodes' handlers. */
static uint64_t read_names(struct v8_builtins *builtins, const struct elf_layout *file)
{
	static const char first[] = "DeoptimizationEntry_Eager";
	autosearch struct search text = search_open(file, ".rodata", 0);
	autofree struct metadata *table = mem_alloc(BUILTIN_LIMIT, sizeof(*table));
	const struct metadata *handler = NULL;

	if (!search_for(&text, first, sizeof(first)) ||
	    !read_metadata(file, text.address + text.position, table))
		return 0;
	for (const struct metadata *entry = table; entry < table + BUILTIN_LIMIT; entry++) {
		char name[NAME_LIMIT] = {};

		if ((handler && entry->kind != handler->kind) ||
		    !read_at(file, entry->name, name, sizeof(name) - 1) ||
		    (handler && !text_ends_with(name, "Handler")))
			break;
		if (text_equal(name, "WideHandler"))
			handler = entry;
		array_push(&builtins->by_id, (struct v8_builtin){ .name = mem_strdup(name) });
	}
	assign_roles(builtins, table);
	return handler ? table->name : 0;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE((*(const struct v8_builtin *const *)a)->offset,
		       (*(const struct v8_builtin *const *)b)->offset);
}

static struct placement placement_at(struct search *search, uint64_t position)
{
	struct cursor bytes = window_at(&search->window, position, sizeof(struct placement));
	struct placement placement;

	cursor_copy(&bytes, &placement, sizeof(placement));
	return placement;
}

static bool follows(uint64_t offset, uint64_t end)
{
	return offset > end && offset - end <= PADDING_LIMIT && offset % CODE_ALIGNMENT == 0;
}

/* Whether the table here has each builtin follow another, with only padding between. */
static bool try_placements(struct v8_builtins *builtins, struct search *search, size_t stride)
{
	builtins->by_offset.count = builtins->size = 0;
	array_each(builtin, &builtins->by_id) {
		const struct placement placement =
			placement_at(search, search->position + builtins->by_offset.count * stride);

		builtin->offset = placement.offset;
		builtin->size = placement.size;
		array_push(&builtins->by_offset, builtin);
	}
	array_sort(&builtins->by_offset, compare_offsets);
	array_each(builtin, &builtins->by_offset) {
		if (builtins->size && !follows((*builtin)->offset, builtins->size))
			return false;
		builtins->size = (uint64_t)(*builtin)->offset + (*builtin)->size;
	}
	return builtins->size < CODE_LIMIT;
}

static bool begins_table(struct cursor bytes, size_t stride)
{
	struct placement first, second;

	if (bytes.left < stride + sizeof(second))
		return false;
	memcpy(&first, bytes.at, sizeof(first));
	memcpy(&second, bytes.at + stride, sizeof(second));
	return !first.offset && !first.metadata_offset && first.size > PADDING_LIMIT &&
	       first.size < FIRST_SIZE_LIMIT && follows(second.offset, first.size) &&
	       second.size > PADDING_LIMIT && second.size < FIRST_SIZE_LIMIT &&
	       second.metadata_offset < PADDING_LIMIT;
}

static bool read_placements(struct v8_builtins *builtins, const struct elf_layout *file,
			    uint64_t near, size_t stride)
{
	autosearch struct search search = search_open(file, ".rodata", near & -sizeof(uint64_t));

	for (int tries = 0; search.left && tries < CANDIDATE_LIMIT;
	     search_skip(&search, sizeof(uint64_t))) {
		if (!begins_table(window_at(&search.window, search.position, 2 * stride), stride))
			continue;
		if (try_placements(builtins, &search, stride))
			return true;
		tries++;
	}
	return false;
}

/* Whether each of the first builtins that lie in these bytes ends where its padding begins. */
static bool has_padding(const struct v8_builtins *builtins, struct cursor code)
{
	array_each(builtin, &builtins->by_offset) {
		const size_t end = (*builtin)->offset + (*builtin)->size;
		const size_t next = (end | (CODE_ALIGNMENT - 1)) + 1;

		if (next >= code.left)
			return builtin > builtins->by_offset.items;
		for (size_t i = end; i < next; i++)
			if (code.at[i] != PADDING_BYTE)
				return false;
	}
	return true;
}

static bool read_code(struct v8_builtins *builtins, const struct elf_layout *file)
{
	autosearch struct search text = search_open(file, ".text", 0);

	builtins->code = mem_resize(NULL, builtins->size, 1);
	search_skip(&text, -text.address % CODE_ALIGNMENT);
	for (int tries = 0; text.left && tries < CANDIDATE_LIMIT;
	     search_skip(&text, CODE_ALIGNMENT)) {
		if (!has_padding(builtins,
				 window_at(&text.window, text.position, WINDOW_LIMIT / 4)))
			continue;
		builtins->address = text.address + text.position;
		builtins->file_offset = text.window.offset + text.position;
		if (read_at(file, builtins->address, builtins->code, builtins->size) &&
		    has_padding(builtins, cursor_over(builtins->code, builtins->size)))
			return true;
		tries++;
	}
	return false;
}

/*
 * V8's kBytecodeSizes has a row for each scale. Each begins with the prefixes and DebugBreak0,
 * which have no operands, and DebugBreak1 to 3. Without it, baseline code has no lines.
 */
static void read_bytecode_sizes(struct v8_bytecode_sizes *table, const struct elf_layout *file,
				uint64_t near)
{
	static const uint8_t plain[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 };
	static const uint8_t wide[] = { 1, 1, 1, 1, 1, 3, 5, 7 };
	autosearch struct search search = search_open(file, ".rodata", near);

	if (!search_for(&search, plain, sizeof(plain)))
		return;

	struct cursor rows = window_at(&search.window, search.position, sizeof(*table));
	const uint8_t *second = rows.left ? memmem(rows.at, rows.left, wide, sizeof(wide)) : NULL;
	const size_t count = second ? second - rows.at : 0;

	for (size_t i = 0; i < V8_OPERAND_SCALES && count <= sizeof(table->sizes[i]); i++)
		cursor_copy(&rows, table->sizes[i], count);
}

bool v8_builtins_read(struct v8_builtins *builtins, const struct elf_layout *file,
		      const struct v8_layout *layout)
{
	/* The linker mostly puts the tables soon after the names. */
	const uint64_t near = read_names(builtins, file);

	if (!near || !read_placements(builtins, file, near, layout->builtin_layout_size) ||
	    !read_code(builtins, file))
		return false;
	read_bytecode_sizes(&builtins->bytecodes, file, near);
	return true;
}

void v8_builtins_deinit(struct v8_builtins *builtins)
{
	array_each(builtin, &builtins->by_id)
		free(builtin->name);
	array_free(&builtins->by_id);
	array_free(&builtins->by_offset);
	free(builtins->code);
}

const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint64_t offset)
{
	const size_t count = offset < builtins->size ? array_bisect(builtin, &builtins->by_offset,
								    (*builtin)->offset <= offset)
						     : 0;

	return count ? builtins->by_offset.items[count - 1] : NULL;
}

bool v8_builtins_find_page(const struct v8_builtins *builtins, const uint8_t page[V8_HEAP_PAGE],
			   uint64_t *offset)
{
	size_t found = 0;

	for (uint64_t at = 0; at + V8_HEAP_PAGE <= builtins->size; at += V8_HEAP_PAGE) {
		if (memcmp(builtins->code + at, page, V8_HEAP_PAGE) == 0) {
			*offset = at;
			found++;
		}
	}
	return found == 1;
}
