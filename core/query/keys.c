#include "core/query/keys.h"

#include "core/base/text.h"
#include "core/query/data.h"
#include "core/query/scan.h"
#include "core/symbols/source_paths.h"

#include <inttypes.h>

/* The keys after this one are the screen's own. */
#define LAST_SORT_KEY KEY_WAKER

/* As in JSON: "symbol". */
static const char *key_name(enum key key)
{
	static const char *const names[KEY_COUNT] = {
		[KEY_DSO] = "dso",
		[KEY_SYMBOL] = "symbol",
		[KEY_COMM] = "comm",
		[KEY_PID] = "pid",
		[KEY_TID] = "tid",
		[KEY_CPU] = "cpu",
		[KEY_CORE] = "core",
		[KEY_SOCKET] = "socket",
		[KEY_NODE] = "node",
		[KEY_CGROUP] = "cgroup",
		[KEY_SRCLINE] = "srcline",
		[KEY_SYMBOL_DADDR] = "symbol_daddr",
		[KEY_DCACHELINE] = "dcacheline",
		[KEY_REASON] = "reason",
		[KEY_WAKER] = "waker",
		[KEY_ADDRESS] = "address",
		[KEY_GROUP] = "group",
	};

	return names[key];
}

enum grouping key_grouping(enum key key)
{
	return key == KEY_CORE	   ? GROUP_CORE
	       : key == KEY_SOCKET ? GROUP_SOCKET
	       : key == KEY_NODE   ? GROUP_NODE
				   : GROUPING_COUNT;
}

static bool parse_key(const char *word, enum key *key, struct error *error)
{
	char choices[256], *end = choices;

	if (strcasecmp(word, "sym") == 0)
		word = key_name(KEY_SYMBOL);
	for (*key = 0; *key <= LAST_SORT_KEY; ++*key) {
		if (strcasecmp(word, key_name(*key)) == 0)
			return true;
		end = stpcpy(stpcpy(end, *key ? ", " : ""), key_name(*key));
	}
	return error_usage(error, "unknown sort key '%.100s'; the keys are %s", word, choices);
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

const struct thread *row_thread(const struct row *row)
{
	return &row->interval->threads.items[row->cell->thread];
}

const struct detail *row_detail(const struct row *row)
{
	return row->cell->detail == NO_INDEX ? NULL
					     : &row->interval->details.items[row->cell->detail];
}

struct dso *row_dso(const struct row *row)
{
	return frame_dso(row->interval, row->frame);
}

uint64_t row_address(const struct row *row)
{
	return frame_address(row->interval, row->frame);
}

void row_function(const struct row *row, struct function *function)
{
	function_of_frame(row->interval, row->frame, function);
}

bool row_hottest(const struct row *row, struct function *function)
{
	if (row->hottest_interval)
		function_of_frame(row->hottest_interval, row->hottest_frame, function);
	return row->hottest_interval;
}

static char *id_text(int id)
{
	return id == NO_ID ? NULL : mem_printf("%d", id);
}

static char *symbol_text(const struct row *row, bool demangle)
{
	struct function function;

	row_function(row, &function);
	return function_text(&function, demangle);
}

/* With no line, perf's "??:0" and the function, so that the row still says something. */
static char *source_line_text(const struct row *row, bool demangle)
{
	const char *line = frame_source_line(row->interval, row->frame);

	if (line)
		return mem_strdup(source_names_shorten(line));
	autofree char *symbol = symbol_text(row, demangle);

	return mem_printf("??:0 (%s)", symbol);
}

static char *group_text(const struct row *row, enum key key)
{
	const struct group *group = group_map_find(&row->groups[key_grouping(key)], row->cell->cpu);

	return group ? mem_strdup(group->label) : NULL;
}

char *row_text(const struct row *row, enum key key, bool demangle)
{
	const struct detail *detail = row_detail(row);

	switch (key) {
	case KEY_DSO:
		return mem_strdup(row_dso(row)->name);
	case KEY_SYMBOL:
		return symbol_text(row, demangle);
	case KEY_COMM:
		return mem_strdup(row_thread(row)->comm);
	case KEY_PID:
		return id_text(row_thread(row)->pid);
	case KEY_TID:
		return id_text(row_thread(row)->tid);
	case KEY_CPU:
		return id_text(row->cell->cpu);
	case KEY_CORE:
	case KEY_SOCKET:
	case KEY_NODE:
		return group_text(row, key);
	case KEY_CGROUP:
		return mem_strdup(row_thread(row)->cgroup);
	case KEY_SRCLINE:
		return source_line_text(row, demangle);
	case KEY_SYMBOL_DADDR:
		return data_variable_text(row->interval, detail, demangle);
	case KEY_DCACHELINE:
		return data_line_text(row->interval, detail, demangle);
	case KEY_REASON:
		return detail && detail->reason ? mem_strdup(wait_reason_name(detail->reason))
						: NULL;
	case KEY_WAKER:
		return detail ? mem_strdup(detail->waker) : NULL;
	case KEY_ADDRESS:
		return mem_printf("0x%" PRIx64, frame_address(row->interval, row->frame));
	default:
		return NULL;
	}
}

static uint64_t key_match_id(const struct row *row, enum key key)
{
	struct function function;

	if (key == KEY_DSO)
		return dso_match_id(row_dso(row));
	if (key == KEY_GROUP)
		return row->id;
	if (key == KEY_SYMBOL) {
		row_function(row, &function);
		return function_match_id(&function);
	}

	autofree char *text = row_text(row, key, false);

	return hash_text(0, text);
}

uint64_t row_match_id(const struct row *row, unsigned keys)
{
	uint64_t id = 0;

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (keys & KEY_BIT(key))
			id = hash_mix(id, key_match_id(row, key));
	return id;
}

const char *wait_reason_name(enum wait_reason reason)
{
	static const char *const names[] = {
		[WAIT_NONE] = "-",	[WAIT_RUN_QUEUE] = "run queue", [WAIT_LOCK] = "lock",
		[WAIT_DISK] = "disk",	[WAIT_SLEEP] = "sleep",		[WAIT_NETWORK] = "network",
		[WAIT_POLL] = "poll",	[WAIT_PIPE] = "pipe",		[WAIT_CHILD] = "child",
		[WAIT_OTHER] = "other",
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
