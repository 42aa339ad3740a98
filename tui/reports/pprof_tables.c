#include "tui/reports/pprof_tables.h"

#include "core/base/text.h"
#include "core/query/function.h"
#include "tui/reports/pprof_fields.h"

enum {
	/*
	 * Each process loads a file at an address of its own, so the profile has one made-up range
	 * for each file, in which an address's low bits are the offset in the file.
	 */
	FILE_RANGE_BITS = 40,
	PAGE_BYTES = 4096,
	CUT_KEY = 0, /* in the maps of ids, whose other keys are hashes */
};

void pprof_tables_init(struct pprof_tables *tables, struct message *profile, bool demangle,
		       bool with_lines)
{
	*tables = (struct pprof_tables){ profile, demangle, .with_lines = with_lines };
	stringset_add(&tables->strings, "");
}

uint32_t pprof_string(struct pprof_tables *tables, const char *text)
{
	autofree char *printable = text_printable(text ?: "");

	return stringset_add(&tables->strings, printable);
}

/* Numbers the keys from 1, and returns whether this one is new. */
static bool take_id(struct idmap *ids, uint64_t key, uint32_t *id)
{
	struct idmap_entry *entry = idmap_put(ids, key);
	const bool is_new = !entry->number;

	if (is_new)
		entry->number = ids->entries.count;
	*id = entry->number;
	return is_new;
}

static void add_function(struct pprof_tables *tables, uint32_t id, const char *name,
			 const char *mangled, const char *file, uint32_t first_line)
{
	struct message function = {};

	message_add_number(&function, FUNCTION_ID, id);
	message_add_number(&function, FUNCTION_NAME, pprof_string(tables, name));
	/* Where the two are equal, pprof strips whatever the name has in () or <>. */
	if (!text_equal(name, mangled))
		message_add_number(&function, FUNCTION_SYSTEM_NAME, pprof_string(tables, mangled));
	message_add_number(&function, FUNCTION_FILE, pprof_string(tables, file));
	message_add_number(&function, FUNCTION_START_LINE, first_line);
	message_nest(tables->profile, PROFILE_FUNCTION, &function);
}

static void add_line(struct message *location, uint32_t function, uint32_t number)
{
	struct message line = {};

	message_add_number(&line, LINE_FUNCTION, function);
	message_add_number(&line, LINE_NUMBER, number);
	message_nest(location, LOCATION_LINE, &line);
}

/* The location has its lines already. */
static void add_location(struct pprof_tables *tables, struct message *location, uint32_t id,
			 uint32_t mapping, uint64_t address)
{
	message_add_number(location, LOCATION_ID, id);
	message_add_number(location, LOCATION_MAPPING, mapping);
	message_add_number(location, LOCATION_ADDRESS, address);
	message_nest(tables->profile, PROFILE_LOCATION, location);
}

/* pprof's lines have no file of their own, so a function is listed once for each of its files. */
static uint32_t function_id(struct pprof_tables *tables, const struct function *function,
			    const char *file)
{
	uint32_t id;

	if (take_id(&tables->function_ids, hash_text(function->id, file), &id)) {
		autofree char *name = function_export_name(function, tables->demangle);

		add_function(tables, id, name,
			     function->kind == FUNCTION_NAMED ? function->name : NULL, file,
			     function->first_line);
	}
	return id;
}

static bool has_file_offsets(const struct dso *dso)
{
	return dso->kind == DSO_FILE || dso->kind == DSO_VDSO;
}

/* What is added to a frame's offset to give its address. */
static uint64_t base_of(const struct dso *dso, uint32_t mapping)
{
	return has_file_offsets(dso) ? (uint64_t)mapping << FILE_RANGE_BITS : 0;
}

uint32_t pprof_mapping(struct pprof_tables *tables, const struct dso *dso)
{
	uint32_t id;

	if (take_id(&tables->mapping_ids, dso->serial, &id))
		array_push(&tables->mappings, (struct pprof_range){ dso, .lowest = UINT64_MAX });
	return id;
}

static uint32_t location_id(struct pprof_tables *tables, const struct interval *interval,
			    uint32_t index)
{
	const uint64_t offset = interval->locations.items[index].offset;
	const struct dso *dso = interval_dso(interval, index);
	/* A package's locations are lines, and have no addresses. */
	const bool in_package = dso->kind == DSO_PACKAGE;
	const uint64_t place = in_package ? 0 : offset;
	struct frame_ref ref =
		interval_innermost(interval, index, tables->with_lines || in_package);
	struct message location = {};
	uint32_t id;

	if (!take_id(&tables->location_ids, hash_mix(interval_function_id(interval, ref), offset),
		     &id))
		return id;

	const uint32_t mapping = pprof_mapping(tables, dso);
	struct pprof_range *range = &tables->mappings.items[mapping - 1];

	range->lowest = MIN(range->lowest, place);
	range->highest = MAX(range->highest, place);
	do {
		const struct function function = function_at(interval, frame_in_stack(ref));
		const char *file = ref.frame ? ref.frame->file : NULL;

		add_line(&location, function_id(tables, &function, file),
			 file ? ref.frame->line : 0);
		range->has_lines |= file != NULL;
	} while (frame_step_out(&ref));
	add_location(tables, &location, id, mapping, base_of(dso, mapping) + place);
	return id;
}

uint32_t pprof_location(struct pprof_tables *tables, const struct interval *interval,
			uint32_t location)
{
	if (interval != tables->interval) {
		free(tables->frame_locations);
		tables->frame_locations = mem_alloc(interval->locations.count, sizeof(uint32_t));
		tables->interval = interval;
	}
	if (!tables->frame_locations[location])
		tables->frame_locations[location] = location_id(tables, interval, location);
	return tables->frame_locations[location];
}

uint32_t pprof_cut_location(struct pprof_tables *tables)
{
	struct message location = {};
	uint32_t id, function;

	if (take_id(&tables->location_ids, CUT_KEY, &id)) {
		take_id(&tables->function_ids, CUT_KEY, &function);
		add_function(tables, function, CUT_FRAME_NAME, NULL, NULL, 0);
		add_line(&location, function, 0);
		add_location(tables, &location, id, 0, 0);
	}
	return id;
}

/* Tools that read the binary expect a mapping to start where a loader's would: at a segment. */
static uint64_t first_offset(const struct pprof_range *range)
{
	const struct symbol_info *info = dso_symbol_info(range->dso);
	const uint64_t lowest = MIN(range->lowest, range->highest);

	if (info)
		array_each(segment, &info->segments)
			if (lowest - segment->offset < segment->size)
				return segment->offset - segment->offset % PAGE_BYTES;
	return lowest - lowest % PAGE_BYTES;
}

static void add_mapping(struct pprof_tables *tables, const struct pprof_range *range)
{
	const struct dso *dso = range->dso;
	const struct build_id *known_id = dso_build_id(dso);
	autofree char *build_id = known_id ? build_id_text(known_id) : NULL;
	const uint32_t id = range - tables->mappings.items + 1;
	const uint64_t base = base_of(dso, id), first = first_offset(range);
	struct message mapping = {};

	message_add_number(&mapping, MAPPING_ID, id);
	message_add_number(&mapping, MAPPING_START, base + first);
	message_add_number(&mapping, MAPPING_LIMIT, base + range->highest + 1);
	message_add_number(&mapping, MAPPING_OFFSET, has_file_offsets(dso) ? first : 0);
	message_add_number(&mapping, MAPPING_FILE, pprof_string(tables, dso->path ?: dso->name));
	message_add_number(&mapping, MAPPING_BUILD_ID, pprof_string(tables, build_id));
	/* Or pprof would take names from whatever file has that path on the reader's machine. */
	message_add_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	message_add_number(&mapping, MAPPING_HAS_FILENAMES, range->has_lines);
	message_add_number(&mapping, MAPPING_HAS_LINE_NUMBERS, range->has_lines);
	message_add_number(&mapping, MAPPING_HAS_INLINE_FRAMES, range->has_lines);
	message_nest(tables->profile, PROFILE_MAPPING, &mapping);
}

void pprof_tables_finish(struct pprof_tables *tables)
{
	array_each(mapping, &tables->mappings)
		add_mapping(tables, mapping);
	array_each(text, &tables->strings.texts)
		message_add_bytes(tables->profile, PROFILE_STRING, *text, strlen(*text));
	stringset_deinit(&tables->strings);
	array_free(&tables->mappings);
	free(tables->frame_locations);
	idmap_deinit(&tables->mapping_ids);
	idmap_deinit(&tables->function_ids);
	idmap_deinit(&tables->location_ids);
}
