/* ptop maps: a process's mappings, and where the names of each come from or why there are none. */
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/files/moved_text.h"
#include "sources/symbolize/image.h"
#include "tui/cli/commands.h"
#include "tui/cli/symbol_reader.h"
#include "tui/cli/usage.h"
#include "tui/reports/json_values.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

/* What is kept of a DSO's symbols once its tables have been let go. */
struct verdict {
	const char *origin;
	char *build_id, *path, *advice;
	uint32_t generation;
	bool shown;
};

struct mapping {
	struct record_map map; /* as /proc gives it */
	uint64_t dso;	       /* the key of its verdict */
};

struct survey {
	struct record_sink sink;
	struct symbol_options options;
	const char *pid;
	struct symbol_reader reader;
	ARRAY(struct mapping) mappings;
	struct idmap verdicts;
};

static enum dso_kind kind_of(const char *path)
{
	if (path_is_anonymous(path) || text_equal(path, "[heap]") || text_equal(path, "[stack]"))
		return DSO_JIT;
	return *path == '/' ? DSO_FILE : text_equal(path, "[vdso]") ? DSO_VDSO : DSO_UNKNOWN;
}

static uint64_t key_of(const struct record_map *map)
{
	return hash_text(hash_mix(hash_mix(map->id.major, map->id.minor), map->id.inode),
			 map->path);
}

static struct verdict *judge(struct survey *survey, const struct record *noted)
{
	const struct image_use use = { kind_of(noted->map.path), noted->pid, noted->tid,
				       .map = noted->map };
	struct image *image = image_open(&survey->reader.symbolizers.provider, &use);
	struct symbols *symbols = symbol_reader_load(&survey->reader, image, false);
	struct verdict *verdict = NEW(struct verdict);
	CLEANUP(elf_file_close) struct elf_file file;

	*verdict = (struct verdict){ symbols->origin, build_id_text(&symbols->build_id),
				     mem_strdup(symbols->path),
				     .advice = mem_strdup(symbols->advice) };
	if (image_open_code(image, &file))
		verdict->generation = generation_of(file.fd);
	symbols_release(symbols);
	image_close(image);
	return verdict;
}

static void take_mapping(struct record_sink *sink, const struct record *record)
{
	struct survey *survey = CONTAINER_OF(sink, struct survey, sink);
	struct mapping mapping = { record->map, *record->map.path ? key_of(&record->map) : 0 };
	struct record noted = *record;

	mapping.map.path = mem_strdup(record->map.path);
	if (record->map.flags & MAPPING_EXEC) {
		symbolizers_note_mapping(&survey->reader.symbolizers, &noted);
		if (kind_of(noted.map.path) == DSO_JIT)
			mapping.dso = DSO_JIT;
		else if (kind_of(record->map.path) == DSO_JIT) /* a file's code, on huge pages */
			mapping.dso = key_of(&noted.map);
		if (!idmap_find(&survey->verdicts, mapping.dso)) {
			struct verdict *verdict = judge(survey, &noted);

			idmap_put(&survey->verdicts, mapping.dso)->pointer = verdict;
		}
	}
	array_push(&survey->mappings, mapping);
}

static char *permissions_of(const struct record_map *map)
{
	return mem_printf("%c%c%c%c", map->flags & MAPPING_READ ? 'r' : '-',
			  map->flags & MAPPING_WRITE ? 'w' : '-',
			  map->flags & MAPPING_EXEC ? 'x' : '-',
			  map->flags & MAPPING_SHARED ? 's' : 'p');
}

static void print_json(const struct record_map *map, const struct verdict *verdict)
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
			    verdict->generation ? json_integer(verdict->generation) : json_null());
	json_object_set_new(line, "path",
			    json_take_text(length ? mem_strndup(map->path, length) : NULL));
	json_object_set_new(line, "deleted", json_boolean(map->path[length]));
	json_object_set_new(line, "build_id", json_of_text(verdict->build_id));
	json_object_set_new(line, "symbols", json_of_text(verdict->origin));
	json_object_set_new(line, "symbols_path", json_of_text(verdict->path));
	json_object_set_new(line, "advice", json_of_text(verdict->advice));
	json_write_line(line, stdout);
}

static void print_detail(const char *label, const char *text)
{
	autofree char *shown = text ? text_printable(text) : NULL;

	if (shown)
		printf("    %-9s %s\n", label, shown);
}

static void print_text(const struct record_map *map, struct verdict *verdict)
{
	autofree char *permissions = permissions_of(map);
	autofree char *path = text_printable(map->path);
	autofree char *origin = verdict->path ? mem_printf("%s, %s", verdict->origin, verdict->path)
					      : mem_strdup(verdict->origin);

	printf("%012" PRIx64 "-%012" PRIx64 " %s %08" PRIx64 " %02x:%02x %*" PRIu64 "%s%s\n",
	       map->start, map->end, permissions, map->offset, map->id.major, map->id.minor,
	       *path ? -9 : 0, map->id.inode, *path ? " " : "", path);
	if (!(map->flags & MAPPING_EXEC) || verdict->shown)
		return;
	verdict->shown = true;
	print_detail("build id", verdict->build_id);
	print_detail("symbols", origin);
	print_detail("advice", verdict->advice);
}

static bool run(struct survey *survey, int pid, struct error *error)
{
	struct process_status status;

	if (!process_read_status(pid, &status))
		return error_usage(error, "there is no process '%s'; ps lists those that run",
				   survey->pid);
	if (!process_read_mappings(status.pid, &survey->sink))
		return error_set(error, "cannot read the mappings of process %d: %m%s", pid,
				 geteuid() ? "; try as root" : "");
	if (!survey->mappings.count)
		return error_set(error, "process %d has no mappings: it %s", pid,
				 status.kernel_thread ? "is a kernel thread" : "has exited");
	array_each(mapping, &survey->mappings) {
		struct verdict none = {}, *verdict = idmap_pointer(&survey->verdicts, mapping->dso);

		if (survey->options.json)
			print_json(&mapping->map, verdict ? verdict : &none);
		else
			print_text(&mapping->map, verdict ? verdict : &none);
	}
	return usage_flush_output(error);
}

static void survey_deinit(struct survey *survey)
{
	array_each(mapping, &survey->mappings)
		free((char *)mapping->map.path);
	array_each(entry, &survey->verdicts.entries) {
		struct verdict *verdict = entry->pointer;

		free(verdict->build_id);
		free(verdict->path);
		free(verdict->advice);
		free(verdict);
	}
	array_free(&survey->mappings);
	idmap_deinit(&survey->verdicts);
	symbol_reader_deinit(&survey->reader);
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct survey *survey = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &survey->options;
	else if (key == ARGP_KEY_ARG && survey->pid)
		usage_fail("maps takes one pid, but '%s' follows it", argument);
	else if (key == ARGP_KEY_ARG)
		survey->pid = argument;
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
	struct survey survey = { .sink = { take_mapping } };
	struct error error = {};
	uint64_t pid;

	usage_parse(&argp, "ptop maps", argc, argv, &survey);
	if (!survey.pid)
		usage_fail("maps needs a pid, as in: ptop maps 1");
	if (!text_to_u64(survey.pid, 10, &pid) || pid > INT_MAX)
		usage_fail("'%s' is no pid; give a number, as in: ptop maps 1", survey.pid);
	symbol_reader_init(&survey.reader, &survey.options);

	const bool done = run(&survey, (int)pid, &error);

	survey_deinit(&survey);
	return done ? EXIT_SUCCESS : usage_report(&error);
}
