#include "core/query/keys.h"

#include "core/model/dso_symbols.h"
#include "core/query/waits.h"
#include "core/symbols/names.h"
#include "core/symbols/source_paths.h"

#include <inttypes.h>

const struct thread *row_thread(const struct row *row)
{
	return &row->interval->threads.items[row->cell->thread];
}

const struct detail *row_detail(const struct row *row)
{
	return cell_detail(row->interval, row->cell);
}

struct dso *row_dso(const struct row *row)
{
	return interval_dso(row->interval, row->frame.location);
}

uint64_t row_address(const struct row *row)
{
	return interval_address(row->interval, row->frame.location);
}

void row_function(const struct row *row, struct function *function)
{
	*function = function_at(row->interval, row->frame);
}

bool row_hottest(const struct row *row, struct function *function)
{
	if (row->hottest_interval)
		*function = function_at(row->hottest_interval,
					(struct frame_ref){ .location = row->hottest_location });
	return row->hottest_interval;
}

static uint64_t dso_id(const struct row *row)
{
	return row_dso(row)->serial;
}

static char *dso_text(const struct row *row, UNUSED bool demangle)
{
	return mem_strdup(row_dso(row)->name);
}

static uint64_t dso_match(const struct row *row)
{
	return dso_match_id(row_dso(row));
}

static uint64_t function_id(const struct row *row)
{
	return interval_function_id(row->interval, row->frame);
}

static char *function_name(const struct row *row, bool demangle)
{
	const struct function function = function_at(row->interval, row->frame);

	return function_text(&function, demangle);
}

static uint64_t function_match(const struct row *row)
{
	const struct function function = function_at(row->interval, row->frame);

	return function_match_id(&function);
}

/* A symbol is the function of a location as a whole. */
#define COMPILED(of)                                                                               \
	(&(struct row){ .interval = (of)->interval, .frame.location = (of)->frame.location })

static uint64_t symbol_id(const struct row *row)
{
	return function_id(COMPILED(row));
}

static char *symbol_text(const struct row *row, bool demangle)
{
	return function_name(COMPILED(row), demangle);
}

static uint64_t symbol_match(const struct row *row)
{
	return function_match(COMPILED(row));
}

static uint64_t address_id(const struct row *row)
{
	return hash_mix(dso_id(row), row->interval->locations.items[row->frame.location].offset);
}

static char *address_text(const struct row *row, UNUSED bool demangle)
{
	return mem_printf("0x%" PRIx64, row_address(row));
}

/* The frame that has the row's line, if that is known. */
static const struct frame *line_of(const struct row *row)
{
	const struct frame *frame =
		row->frame.frame ?: row->interval->answers->frames[row->frame.location];

	return frame && frame->file && (frame->line || row_dso(row)->kind != DSO_PACKAGE) ? frame
											  : NULL;
}

/* Code with no line is still told apart by function. */
static uint64_t srcline_id(const struct row *row)
{
	const struct frame *frame = line_of(row);

	if (!frame)
		return function_id(row);
	/* Distributions' paths are relative to each package's own folder. */
	return hash_text(hash_mix(frame->line, *frame->file == '/' ? 0 : dso_id(row)), frame->file);
}

/* With no line, perf's "??:0" and the function, so that the row still says something. */
static char *srcline_text(const struct row *row, bool demangle)
{
	const struct frame *frame = line_of(row);

	if (frame)
		return mem_printf("%s:%u",
				  source_paths_shorten(row_dso(row)->symbols->paths, frame->file),
				  frame->line);

	autofree char *symbol = function_name(row, demangle);

	return mem_printf("??:0 (%s)", symbol);
}

static char *number_text(int number)
{
	return number == NO_ID ? NULL : mem_printf("%d", number);
}

static uint64_t comm_id(const struct row *row)
{
	return hash_text(0, row_thread(row)->comm);
}

static char *comm_text(const struct row *row, UNUSED bool demangle)
{
	return mem_strdup(row_thread(row)->comm);
}

/* A kernel thread has none, and a process may be gone before it is read. */
static const char *cmdline_of(const struct row *row)
{
	return row_thread(row)->cmdline ?: row_thread(row)->process_comm;
}

static uint64_t cmdline_id(const struct row *row)
{
	return hash_text(0, cmdline_of(row));
}

static char *cmdline_text(const struct row *row, UNUSED bool demangle)
{
	return mem_strdup(cmdline_of(row));
}

static uint64_t pid_id(const struct row *row)
{
	return hash_mix(row_thread(row)->life, row_thread(row)->pid);
}

static char *pid_text(const struct row *row, UNUSED bool demangle)
{
	return number_text(row_thread(row)->pid);
}

static uint64_t process_id(const struct row *row)
{
	return row_thread(row)->short_lived ?: pid_id(row);
}

static uint64_t process_match(const struct row *row)
{
	return row_thread(row)->short_lived ?: (uint64_t)row_thread(row)->pid;
}

static uint64_t tid_id(const struct row *row)
{
	return hash_mix(row_thread(row)->life, row_thread(row)->tid);
}

static char *tid_text(const struct row *row, UNUSED bool demangle)
{
	return number_text(row_thread(row)->tid);
}

static uint64_t cgroup_id(const struct row *row)
{
	return hash_text(0, row_thread(row)->cgroup);
}

static char *cgroup_text(const struct row *row, UNUSED bool demangle)
{
	return mem_strdup(row_thread(row)->cgroup);
}

static char *cpu_text(const struct row *row, UNUSED bool demangle)
{
	return number_text(row->cell->cpu);
}

static uint64_t reason_id(const struct row *row)
{
	return wait_reason_of(row->interval, row->cell);
}

static char *reason_text(const struct row *row, UNUSED bool demangle)
{
	return reason_id(row) ? mem_strdup(wait_reason_name(reason_id(row))) : NULL;
}

static uint64_t waker_id(const struct row *row)
{
	return hash_text(0, row_detail(row) ? row_detail(row)->waker : NULL);
}

static char *waker_text(const struct row *row, UNUSED bool demangle)
{
	return row_detail(row) ? mem_strdup(row_detail(row)->waker) : NULL;
}

static bool find_caller(const struct row *row, enum key key, struct frame_ref *caller)
{
	return (key == KEY_CALLER ? wait_caller : wait_waker_caller)(row->interval, row->cell,
								     caller);
}

bool row_caller(const struct row *row, enum key key, struct function *function)
{
	struct frame_ref caller;
	const bool found = find_caller(row, key, &caller);

	if (found)
		*function = function_at(row->interval, caller);
	return found;
}

bool row_was_released(const struct row *row)
{
	struct frame_ref caller;

	return (reason_id(row) == WAIT_LOCK || reason_id(row) == WAIT_GIL) &&
	       find_caller(row, KEY_WAKER_CALLER, &caller);
}

/* Defines the id, the text and the match id of a key that is a wait's function. */
#define DEFINE_CALLER_KEY(name, key)                                                               \
	static uint64_t name##_id(const struct row *row)                                           \
	{                                                                                          \
		struct frame_ref caller;                                                           \
		return find_caller(row, key, &caller)                                              \
			       ? interval_function_id(row->interval, caller)                       \
			       : 0;                                                                \
	}                                                                                          \
	static char *name##_text(const struct row *row, bool demangle)                             \
	{                                                                                          \
		struct function function;                                                          \
		return row_caller(row, key, &function) ? function_text(&function, demangle)        \
						       : NULL;                                     \
	}                                                                                          \
	static uint64_t name##_match(const struct row *row)                                        \
	{                                                                                          \
		struct function function;                                                          \
		return row_caller(row, key, &function) ? function_match_id(&function) : 0;         \
	}

DEFINE_CALLER_KEY(caller, KEY_CALLER)
DEFINE_CALLER_KEY(waker_caller, KEY_WAKER_CALLER)

enum {
	CACHE_LINE = 64
};

static const struct dso *dso_of(const struct interval *interval, const struct detail *detail)
{
	return detail->dso == NO_INDEX ? NULL : interval->dsos.items[detail->dso];
}

/* The variable at the detail's address; or NULL. */
static const struct frame *find_variable(const struct interval *interval,
					 const struct detail *detail)
{
	const struct frame *variable =
		detail->location == NO_INDEX ? NULL : interval->answers->frames[detail->location];

	return variable && variable->kind == FUNCTION_NAMED ? variable : NULL;
}

/* Identifies the file behind the memory, wherever that was mapped, or else its process. */
static uint64_t memory_id(const struct interval *interval, const struct detail *detail)
{
	const struct dso *dso = dso_of(interval, detail);

	if (detail->pid != NO_ID || !dso)
		return hash_mix(detail->level, detail->pid);
	return hash_mix(hash_mix(hash_mix(dso->id.major, dso->id.minor), dso->id.inode),
			dso->id.inode ? dso->id.generation : dso->serial);
}

static char *name_of(const struct frame *variable, bool demangle)
{
	return demangle ? name_demangle(variable->name) : mem_strdup(variable->name);
}

static char *place_text(const struct interval *interval, const struct detail *detail,
			uint64_t offset)
{
	const struct dso *dso = dso_of(interval, detail);

	if (detail->pid == NO_ID && dso)
		return mem_printf("%s+0x%" PRIx64, dso->name, offset);
	return mem_printf("[%s:%d]+0x%" PRIx64, detail->level == '.' ? "anon" : "unmapped",
			  detail->pid, offset);
}

static const struct detail *data_of(const struct row *row)
{
	const struct detail *detail = row_detail(row);

	return detail && detail->level ? detail : NULL;
}

static uint64_t data_variable_id(const struct row *row)
{
	const struct detail *detail = data_of(row);

	if (!detail)
		return 0;

	const struct frame *variable = find_variable(row->interval, detail);

	return variable ? hash_mix(dso_of(row->interval, detail)->serial, variable->start)
			: hash_mix(memory_id(row->interval, detail), detail->offset);
}

static char *data_variable_text(const struct row *row, bool demangle)
{
	const struct detail *detail = data_of(row);

	if (!detail)
		return NULL;

	const struct frame *variable = find_variable(row->interval, detail);

	return variable ? name_of(variable, demangle)
			: place_text(row->interval, detail, detail->offset);
}

static uint64_t data_line_id(const struct row *row)
{
	const struct detail *detail = data_of(row);

	return detail ? hash_mix(memory_id(row->interval, detail), detail->offset / CACHE_LINE) : 0;
}

static char *data_line_text(const struct row *row, bool demangle)
{
	const struct detail *detail = data_of(row);

	if (!detail)
		return NULL;

	const uint64_t into_line = detail->offset % CACHE_LINE;
	const struct frame *variable = find_variable(row->interval, detail);

	if (!variable)
		return place_text(row->interval, detail, detail->offset - into_line);

	const uint64_t offset = interval_address(row->interval, detail->location) - variable->start;
	autofree char *name = name_of(variable, demangle);

	/* A variable that starts inside the line is named from its own start. */
	return mem_printf("%s+0x%" PRIx64, name, offset - MIN(offset, into_line));
}

static uint64_t own_id(const struct row *row)
{
	return row->id;
}

const struct sort_key key_table[KEY_COUNT] = {
	[KEY_DSO] = { "dso", "DSO", KEY_OF_FRAME, dso_text, dso_id, .match_id = dso_match },
	[KEY_SYMBOL] = { "symbol", "symbol", KEY_OF_FRAME, symbol_text, symbol_id, symbol_match,
			 .alias = "sym" },
	[KEY_FUNCTION] = { "function", "function", KEY_OF_FRAME, function_name, function_id,
			   function_match, .load_flags = LOAD_LINES },
	[KEY_COMM] = { "comm", "command", KEY_OF_THREAD, comm_text, .id = comm_id },
	[KEY_CMDLINE] = { "cmdline", "command line", KEY_OF_THREAD, cmdline_text,
			  .id = cmdline_id },
	[KEY_PID] = { "pid", "pid", KEY_OF_THREAD, pid_text, pid_id, .is_number = true },
	[KEY_TID] = { "tid", "tid", KEY_OF_THREAD, tid_text, tid_id, .is_number = true },
	[KEY_CPU] = { "cpu", "CPU", KEY_OF_CPU, cpu_text, .is_number = true },
	[KEY_CORE] = { "core", "core", KEY_OF_CPU_GROUP, .grouping = GROUP_CORE },
	[KEY_SOCKET] = { "socket", "socket", KEY_OF_CPU_GROUP, .grouping = GROUP_SOCKET },
	[KEY_NODE] = { "node", "node", KEY_OF_CPU_GROUP, .grouping = GROUP_NODE },
	[KEY_CGROUP] = { "cgroup", "cgroup", KEY_OF_THREAD, cgroup_text, .id = cgroup_id },
	[KEY_SRCLINE] = { "srcline", "source line", KEY_OF_FRAME, srcline_text, srcline_id,
			  .load_flags = LOAD_LINES },
	[KEY_SYMBOL_DADDR] = { "symbol_daddr", "variable", KEY_OF_DATA, data_variable_text,
			       data_variable_id, .load_flags = LOAD_VARIABLES },
	[KEY_DCACHELINE] = { "dcacheline", "cache line", KEY_OF_DATA, data_line_text, data_line_id,
			     .load_flags = LOAD_VARIABLES },
	[KEY_REASON] = { "reason", "reason", KEY_OF_WAIT, reason_text, .id = reason_id },
	[KEY_WAKER] = { "waker", "woken by", KEY_OF_WAIT, waker_text, .id = waker_id },
	[KEY_CALLER] = { "caller", "caller", KEY_OF_WAIT, caller_text, caller_id, caller_match,
			 .load_flags = LOAD_LINES },
	[KEY_WAKER_CALLER] = { "waker_caller", "waker's caller", KEY_OF_WAIT, waker_caller_text,
			       waker_caller_id, waker_caller_match, .load_flags = LOAD_LINES },
	[KEY_ADDRESS] = { "address", "address", KEY_OF_FRAME, address_text, address_id,
			  .internal = true },
	[KEY_GROUP] = { "group", "group", KEY_OF_CPU_GROUP, .match_id = own_id,
			.grouping = GROUPING_COUNT, .internal = true },
	[KEY_PROCESS] = { "process", "process", KEY_OF_THREAD, pid_text, process_id, process_match,
			  .internal = true },
};

_Static_assert(KEY_COUNT <= 32, "a set of keys is an unsigned");

unsigned keys_of(enum key_subject subject)
{
	unsigned keys = 0;

	for (enum key key = 0; key < KEY_COUNT; key++)
		keys |= key_table[key].subject == subject ? KEY_BIT(key) : 0;
	return keys;
}

unsigned keys_load_flags(unsigned keys)
{
	unsigned flags = 0;

	for (enum key key = 0; key < KEY_COUNT; key++)
		flags |= keys & KEY_BIT(key) ? key_table[key].load_flags : 0;
	return flags;
}

enum grouping key_grouping(enum key key)
{
	return key_table[key].subject == KEY_OF_CPU_GROUP ? key_table[key].grouping
							  : GROUPING_COUNT;
}

static char *key_names(void)
{
	char *names = NULL;

	for (enum key key = 0; key < KEY_COUNT; key++) {
		if (!key_table[key].internal) {
			autofree char *earlier = names;

			names = mem_printf("%s%s%s", earlier ?: "", earlier ? ", " : "",
					   key_table[key].name);
		}
	}
	return names;
}

static bool parse_key(const char *word, enum key *key, struct error *error)
{
	for (*key = 0; *key < KEY_COUNT; ++*key) {
		const struct sort_key *known = &key_table[*key];

		if (!known->internal && (strcasecmp(word, known->name) == 0 ||
					 (known->alias && strcasecmp(word, known->alias) == 0)))
			return true;
	}

	autofree char *names = key_names();

	return error_usage(error, "unknown sort key '%.100s'; the keys are %s", word, names);
}

bool key_list_parse(struct key_list *list, const char *text, struct error *error)
{
	autofree char *copy = mem_strdup(text);
	char *rest;
	enum key key;

	list->count = 0;
	for (const char *word = strtok_r(copy, ", ", &rest); word;
	     word = strtok_r(NULL, ", ", &rest)) {
		if (!parse_key(word, &key, error))
			return false;
		if (!(key_list_bits(list) & KEY_BIT(key)))
			list->keys[list->count++] = key;
	}
	return list->count || parse_key(text, &key, error);
}

unsigned key_list_bits(const struct key_list *list)
{
	unsigned bits = 0;

	for (size_t i = 0; i < list->count; i++)
		bits |= KEY_BIT(list->keys[i]);
	return bits;
}

char *row_text(const struct row *row, enum key key, bool demangle)
{
	if (key_table[key].text)
		return key_table[key].text(row, demangle);

	const enum grouping grouping = key_grouping(key);
	const struct group *group = grouping < GROUPING_COUNT
					    ? group_map_find(&row->groups[grouping], row->cell->cpu)
					    : NULL;

	return group ? mem_strdup(group->label) : NULL;
}

static uint64_t text_id(const struct row *row, enum key key)
{
	autofree char *text = row_text(row, key, false);

	return hash_text(0, text);
}

uint64_t row_keys_id(const struct row *row, unsigned keys)
{
	uint64_t id = 0;

	for (; keys; keys &= keys - 1) {
		const enum key key = __builtin_ctz(keys);

		id = hash_mix(id, key_table[key].id ? key_table[key].id(row) : text_id(row, key));
	}
	return id;
}

uint64_t row_match_id(const struct row *row, unsigned keys)
{
	uint64_t id = 0;

	for (; keys; keys &= keys - 1) {
		const enum key key = __builtin_ctz(keys);

		id = hash_mix(id, key_table[key].match_id ? key_table[key].match_id(row)
							  : text_id(row, key));
	}
	return id;
}

const char *wait_reason_name(enum wait_reason reason)
{
	static const char *const names[] = {
		[WAIT_NONE] = "-",	[WAIT_RUN_QUEUE] = "run queue", [WAIT_LOCK] = "lock",
		[WAIT_DISK] = "disk",	[WAIT_SLEEP] = "sleep",		[WAIT_NETWORK] = "network",
		[WAIT_POLL] = "poll",	[WAIT_PIPE] = "pipe",		[WAIT_CHILD] = "child",
		[WAIT_OTHER] = "other", [WAIT_THROTTLED] = "throttled", [WAIT_GIL] = "gil",
	};

	return names[reason];
}

char *cgroup_label(const char *path)
{
	enum {
		CONTAINER_ID = 64,
		SHORT_ID = 12
	};
	const char *id = NULL;

	/* Every runtime puts 64 hex digits in the path. The innermost is the process's own. */
	for (const char *at = path; at && *at;) {
		const size_t digits = strspn(at, "0123456789abcdef");

		id = digits == CONTAINER_ID ? at : id;
		at += MAX(digits, 1);
	}
	return id ? mem_strndup(id, SHORT_ID) : mem_strdup(path);
}
