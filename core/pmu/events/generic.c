#include "core/pmu/events/generic.h"

#include "core/base/text.h"

#include <inttypes.h>

enum {
	SPELLINGS = 5,
	LOADS = 1,
	STORES = 2,
	PREFETCHES = 4,
	OPERATION_SHIFT = 8,
	RESULT_SHIFT = 16,
};

/* Each table is in the kernel's order, and the first spelling is the one that is shown. */
struct cache_word {
	const char *spellings[SPELLINGS];
	unsigned operations; /* for a cache, the operations that are valid */
};

static const struct cache_word caches[] = {
	{ { "L1-dcache", "l1-d", "l1d", "L1-data" }, LOADS | STORES | PREFETCHES },
	{ { "L1-icache", "l1-i", "l1i", "L1-instruction" }, LOADS | PREFETCHES },
	{ { "LLC", "L2" }, LOADS | STORES | PREFETCHES },
	{ { "dTLB", "d-tlb", "Data-TLB" }, LOADS | STORES | PREFETCHES },
	{ { "iTLB", "i-tlb", "Instruction-TLB" }, LOADS },
	{ { "branch", "branches", "bpu", "btb", "bpc" }, LOADS },
	{ { "node" }, LOADS | STORES | PREFETCHES },
};

static const struct cache_word operations[] = {
	{ .spellings = { "load", "loads", "read" } },
	{ .spellings = { "store", "stores", "write" } },
	{ .spellings = { "prefetch", "prefetches", "speculative-read", "speculative-load" } },
};

static const struct cache_word results[] = {
	{ .spellings = { "refs", "Reference", "ops", "access" } },
	{ .spellings = { "misses", "miss" } },
};

/* Steps over one of the words and returns its index, or returns -1. */
static int take_word(const char **text, const struct cache_word *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < SPELLINGS && words[i].spellings[j]; j++) {
			const size_t length = strlen(words[i].spellings[j]);

			if (strncasecmp(*text, words[i].spellings[j], length) == 0 &&
			    ((*text)[length] == '-' || (*text)[length] == '\0')) {
				*text += length;
				return (int)i;
			}
		}
	return -1;
}

bool cache_event_parse(const char *name, uint64_t *config)
{
	const int cache = take_word(&name, caches, COUNT_OF(caches));
	int operation = -1, result = -1;

	if (cache < 0)
		return false;
	while (*name == '-') {
		const char *word = ++name;

		if (operation < 0)
			operation = take_word(&name, operations, COUNT_OF(operations));
		if (name == word && result < 0)
			result = take_word(&name, results, COUNT_OF(results));
		if (name == word)
			return false;
	}
	*config = cache | MAX(operation, 0) << OPERATION_SHIFT | MAX(result, 0) << RESULT_SHIFT;
	return true;
}

static bool cache_event_exists(uint64_t config)
{
	const uint8_t cache = config, operation = config >> OPERATION_SHIFT;

	return cache < COUNT_OF(caches) && operation < COUNT_OF(operations) &&
	       config >> RESULT_SHIFT < COUNT_OF(results) &&
	       caches[cache].operations >> operation & 1;
}

static char *cache_event_name(uint64_t config)
{
	const char *cache = caches[(uint8_t)config].spellings[0];
	const struct cache_word *operation = &operations[(uint8_t)(config >> OPERATION_SHIFT)];

	if (config >> RESULT_SHIFT)
		return mem_printf("%s-%s-misses", cache, operation->spellings[0]);
	return mem_printf("%s-%s", cache, operation->spellings[1]);
}

char *cache_event_name_at(size_t index)
{
	for (uint64_t cache = 0; cache < COUNT_OF(caches); cache++)
		for (uint64_t operation = 0; operation < COUNT_OF(operations); operation++)
			for (uint64_t result = 0; result < COUNT_OF(results); result++) {
				const uint64_t config = cache | operation << OPERATION_SHIFT |
							result << RESULT_SHIFT;

				if (cache_event_exists(config) && index-- == 0)
					return cache_event_name(config);
			}
	return NULL;
}

enum {
	READ = 1,
	WRITE = 2,
	EXECUTE = 4,
	BREAKPOINT_LENGTH_LIMIT = 8,
};

static const char access_letters[] = "rwx"; /* in the order of their bits */

bool breakpoint_parse(const char *address, const char *length, const char *access,
		      struct event_code *code, struct error *error)
{
	*code = (struct event_code){ .type = EVENT_BREAKPOINT };
	if (!text_to_u64(address, 0, &code->config1))
		return error_usage(error, "'%s' is no address; write one as in mem:0x1000",
				   address);
	for (const char *letter = access ? access : "rw"; *letter; letter++) {
		const char *known = strchr(access_letters, *letter);

		if (!known || strchr(letter + 1, *letter))
			return error_usage(error, "the access is r, w, rw or x, not '%s'", access);
		code->breakpoint_type |= READ << (known - access_letters);
	}
	code->config2 = code->breakpoint_type == EXECUTE ? sizeof(long) : sizeof(int);
	if (length && (!text_to_u64(length, 0, &code->config2) || !code->config2 ||
		       code->config2 > BREAKPOINT_LENGTH_LIMIT))
		return error_usage(error, "the length is 1 to %d bytes, not '%s'",
				   BREAKPOINT_LENGTH_LIMIT, length);
	return true;
}

static char *breakpoint_name(const struct event_code *code)
{
	return mem_printf("mem:0x%" PRIx64 "/%" PRIu64 ":%s%s%s", code->config1, code->config2,
			  code->breakpoint_type & READ ? "r" : "",
			  code->breakpoint_type & WRITE ? "w" : "",
			  code->breakpoint_type & EXECUTE ? "x" : "");
}

static const struct generic_event hardware[] = {
	{ "cycles", "cpu-cycles", "CPU cycles, at the speed that the CPU is running" },
	{ "instructions", NULL, "Instructions retired" },
	{ "cache-references", NULL, NULL }, /* cache_level.c describes these two */
	{ "cache-misses", NULL, NULL },
	{ "branches", "branch-instructions", "Branch instructions retired" },
	{ "branch-misses", NULL, "Mispredicted branches" },
	{ "bus-cycles", NULL, "Cycles of the bus clock" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", "Cycles with nothing to issue" },
	{ "stalled-cycles-backend", "idle-cycles-backend", "Cycles spent waiting to retire" },
	{ "ref-cycles", NULL, "Cycles at a constant rate, whatever the CPU's speed" },
};

static const struct generic_event software[] = {
	{ "cpu-clock", NULL, "Time by each CPU's clock" },
	{ "task-clock", NULL, "Time that tasks ran" },
	{ "page-faults", "faults", "Page faults" },
	{ "context-switches", "cs", "Switches from one task to another" },
	{ "cpu-migrations", "migrations", "Moves of a task to another CPU" },
	{ "minor-faults", NULL, "Page faults that needed no I/O" },
	{ "major-faults", NULL, "Page faults that needed I/O" },
	{ "alignment-faults", NULL, "Unaligned accesses that the kernel mended" },
	{ "emulation-faults", NULL, "Instructions that the kernel emulated" },
	{ "dummy", NULL, "Counts nothing" },
	{ "bpf-output", NULL, "Output of BPF programs" },
	{ "cgroup-switches", NULL, "Switches to a task of another cgroup" },
};

static const struct generic_event tools[] = {
	{ "duration_time", NULL, "Length of the interval" },
	{ "user_time", NULL, "CPU time in user mode" },
	{ "system_time", NULL, "CPU time in the kernel" },
};

const struct generic_event *generic_event(enum event_type type, uint64_t config)
{
	if (type == EVENT_HARDWARE && (uint32_t)config < COUNT_OF(hardware))
		return &hardware[(uint32_t)config];
	if (type == EVENT_SOFTWARE && config < COUNT_OF(software))
		return &software[config];
	return NULL;
}

const struct generic_event *tool_event(enum event_tool tool)
{
	const size_t index = tool - TOOL_DURATION_TIME;

	return index < COUNT_OF(tools) ? &tools[index] : NULL;
}

static bool has_name(const struct generic_event *event, const char *name)
{
	return strcasecmp(event->name, name) == 0 ||
	       (event->alias && strcasecmp(event->alias, name) == 0);
}

bool generic_event_parse(const char *name, struct event_code *code)
{
	const struct generic_event *event;
	uint64_t config;

	for (uint32_t type = EVENT_HARDWARE; type <= EVENT_SOFTWARE; type++)
		for (config = 0; (event = generic_event(type, config)); config++)
			if (has_name(event, name)) {
				*code = (struct event_code){ .type = type, .config = config };
				return true;
			}
	if (cache_event_parse(name, &config) && cache_event_exists(config))
		*code = (struct event_code){ .type = EVENT_CACHE, .config = config };
	else if (name[0] == 'r' && text_to_u64(name + 1, 16, &config))
		*code = (struct event_code){ .type = EVENT_RAW, .config = config };
	else
		return false;
	return true;
}

enum event_tool tool_event_parse(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tools); i++)
		if (has_name(&tools[i], name))
			return TOOL_DURATION_TIME + i;
	return TOOL_NONE;
}

static char *plain_name(const struct event_code *code)
{
	const uint64_t generic = (uint32_t)code->config;
	const struct generic_event *event = generic_event(code->type, code->config);

	if (event)
		return mem_strdup(event->name);
	if (code->type == EVENT_CACHE && cache_event_exists(generic))
		return cache_event_name(generic);
	if (code->type == EVENT_RAW)
		return mem_printf("r%" PRIx64, code->config);
	if (code->type == EVENT_BREAKPOINT)
		return breakpoint_name(code);
	return mem_printf("type=%" PRIu32 "/config=0x%" PRIx64, code->type, code->config);
}

char *event_code_name(const struct event_code *code, const struct event_modifiers *modifiers)
{
	autofree char *name = plain_name(code);
	autofree char *letters = modifiers_letters(modifiers);

	return mem_printf("%s%s%s", name, *letters ? ":" : "", letters);
}
