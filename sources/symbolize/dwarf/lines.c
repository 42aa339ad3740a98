#include "sources/symbolize/dwarf/lines.h"

#include "core/base/idmap.h"
#include "core/symbols/names.h"

#include <dwarf.h>

enum {
	/* Up to this many lines without code are shown between two that have code. */
	OWN_GAP_LIMIT = 100,
	INLINED_GAP_LIMIT = 8,
	LINE_LIMIT = 100000, /* beyond this, gaps are not filled */
	FILE_LIMIT = 256,    /* beyond this, files are not read */
	NESTING_LIMIT = 200,
	/* Far more than compilers need. Overlapping scopes could take quadratic time. */
	MARKS_PER_INSTRUCTION = 1000,
};

/* Where in the source an instruction comes from. */
struct instruction_source {
	struct source_line place; /* its file is NULL if unknown */
	struct source_line call;  /* for inlined code: the call in the function's own source */
	const char *inlined;	  /* the innermost inlined function, from the listing's names */
};

struct function_source {
	Dwarf_Die unit;
	struct source_line declaration;	    /* or, if the function has no DIE, its first line */
	struct instruction_source *sources; /* one for each instruction; to be freed */
};

struct inline_search {
	const struct debug_info *info;
	struct function_source *function;
	struct listing *listing;
	int64_t marks_left;
};

static uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* A file index belongs to the attribute's own unit, which with LTO or dwz may be another one. */
static struct source_line die_line(Dwarf_Die *die, unsigned file_name, unsigned line_name)
{
	struct source_line place = { .line = die_number(die, line_name) };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;

	/* Before DWARF 5, index 0 means no file, and libdw calls that "???". */
	if (place.line && dwarf_attr_integrate(die, file_name, &attribute) &&
	    dwarf_formudata(&attribute, &index) == 0 &&
	    dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) &&
	    (index || version >= 5) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
		place.file = dwarf_filesrc(files, index, NULL, NULL);
	return place;
}

static const char *die_name(Dwarf_Die *die, struct listing *listing)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;
	const char *name = NULL;

	for (size_t i = 0; i < COUNT_OF(names) && !name; i++) {
		name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
		/* C's linkage names are aliases, such as glibc's __GI_ ones. */
		if (name && names[i] != DW_AT_name && !strchr("ZRD", name[name[0] == '_']))
			name = NULL;
	}

	autofree char *text = name_demangle(name ?: "?");

	return stringset_intern(&listing->names, text);
}

/* Outer calls are marked first, so the innermost one sets the name. */
static void mark_inlined(struct inline_search *search, Dwarf_Die *call)
{
	const struct listing *listing = search->listing;
	const char *name = die_name(call, search->listing);
	const struct source_line place = die_line(call, DW_AT_call_file, DW_AT_call_line);
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; search->marks_left-- > 0 &&
				 (next = dwarf_ranges(call, next, &base, &start, &end)) > 0;) {
		for (size_t i = listing_seek(listing, start);
		     i < listing->instructions.count &&
		     listing->instructions.items[i].address < end;
		     i++, search->marks_left--) {
			struct instruction_source *source = &search->function->sources[i];

			if (!source->inlined)
				source->call = place;
			source->inlined = name;
		}
	}
}

static void mark_scope(struct inline_search *search, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(scope, &child) != 0)
		return;
	do {
		const int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine)
			mark_inlined(search, &child);
		if (tag != DW_TAG_subprogram)
			mark_scope(search, &child, depth + 1);
	} while (dwarf_siblingof(&child, &child) == 0);
}

static bool contains_listing(const struct inline_search *search, Dwarf_Die *die)
{
	const uint64_t address = search->listing->instructions.items->address;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start <= address && address < end)
			return debug_info_is_kept(search->info, start);
	return false;
}

/* Functions lie inside namespaces, classes and, as lambdas do, other functions. */
static bool find_function(const struct inline_search *search, Dwarf_Die *scope, unsigned depth,
			  Dwarf_Die *found)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(scope, &child) != 0)
		return false;
	do {
		if (dwarf_tag(&child) == DW_TAG_subprogram && contains_listing(search, &child)) {
			*found = child;
			return true;
		}
		if (find_function(search, &child, depth + 1, found))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static void mark_function(void *context)
{
	struct inline_search *search = context;
	struct function_source *function = search->function;
	Dwarf_Die die;

	if (find_function(search, &function->unit, 0, &die)) {
		function->declaration = die_line(&die, DW_AT_decl_file, DW_AT_decl_line);
		mark_scope(search, &die, 0);
	}
}

/* False if no unit holds the listing's code. */
static bool find_function_source(struct function_source *function, struct debug_info *info,
				 struct listing *listing)
{
	const size_t count = listing->instructions.count;
	struct inline_search search = { info, function, listing,
					(int64_t)count * MARKS_PER_INSTRUCTION };

	*function = (struct function_source){};
	if (!count ||
	    !debug_info_find_unit(info, listing->instructions.items->address, &function->unit))
		return false;
	function->sources = mem_alloc(count, sizeof(*function->sources));
	for (size_t i = 0; i < count; i++)
		unit_find_line(&function->unit, listing->instructions.items[i].address,
			       &function->sources[i].place);
	function->declaration = function->sources[0].place;
	if (!debug_info_run(info, mark_function, &search))
		free(TAKE(function->sources));
	return function->sources;
}

/* The lines of one function in one file. */
struct line_group {
	const char *file, *inlined;
	uintptr_t above; /* the lines are above the declaration, but not marked as inlined */
};

_Static_assert(sizeof(struct line_group) == 3 * sizeof(void *), "it is hashed, so has no padding");

/* A line that the listing must have. */
struct line_ref {
	uint32_t group, number;
	int32_t *index; /* receives the line's index in the listing; or NULL */
};

struct line_builder {
	struct listing *listing;
	struct function_source *function;
	struct idmap paths; /* from libdw's name of a file to the listing's */
	struct idmap group_numbers;
	ARRAY(struct line_group) groups;
	ARRAY(struct line_ref) refs;

	const struct source_credentials *reader;
	time_t built;
	struct idmap files; /* by path; also those that could not be read */
	size_t file_bytes;
	bool remarked;
};

static const char *path_of(struct line_builder *builder, const char *file)
{
	struct idmap_entry *entry = idmap_put(&builder->paths, (uintptr_t)file);

	if (!entry->pointer) {
		autofree char *path = unit_file_path(&builder->function->unit, file);

		entry->pointer = (void *)stringset_intern(&builder->listing->names, path);
	}
	return entry->pointer;
}

static void add_ref(struct line_builder *builder, struct source_line place, const char *inlined,
		    int32_t *index)
{
	if (!place.file)
		return;
	const struct source_line *top = &builder->function->declaration;
	const char *path = path_of(builder, place.file);
	const struct line_group group = { path, inlined,
					  !inlined && top->file && place.line < top->line &&
						  path == path_of(builder, top->file) };
	struct idmap_entry *entry =
		idmap_put(&builder->group_numbers, hash_bytes(0, &group, sizeof(group)));

	if (!entry->number) {
		array_push(&builder->groups, group);
		entry->number = builder->groups.count;
	}
	struct line_ref *added = array_extend(&builder->refs, 1);

	added->group = entry->number - 1;
	added->number = place.line;
	added->index = index;
}

/* Groups are numbered in order of first use, so the function's own lines come first. */
static void add_refs(struct line_builder *builder)
{
	const struct function_source *function = builder->function;
	struct listing_instruction *instructions = builder->listing->instructions.items;
	const size_t count = builder->listing->instructions.count;

	add_ref(builder, function->declaration, NULL, NULL);
	for (size_t i = 0; i < count; i++) {
		const struct instruction_source *source = &function->sources[i];

		add_ref(builder, source->inlined ? source->call : source->place, NULL,
			&instructions[i].own_line);
	}
	for (size_t i = 0; i < count; i++)
		add_ref(builder, function->sources[i].place, function->sources[i].inlined,
			&instructions[i].line);
}

static int compare_refs(const void *a, const void *b)
{
	const struct line_ref *left = a, *right = b;

	return COMPARE(left->group, right->group) ?: COMPARE(left->number, right->number);
}

/* Only the first file with a problem gets a remark. The function's own file is loaded first. */
static struct source_file *load_file(struct line_builder *builder, const char *path)
{
	struct idmap_entry *entry = idmap_put(&builder->files, (uintptr_t)path);
	struct source_file *file = entry->pointer;
	const char *problem = "is one file too many";

	if (file)
		return file;
	file = entry->pointer = NEW(struct source_file);
	if (builder->files.entries.count <= FILE_LIMIT && builder->file_bytes <= SOURCE_SIZE_LIMIT)
		problem = source_file_read(file, builder->reader, path);
	builder->file_bytes += file->size;
	if (!problem && file->modified > builder->built)
		problem = "is newer than the program: its lines may have moved";
	if (problem && !builder->remarked)
		listing_remark(builder->listing, "%s %s", path, problem);
	builder->remarked |= problem != NULL;
	return file;
}

static void add_line(struct listing *listing, const struct line_group *group,
		     struct source_file *file, unsigned number)
{
	array_push(&listing->lines,
		   (struct listing_line){ group->file, number, source_file_line(file, number),
					  group->inlined });
}

static void fill_gap(struct listing *listing, const struct line_group *group,
		     struct source_file *file, unsigned after, unsigned before)
{
	if (!file->size ||
	    before - after - 1 >
		    (group->inlined || group->above ? INLINED_GAP_LIMIT : OWN_GAP_LIMIT) ||
	    listing->lines.count > LINE_LIMIT)
		return;
	while (++after < before)
		add_line(listing, group, file, after);
}

static void add_lines(struct line_builder *builder)
{
	struct listing *listing = builder->listing;
	const struct line_ref *last = NULL;

	array_sort(&builder->refs, compare_refs);
	array_each(next, &builder->refs) {
		if (!last || compare_refs(last, next) != 0) {
			const struct line_group *group = &builder->groups.items[next->group];
			struct source_file *file = load_file(builder, group->file);

			if (last && last->group == next->group)
				fill_gap(listing, group, file, last->number, next->number);
			add_line(listing, group, file, next->number);
		}
		if (next->index)
			*next->index = (int32_t)listing->lines.count - 1;
		last = next;
	}
}

void lines_add(struct listing *listing, struct debug_info *info,
	       const struct source_credentials *reader)
{
	struct function_source function;
	struct line_builder builder = { .listing = listing,
					.function = &function,
					.reader = reader,
					.built = debug_info_status(info)->st_mtime };

	if (!find_function_source(&function, info, listing)) {
		listing_remark(listing, "no source lines: %s",
			       debug_info_error(info) ?: "this function was built without -g");
		return;
	}
	add_refs(&builder);
	add_lines(&builder);
	array_each(instruction, &listing->instructions)
		if (instruction->line < 0)
			instruction->line = instruction->own_line;

	array_each(entry, &builder.files.entries) {
		source_file_deinit(entry->pointer);
		free(entry->pointer);
	}
	idmap_deinit(&builder.files);
	idmap_deinit(&builder.paths);
	idmap_deinit(&builder.group_numbers);
	array_free(&builder.groups);
	array_free(&builder.refs);
	free(function.sources);
}
