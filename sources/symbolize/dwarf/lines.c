#include "sources/symbolize/dwarf/lines.h"

#include "core/base/idmap.h"
#include "sources/symbolize/dwarf/origins.h"

enum {
	/*
	 * Lines with no code are shown between two that have some, if there are no more than this.
	 */
	OWN_GAP_LIMIT = 100,
	INLINED_GAP_LIMIT = 8,
	LINE_LIMIT = 100000, /* past this, gaps stay empty */
	FILE_LIMIT = 256,    /* and past this, files unread */
};

/* The lines of one function in one file. */
struct passage {
	const char *file, *inlined;
	uintptr_t stray; /* above the function, and yet not said to be inlined */
};

/* A line that the listing must have. */
struct mention {
	uint32_t passage, number;
	int32_t *index; /* learns where the line was put; or NULL */
};

struct layout {
	struct listing *listing;
	struct origins *origins;
	struct idmap paths; /* from libdw's name of a file to the listing's */
	struct idmap passage_numbers;
	ARRAY(struct passage) passages;
	ARRAY(struct mention) mentions;
};

static const char *path_of(struct layout *layout, const char *file)
{
	struct idmap_entry *entry = idmap_put(&layout->paths, (uintptr_t)file);

	if (!entry->pointer) {
		autofree char *path = unit_file_path(&layout->origins->unit, file);

		entry->pointer = (void *)stringset_intern(&layout->listing->names, path);
	}
	return entry->pointer;
}

static void mention(struct layout *layout, struct source_place place, const char *inlined,
		    int32_t *index)
{
	if (!place.file)
		return;
	const struct source_place *top = &layout->origins->declaration;
	const char *path = path_of(layout, place.file);
	const struct passage passage = { path, inlined,
					 !inlined && top->file && place.line < top->line &&
						 path == path_of(layout, top->file) };
	struct idmap_entry *entry =
		idmap_put(&layout->passage_numbers, hash_bytes(0, &passage, sizeof(passage)));

	if (!entry->number) {
		array_push(&layout->passages, passage);
		entry->number = layout->passages.count;
	}
	struct mention *added = array_extend(&layout->mentions, 1);

	added->passage = entry->number - 1;
	added->number = place.line;
	added->index = index;
}

/* Passages are numbered as they are met, so the function's own go first. */
static void mention_all(struct layout *layout)
{
	const struct origins *origins = layout->origins;
	struct listing_instruction *instructions = layout->listing->instructions.items;
	const size_t count = layout->listing->instructions.count;

	mention(layout, origins->declaration, NULL, NULL);
	for (size_t i = 0; i < count; i++) {
		const struct origin *origin = &origins->of[i];

		mention(layout, origin->inlined ? origin->call : origin->place, NULL,
			&instructions[i].own_line);
	}
	for (size_t i = 0; i < count; i++)
		mention(layout, origins->of[i].place, origins->of[i].inlined,
			&instructions[i].line);
}

static int compare_mentions(const void *a, const void *b)
{
	const struct mention *left = a, *right = b;

	return COMPARE(left->passage, right->passage) ?: COMPARE(left->number, right->number);
}

/* The files that have been tried, by path. */
struct shelf {
	const struct source_reader *reader;
	time_t built;
	struct idmap files;
	size_t bytes;
	bool remarked;
};

/* One remark is enough, and the function's own file has the first turn. */
static struct source_file *take_file(struct shelf *shelf, struct listing *listing, const char *path)
{
	struct idmap_entry *entry = idmap_put(&shelf->files, (uintptr_t)path);
	struct source_file *file = entry->pointer;
	const char *trouble = "is one file too many";

	if (file)
		return file;
	file = entry->pointer = NEW(struct source_file);
	if (shelf->files.entries.count <= FILE_LIMIT && shelf->bytes <= SOURCE_SIZE_LIMIT)
		trouble = source_file_read(file, shelf->reader, path);
	shelf->bytes += file->size;
	if (!trouble && file->modified > shelf->built)
		trouble = "is newer than the program: its lines may have moved";
	if (trouble && !shelf->remarked)
		listing_remark(listing, "%s %s", path, trouble);
	shelf->remarked |= trouble != NULL;
	return file;
}

static void add_line(struct listing *listing, const struct passage *passage,
		     struct source_file *file, unsigned number)
{
	array_push(&listing->lines,
		   (struct listing_line){ passage->file, number, source_file_line(file, number),
					  passage->inlined });
}

static void fill_gap(struct listing *listing, const struct passage *passage,
		     struct source_file *file, unsigned after, unsigned before)
{
	if (!file->size ||
	    before - after - 1 >
		    (passage->inlined || passage->stray ? INLINED_GAP_LIMIT : OWN_GAP_LIMIT) ||
	    listing->lines.count > LINE_LIMIT)
		return;
	while (++after < before)
		add_line(listing, passage, file, after);
}

static void add_mentioned(struct layout *layout, struct shelf *shelf)
{
	struct listing *listing = layout->listing;
	const struct mention *last = NULL;

	array_sort(&layout->mentions, compare_mentions);
	array_each(next, &layout->mentions) {
		if (!last || compare_mentions(last, next) != 0) {
			const struct passage *passage = &layout->passages.items[next->passage];
			struct source_file *file = take_file(shelf, listing, passage->file);

			if (last && last->passage == next->passage)
				fill_gap(listing, passage, file, last->number, next->number);
			add_line(listing, passage, file, next->number);
		}
		if (next->index)
			*next->index = (int32_t)listing->lines.count - 1;
		last = next;
	}
}

void lines_add(struct listing *listing, struct debug_info *info, const struct source_reader *reader)
{
	struct origins origins;
	struct layout layout = { .listing = listing, .origins = &origins };
	struct shelf shelf = { .reader = reader, .built = debug_info_status(info)->st_mtime };

	if (!origins_find(&origins, info, listing)) {
		listing_remark(listing, "no source lines: %s",
			       debug_info_trouble(info) ?: "this function was built without -g");
		return;
	}
	mention_all(&layout);
	add_mentioned(&layout, &shelf);
	array_each(instruction, &listing->instructions)
		if (instruction->line < 0)
			instruction->line = instruction->own_line;

	array_each(entry, &shelf.files.entries) {
		source_file_deinit(entry->pointer);
		free(entry->pointer);
	}
	idmap_deinit(&shelf.files);
	idmap_deinit(&layout.paths);
	idmap_deinit(&layout.passage_numbers);
	array_free(&layout.passages);
	array_free(&layout.mentions);
	free(origins.of);
}
