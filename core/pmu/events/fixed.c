#include "core/pmu/events/fixed.h"

#include "core/base/text.h"
#include "core/pmu/events/breakpoint.h"
#include "core/pmu/events/caches.h"
#include "core/pmu/events/modifiers.h"

#include <inttypes.h>

static const struct fixed_event hardware[] = {
	{ "cycles", "cpu-cycles", "CPU cycles, at the speed that the CPU is running" },
	{ "instructions", NULL, "Instructions retired" },
	{ "cache-references", NULL, "Cache accesses, usually of the last level" },
	{ "cache-misses", NULL, "Cache misses, usually of the last level" },
	{ "branches", "branch-instructions", "Branch instructions retired" },
	{ "branch-misses", NULL, "Mispredicted branches" },
	{ "bus-cycles", NULL, "Cycles of the bus clock" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", "Cycles with nothing to issue" },
	{ "stalled-cycles-backend", "idle-cycles-backend", "Cycles spent waiting to retire" },
	{ "ref-cycles", NULL, "Cycles at a constant rate, whatever the CPU's speed" },
};

static const struct fixed_event software[] = {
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

static const struct fixed_event tools[] = {
	{ "duration_time", NULL, "Length of the interval" },
	{ "user_time", NULL, "CPU time in user mode" },
	{ "system_time", NULL, "CPU time in the kernel" },
};

const struct fixed_event *fixed_event(enum event_type type, uint64_t config)
{
	if (type == EVENT_HARDWARE && (uint32_t)config < COUNT_OF(hardware))
		return &hardware[(uint32_t)config];
	if (type == EVENT_SOFTWARE && config < COUNT_OF(software))
		return &software[config];
	return NULL;
}

const struct fixed_event *fixed_tool(size_t index)
{
	return index < COUNT_OF(tools) ? &tools[index] : NULL;
}

static bool is_called(const struct fixed_event *event, const char *name)
{
	return strcasecmp(event->name, name) == 0 ||
	       (event->alias && strcasecmp(event->alias, name) == 0);
}

bool fixed_parse(const char *name, struct event_code *code)
{
	const struct fixed_event *event;
	uint64_t config;

	for (uint32_t type = EVENT_HARDWARE; type <= EVENT_SOFTWARE; type++)
		for (config = 0; (event = fixed_event(type, config)); config++)
			if (is_called(event, name)) {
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

enum event_tool fixed_parse_tool(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tools); i++)
		if (is_called(&tools[i], name))
			return TOOL_DURATION_TIME + i;
	return TOOL_NONE;
}

static char *plain_name(const struct event_code *code)
{
	const uint64_t generic = (uint32_t)code->config;
	const struct fixed_event *event = fixed_event(code->type, code->config);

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
