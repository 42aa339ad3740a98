#include "sources/symbolize/dwarf/lines.h"

#include "core/base/clock.h"
#include "core/base/idmap.h"
#include "core/symbols/names.h"

#include <limits.h>

enum {
	/* Up to this many lines without code are shown between two that have code. */
	OWN_GAP_LIMIT = 100,
	INLINED_GAP_LIMIT = 8,
	LINE_LIMIT = 100000,	/* beyond this, gaps are not filled */
	NAMES_LIMIT = 64 << 20, /* bytes of paths and names; beyond this, no more lines */
	FILE_LIMIT = 256,	/* beyond this, files are not read */
};

struct source_line {
	const char *file; /* from the listing's names */
	unsigned line;
};

/* Where in the source an instruction comes from. */
struct instruction_source {
	struct source_line place; /* its file is NULL if unknown */
	struct source_line call;  /* for inlined code: the call in the function's own source */
	const char *inlined;	  /* the innermost inlined function, from the listing's names */
};

struct function_source {
	struct source_line declaration;	    /* or, if the function has no DIE, its first line */
	struct instruction_source *sources; /* one for each instruction; to be freed */
};

static struct source_line place_of(struct listing *listing, const char *file, unsigned line)
{
	const bool known = file && line && strnlen(file, PATH_MAX) < PATH_MAX;

	return (struct source_line){ known ? stringset_intern(&listing->names, file) : NULL, line };
}

/* names has the demangled name of each function of the batch so far. */
static struct instruction_source source_of(struct listing *listing, struct idmap *names,
					   const struct source_frame *frames, size_t count)
{
	struct instruction_source source = { .place = place_of(listing, frames->file,
							       frames->line) };

	if (count == 1)
		return source;

	struct idmap_entry *name = idmap_put(names, (uintptr_t)frames->function);

	if (!name->pointer) {
		autofree char *text = name_demangle(frames->function->name);

		name->pointer = (void *)stringset_intern(&listing->names, text);
	}
	source.inlined = name->pointer;
	source.call = place_of(listing, frames[count - 1].file, frames[count - 1].line);
	return source;
}

/* False if no unit holds the listing's code. */
static bool find_function_source(struct function_source *function, struct debug_info *info,
				 struct listing *listing)
{
	const size_t total = listing->instructions.count;
	bool found = false;

	*function =
		(struct function_source){ .sources = mem_alloc(total, sizeof(*function->sources)) };
	for (size_t first = 0; first < total && stringset_bytes(&listing->names) < NAMES_LIMIT;
	     first += ADDRESS_BATCH) {
		const size_t count = MIN(total - first, ADDRESS_BATCH);
		uint64_t addresses[ADDRESS_BATCH];

		for (size_t i = 0; i < count; i++)
			addresses[i] = listing->instructions.items[first + i].address;

		CLEANUP(frame_chains_deinit)
		struct frame_chains chains = debug_info_find_frames(info, addresses, count);
		CLEANUP(idmap_deinit) struct idmap names = {};

		for (size_t i = 0; i < count; i++) {
			const struct source_frame *frames;
			const size_t depth = frame_chains_get(&chains, i, &frames);

			if (!depth)
				continue;
			function->sources[first + i] = source_of(listing, &names, frames, depth);

			const struct source_function *own = frames[depth - 1].function;

			if (!found)
				function->declaration =
					own ? place_of(listing, own->file, own->line)
					    : function->sources[first + i].place;
			found = true;
		}
	}
	return found;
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
	struct idmap group_numbers;
	ARRAY(struct line_group) groups;
	ARRAY(struct line_ref) refs;

	const struct source_credentials *reader;
	uint64_t built;	    /* Unix seconds */
	struct idmap files; /* by path; also those that could not be read */
	size_t file_bytes;
	bool remarked;
};

static void add_ref(struct line_builder *builder, struct source_line place, const char *inlined,
		    int32_t *index)
{
	if (!place.file)
		return;
	const struct source_line *top = &builder->function->declaration;
	const struct line_group group = { place.file, inlined,
					  !inlined && top->file && place.line < top->line &&
						  place.file == top->file };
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
	if (!problem && file->modified / SECOND > builder->built)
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
					.built = debug_info_stat(info)->modified / SECOND };

	if (!find_function_source(&function, info, listing)) {
		listing_remark(listing, "no source lines: %s",
			       debug_info_problem(info) ?: "this function was built without -g");
		free(function.sources);
		return;
	}
	if (debug_info_problem(info))
		listing_remark(listing, "%s", debug_info_problem(info));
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
	idmap_deinit(&builder.group_numbers);
	array_free(&builder.groups);
	array_free(&builder.refs);
	free(function.sources);
}
