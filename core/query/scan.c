#include "core/query/scan.h"

#include "core/base/text.h"
#include "core/query/data.h"
#include "core/query/keys.h"
#include "core/symbols/names.h"

#define FRAME_KEYS                                                                                 \
	(KEY_BIT(KEY_DSO) | KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_SRCLINE) | KEY_BIT(KEY_ADDRESS))
#define THREAD_KEYS (KEY_BIT(KEY_COMM) | KEY_BIT(KEY_PID) | KEY_BIT(KEY_TID) | KEY_BIT(KEY_CGROUP))
#define DETAIL_KEYS (DATA_KEYS | KEY_BIT(KEY_REASON) | KEY_BIT(KEY_WAKER))

static bool has_key(const struct scan *scan, enum key key)
{
	return scan->query->keys & KEY_BIT(key);
}

static void add_cpu_key(struct scan *scan, const struct topology *topology, enum grouping grouping)
{
	struct group_map *map = &scan->groups[grouping];

	if (!map->groups.count)
		group_map_init(map, topology, grouping);
	for (size_t cpu = 0; cpu < scan->cpu_count; cpu++) {
		const struct group *group = group_map_find(map, (int)cpu);

		scan->cpu_parts[cpu] = hash_text(scan->cpu_parts[cpu], group ? group->label : NULL);
	}
}

void scan_init(struct scan *scan, const struct query *query)
{
	const struct scope *scope = query->scope;
	const size_t count = query->span->intervals.count;
	const struct topology *topology =
		count ? query->span->intervals.items[count - 1]->topology : NULL;

	*scan = (struct scan){
		.query = query,
		.groups = mem_alloc(GROUPING_COUNT, sizeof(*scan->groups)),
		.cpu_count = topology ? topology->places.count : 0,
		.by_function = query_is_by_function(query),
		.by_frame = query->keys & FRAME_KEYS,
		.by_thread = (query->keys & THREAD_KEYS) || query->grouping == GROUP_THREAD,
		.filters_threads = scope->one_process || scope->one_thread || scope->comm ||
				   scope->cgroup || scope->comms,
		.filters_frames = scope->dso || scope->function || scope->dsos || scope->symbols,
	};
	scan->filters_cells =
		scan->filters_frames || scan->filters_threads || scope->cpus || scope->reason;
	scan->cpu_parts = mem_alloc(scan->cpu_count, sizeof(*scan->cpu_parts));
	for (enum key key = 0; topology && key < KEY_COUNT; key++) {
		const enum grouping grouping =
			key == KEY_GROUP ? query->grouping : key_grouping(key);

		if (has_key(scan, key) && grouping < GROUP_THREAD)
			add_cpu_key(scan, topology, grouping);
	}
}

void scan_groups_destroy(struct group_map *groups)
{
	for (size_t i = 0; groups && i < GROUPING_COUNT; i++)
		group_map_deinit(&groups[i]);
	free(groups);
}

void scan_deinit(struct scan *scan)
{
	scan_groups_destroy(scan->groups);
	idmap_deinit(&scan->named);
	idmap_deinit(&scan->relatives);
	free(scan->cpu_parts);
	array_free(&scan->thread_parts);
	array_free(&scan->thread_passes);
	array_free(&scan->dso_passes);
}

static bool is_listed(const struct stringset *names, const char *name)
{
	uint32_t number;

	return name && stringset_find(names, name, &number);
}

static bool thread_passes(const struct scope *scope, const struct thread *thread)
{
	return (!scope->one_process || thread->pid == scope->pid) &&
	       (!scope->one_thread || thread->tid == scope->tid) &&
	       (!scope->comm || text_equal(thread->comm, scope->comm)) &&
	       (!scope->cgroup || text_equal(thread->cgroup, scope->cgroup)) &&
	       (!scope->comms || is_listed(scope->comms, thread->comm));
}

void scope_narrow_to_dso(struct scope *scope, const struct dso *dso)
{
	scope->dso = dso->serial;
	scope->program = dso_match_id(dso);
	scope->any_version = false;
}

bool scope_takes_dso(const struct scope *scope, const struct dso *dso)
{
	/* perf's name for the kernel, which scripts may bring along. */
	const char *alias = dso->kind == DSO_KERNEL ? "[kernel.kallsyms]" : dso->path;

	return (!scope->dso || dso->serial == scope->dso ||
		(scope->any_version && dso_match_id(dso) == scope->program)) &&
	       !(dso_is_kernel(dso) ? scope->hide_kernel
				    : scope->hide_user && dso->kind != DSO_UNKNOWN) &&
	       (!scope->dsos || is_listed(scope->dsos, dso->name) || is_listed(scope->dsos, alias));
}

static uint64_t thread_part(const struct scan *scan, const struct thread *thread)
{
	const bool by_thread = has_key(scan, KEY_TID) ||
			       (has_key(scan, KEY_GROUP) && scan->query->grouping == GROUP_THREAD);
	uint64_t part = 0;

	if (by_thread || has_key(scan, KEY_PID))
		part = hash_mix(thread->life, by_thread ? thread->tid : thread->pid);
	if (has_key(scan, KEY_COMM))
		part = hash_text(part, thread->comm);
	if (has_key(scan, KEY_CGROUP))
		part = hash_text(part, thread->cgroup);
	return part;
}

bool scan_enter(struct scan *scan, const struct interval *interval)
{
	scan->interval = interval;
	scan->event = interval_find_event(interval, scan->query->event);
	if (scan->event < 0)
		return false;
	frames_prepare(interval);
	scan->thread_parts.count = scan->thread_passes.count = scan->dso_passes.count = 0;
	for (size_t i = 0; scan->by_thread && i < interval->threads.count; i++)
		array_push(&scan->thread_parts, thread_part(scan, &interval->threads.items[i]));
	for (size_t i = 0; scan->filters_threads && i < interval->threads.count; i++)
		array_push(&scan->thread_passes,
			   thread_passes(scan->query->scope, &interval->threads.items[i]));
	array_each(dso, &interval->dsos)
		array_push(&scan->dso_passes, scope_takes_dso(scan->query->scope, *dso));
	return true;
}

static bool is_named(const struct stringset *names, const struct function *function)
{
	autofree char *text = function_text(function, true);

	if (is_listed(names, function->name))
		return true;
	array_each(name, &names->texts)
		if (name_matches(text, *name))
			return true;
	return false;
}

bool scan_takes_frame(struct scan *scan, uint32_t frame)
{
	const struct scope *scope = scan->query->scope;

	if (!scan->dso_passes.items[scan->interval->frames.items[frame].dso])
		return false;
	if (scope->function && frame_function_id(scan->interval, frame) != scope->function)
		return false;
	if (!scope->symbols)
		return true;

	struct idmap_entry *known =
		idmap_put(&scan->named, frame_function_id(scan->interval, frame));
	struct function function;

	if (!known->number) {
		function_of_frame(scan->interval, frame, &function);
		known->number = 1 + is_named(scope->symbols, &function);
	}
	return known->number == 2;
}

bool scan_is_relative(struct scan *scan, uint32_t frame)
{
	const struct query *query = scan->query;
	const uint64_t id = frame_function_id(scan->interval, frame);

	if (!query->scope->any_version)
		return id == query->relative->id;

	struct idmap_entry *known = idmap_put(&scan->relatives, id);
	struct function function;

	if (!known->number) {
		known->number = 1;
		/* Names are slow to get. */
		if (dso_match_id(frame_dso(scan->interval, frame)) ==
		    dso_match_id(query->relative->dso)) {
			function_of_frame(scan->interval, frame, &function);
			known->number += function_is_version_of(&function, query->relative);
		}
	}
	return known->number == 2;
}

bool scan_examine_cell(struct scan *scan, const struct cell *cell)
{
	const struct scope *scope = scan->query->scope;
	const struct interval *interval = scan->interval;

	if ((scan->filters_threads && !scan->thread_passes.items[cell->thread]) ||
	    (scope->cpus && !cpuset_has(scope->cpus, cell->cpu)))
		return false;
	if (scope->reason && (cell->detail == NO_INDEX ||
			      interval->details.items[cell->detail].reason != scope->reason))
		return false;
	return !((cell->flags & CELL_IDLE_TASK) && cell_is_idle(interval, cell)) &&
	       (!scan->filters_frames || scan_takes_frame(scan, cell_leaf(interval, cell)));
}

const char *frame_source_line(const struct interval *interval, uint32_t frame)
{
	return idmap_pointer(&frame_dso(interval, frame)->main.source_lines,
			     frame_address(interval, frame));
}

static uint64_t frame_part(const struct scan *scan, uint32_t frame)
{
	const struct interval *interval = scan->interval;
	uint64_t part = 0;

	if (has_key(scan, KEY_SYMBOL))
		part = frame_function_id(interval, frame);
	else if (has_key(scan, KEY_DSO) || has_key(scan, KEY_ADDRESS))
		part = frame_dso(interval, frame)->serial;
	if (has_key(scan, KEY_ADDRESS))
		part = hash_mix(part, interval->frames.items[frame].offset);
	if (has_key(scan, KEY_SRCLINE)) {
		const char *line = frame_source_line(interval, frame);

		/* Code with no line is still told apart by function. */
		part = line ? hash_text(part, line)
			    : hash_mix(part, frame_function_id(interval, frame));
		/* Distributions' paths are relative to each package's own folder. */
		if (line && *line != '/')
			part = hash_mix(part, frame_dso(interval, frame)->serial);
	}
	return part;
}

static uint64_t detail_part(const struct scan *scan, const struct detail *detail)
{
	uint64_t part = 0;

	if (has_key(scan, KEY_SYMBOL_DADDR))
		part = data_variable_id(scan->interval, detail);
	if (has_key(scan, KEY_DCACHELINE))
		part = hash_mix(part, data_line_id(scan->interval, detail));
	if (has_key(scan, KEY_REASON))
		part = hash_mix(part, detail->reason);
	return has_key(scan, KEY_WAKER) ? hash_text(part, detail->waker) : part;
}

uint64_t scan_compose_id(const struct scan *scan, const struct cell *cell, uint32_t frame)
{
	uint64_t others = scan->by_thread ? scan->thread_parts.items[cell->thread] : 0;

	if (has_key(scan, KEY_CPU))
		others = hash_mix(others, cell->cpu);
	if ((size_t)cell->cpu < scan->cpu_count)
		others += scan->cpu_parts[cell->cpu];
	if ((scan->query->keys & DETAIL_KEYS) && cell->detail != NO_INDEX)
		others += detail_part(scan, &scan->interval->details.items[cell->detail]);
	return hash_mix(scan->by_frame ? frame_part(scan, frame) : 0, others);
}
