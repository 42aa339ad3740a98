/* ptop maps: a process's mappings, and where the names of each come from or why there are none. */
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "core/collect/dsos.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/moved_text.h"
#include "sources/symbolize/files/paths.h"
#include "tui/cli/commands.h"
#include "tui/cli/symbol_reader.h"
#include "tui/cli/usage.h"
#include "tui/reports/json_values.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

/* What is kept of a DSO's symbols once its tables have been freed. */
struct dso_summary {
	const char *origin;
	char *build_id, *path, *advice;
	uint32_t generation;
	bool shown;
};

struct listed_mapping {
	struct record_map map; /* as /proc gives it */
	uint64_t dso;	       /* the key of its summary */
};

struct maps_listing {
	struct record_sink sink;
	struct symbol_options options;
	const char *pid;
	struct symbol_reader reader;
	ARRAY(struct listed_mapping) mappings;
	struct idmap summaries;
};

static enum dso_kind kind_of(const char *path)
{
	if (path_is_anonymous(path) || text_equal(path, "[heap]") || text_equal(path, "[stack]"))
		return DSO_JIT;
	return *path == '/' ? DSO_FILE : text_equal(path, "[vdso]") ? DSO_VDSO : DSO_UNKNOWN;
}

static uint64_t key_of(const struct record_map *map)
{
	return hash_text(hash_mix(hash_mix(hash_mix(map->id.major, map->id.minor), map->id.inode),
				  map_member_key(map)),
			 map->path);
}

static struct dso_summary *summarize(struct maps_listing *maps, const struct record *noted)
{
	const struct dso_user user = { kind_of(noted->map.path), noted->pid, noted->tid,
				       .map = noted->map };
	struct symbolizer_factory *factory = symbolizers_factory(maps->reader.symbolizers);
	struct symbolizer *symbolizer = factory->open(factory, &user);
	struct dso_summary *summary = NEW(struct dso_summary);
	uint32_t generation;
	struct symbols *symbols =
		symbolizers_read(symbolizer, 0, maps->options.debuginfod, &generation);
	const struct symbol_info *info = &symbols->info;

	*summary = (struct dso_summary){ info->origin, build_id_text(&info->build_id),
					 mem_strdup(info->path), mem_strdup(info->advice),
					 .generation = generation };
	symbols_release(symbols);
	symbolizer->ops->close(symbolizer);
	return summary;
}

static void take_mapping(struct record_sink *sink, const struct record *record)
{
	struct maps_listing *maps = CONTAINER_OF(sink, struct maps_listing, sink);
	struct listed_mapping mapping = { record->map,
					  *record->map.path ? key_of(&record->map) : 0 };
	struct record noted = *record;

	mapping.map.path = mem_strdup(record->map.path);
	if (record->map.flags & MAPPING_EXEC) {
		symbolizers_note_mapping(maps->reader.symbolizers, &noted);
		if (kind_of(noted.map.path) == DSO_JIT)
			mapping.dso = DSO_JIT;
		else if (kind_of(record->map.path) == DSO_JIT) /* a file's code, on huge pages */
			mapping.dso = key_of(&noted.map);
		if (!idmap_find(&maps->summaries, mapping.dso)) {
			struct dso_summary *summary = summarize(maps, &noted);

			idmap_put(&maps->summaries, mapping.dso)->pointer = summary;
		}
	}
	array_push(&maps->mappings, mapping);
}

static char *permissions_of(const struct record_map *map)
{
	return mem_printf("%c%c%c%c", map->flags & MAPPING_READ ? 'r' : '-',
			  map->flags & MAPPING_WRITE ? 'w' : '-',
			  map->flags & MAPPING_EXEC ? 'x' : '-',
			  map->flags & MAPPING_SHARED ? 's' : 'p');
}

static void print_json(const struct record_map *map, const struct dso_summary *summary)
{
	const size_t length = path_length_undeleted(map->path);
	json_t *line = json_object();

	json_object_set_new(line, "start", json_of_address(map->start));
	json_object_set_new(line, "end", json_of_address(map->end));
	json_object_set_new(line, "permissions", json_take_text(permissions_of(map)));
	json_object_set_new(line, "offset", json_of_address(map->offset));
	json_object_set_new(line, "major", json_integer(map->id.major));
	json_object_set_new(line, "minor", json_integer(map->id.minor));
	json_object_set_new(line, "inode", json_integer((json_int_t)map->id.inode));
	json_object_set_new(line, "generation",
			    summary->generation ? json_integer(summary->generation) : json_null());
	json_object_set_new(line, "path",
			    json_take_text(length ? mem_strndup(map->path, length) : NULL));
	json_object_set_new(line, "deleted", json_boolean(map->path[length]));
	json_object_set_new(line, "build_id", json_of_text(summary->build_id));
	json_object_set_new(line, "symbols", json_of_text(summary->origin));
	json_object_set_new(line, "symbols_path", json_of_text(summary->path));
	json_object_set_new(line, "advice", json_of_text(summary->advice));
	json_write_line(line, stdout);
}

static void print_detail(const char *label, const char *text)
{
	autofree char *shown = text ? text_printable(text) : NULL;

	if (shown)
		printf("    %-9s %s\n", label, shown);
}

static void print_text(const struct record_map *map, struct dso_summary *summary)
{
	autofree char *permissions = permissions_of(map);
	autofree char *path = text_printable(map->path);
	autofree char *origin = summary->path ? mem_printf("%s, %s", summary->origin, summary->path)
					      : mem_strdup(summary->origin);

	printf("%012" PRIx64 "-%012" PRIx64 " %s %08" PRIx64 " %02x:%02x %*" PRIu64 "%s%s\n",
	       map->start, map->end, permissions, map->offset, map->id.major, map->id.minor,
	       *path ? -9 : 0, map->id.inode, *path ? " " : "", path);
	if (!(map->flags & MAPPING_EXEC) || summary->shown)
		return;
	summary->shown = true;
	print_detail("build id", summary->build_id);
	print_detail("symbols", origin);
	print_detail("advice", summary->advice);
}

static bool run(struct maps_listing *maps, int pid, struct error *error)
{
	struct process_status status;

	if (!process_read_status(pid, &status))
		return error_usage(error, "there is no process '%s'; ps lists those that run",
				   maps->pid);
	if (!process_read_mappings(status.pid, &maps->sink))
		return error_set(error, "cannot read the mappings of process %d: %m%s", pid,
				 geteuid() ? "; try as root" : "");
	if (!maps->mappings.count)
		return error_set(error, "process %d has no mappings: it %s", pid,
				 status.kernel_thread ? "is a kernel thread" : "has exited");
	array_each(mapping, &maps->mappings) {
		struct dso_summary none = {},
				   *summary = idmap_pointer(&maps->summaries, mapping->dso);

		if (maps->options.json)
			print_json(&mapping->map, summary ? summary : &none);
		else
			print_text(&mapping->map, summary ? summary : &none);
	}
	return usage_flush_output(error);
}

static void maps_deinit(struct maps_listing *maps)
{
	array_each(mapping, &maps->mappings)
		free((char *)mapping->map.path);
	array_each(entry, &maps->summaries.entries) {
		struct dso_summary *summary = entry->pointer;

		free(summary->build_id);
		free(summary->path);
		free(summary->advice);
		free(summary);
	}
	array_free(&maps->mappings);
	idmap_deinit(&maps->summaries);
	symbol_reader_deinit(&maps->reader);
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct maps_listing *maps = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &maps->options;
	else if (key == ARGP_KEY_ARG && maps->pid)
		usage_fail("maps takes one pid, but '%s' follows it", argument);
	else if (key == ARGP_KEY_ARG)
		maps->pid = argument;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

int maps_command(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &symbol_argp }, {} };
	static const struct argp argp = {
		NULL, parse_option, "PID",
		"Lists a process's mappings, and where the names of their code come from.",
		.children = children
	};
	struct maps_listing maps = { .sink = { take_mapping } };
	struct error error = {};
	uint64_t pid;

	usage_parse(&argp, "ptop maps", argc, argv, &maps);
	if (!maps.pid)
		usage_fail("maps needs a pid, as in: ptop maps 1");
	if (!text_to_u64(maps.pid, 10, &pid) || pid > INT_MAX)
		usage_fail("'%s' is no pid; give a number, as in: ptop maps 1", maps.pid);
	symbol_reader_init(&maps.reader, &maps.options);

	const bool done = run(&maps, (int)pid, &error);

	maps_deinit(&maps);
	return done ? EXIT_SUCCESS : usage_report(&error);
}
