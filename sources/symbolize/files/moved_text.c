#include "sources/symbolize/files/moved_text.h"

#include "core/base/text.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/elf/layout.h"
#include "sources/symbolize/files/mapped_open.h"

/* The nearest mappings of files below and above a range. */
struct neighbours {
	struct record_sink sink;
	const struct record_map *range;
	struct record sides[2];
	char paths[2][PATH_MAX];
};

bool path_is_anonymous(const char *path)
{
	return !*path || text_equal(path, "//anon") || text_after(path, "[anon") ||
	       text_after(path, "/anon_hugepage") || text_after(path, "/dev/zero") ||
	       strstr(path, "/libhugetlbfs.tmp.");
}

static void consider(struct record_sink *sink, const struct record *record)
{
	struct neighbours *found = CONTAINER_OF(sink, struct neighbours, sink);
	const bool above = record->map.start >= found->range->end;

	if (*record->map.path != '/' || path_is_anonymous(record->map.path) ||
	    (above ? found->sides[above].map.path != NULL : record->map.end > found->range->start))
		return;
	snprintf(found->paths[above], PATH_MAX, "%s", record->map.path);
	found->sides[above] = *record;
	found->sides[above].map.path = found->paths[above];
}

/* What was added to the file's addresses when it was loaded. */
static bool find_bias(const struct elf_layout *layout, const struct record_map *map, uint64_t *bias)
{
	array_each(load, &layout->segments) {
		const uint64_t first = load->p_offset - load->p_offset % getpagesize();

		if (load->p_type == PT_LOAD && map->offset >= first &&
		    map->offset < load->p_offset + load->p_filesz &&
		    !(load->p_flags & PF_X) == !(map->flags & MAPPING_EXEC)) {
			*bias = map->start - map->offset + load->p_offset - load->p_vaddr;
			return true;
		}
	}
	return false;
}

/* The offset in the neighbour's file of the code that belongs in the range. */
static bool find_offset(const struct record *neighbour, const struct record_map *range,
			uint64_t *offset)
{
	struct mapped_open request = { neighbour->pid, neighbour->tid, .map = &neighbour->map };
	autoclose const int handle = open_mapped_file(&request);
	CLEANUP(elf_file_close) struct elf_file file;
	uint64_t bias;

	elf_file_from_fd(&file, handle_read(handle));

	autolayout struct elf_layout layout = layout_read(&file);

	if (!find_bias(&layout, &neighbour->map, &bias))
		return false;
	array_each(load, &layout.segments) {
		const uint64_t start = load->p_vaddr + bias, end = start + load->p_memsz;

		if (load->p_type == PT_LOAD && load->p_flags & PF_X && range->start < end &&
		    range->end > start && range->start + load->p_offset >= start &&
		    range->start >= start - start % HUGE_PAGE &&
		    range->end <= roundup(end, HUGE_PAGE)) {
			*offset = range->start - start + load->p_offset;
			return true;
		}
	}
	return false;
}

bool moved_text_restore(struct record *record, struct record *neighbour, char path[PATH_MAX])
{
	struct neighbours found = { { consider }, .range = &record->map };

	process_read_mappings(record->pid, &found.sink);
	for (size_t side = 0; side < COUNT_OF(found.sides); side++) {
		*neighbour = found.sides[side];
		if (neighbour->map.path &&
		    find_offset(neighbour, &record->map, &record->map.offset)) {
			neighbour->map.path = memcpy(path, neighbour->map.path, PATH_MAX);
			return true;
		}
	}
	return false;
}
