#include "core/query/scan.h"

#include "core/base/text.h"
#include "core/query/keys.h"
#include "core/query/waits.h"
#include "core/symbols/names.h"

static bool span_has_function(const struct span *span, uint64_t id)
{
	array_each(interval, &span->intervals) {
		interval_symbolize(*interval);
		for (size_t i = 0; i < (*interval)->locations.count; i++)
			if ((*interval)->answers->function_ids[i] == id)
				return true;
	}
	return false;
}

/* A runtime's function that is still there has not moved, and its namesakes are other functions. */
static bool takes_versions_of_relative(const struct query *query)
{
	return query->relation && query->scope->any_version &&
	       !(function_is_in_package(query->relative) &&
		 span_has_function(query->span, query->relative->id));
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
		.sees_inlined = query_sees_inlined(query),
		.takes_versions = takes_versions_of_relative(query),
		.cpu_keys = query->keys & (keys_of(KEY_OF_CPU) | keys_of(KEY_OF_CPU_GROUP)),
		.thread_keys = query->keys & keys_of(KEY_OF_THREAD),
		.frame_keys = query->keys & keys_of(KEY_OF_FRAME),
		.grouping = GROUPING_COUNT,
		.filters_threads = scope->one_process || scope->one_thread || scope->comm ||
				   scope->cgroup || scope->comms || scope->short_lived ||
				   scope->idle_threads,
		.filters_frames = scope->dso || scope->function || scope->dsos || scope->symbols,
	};
	scan->filters_cells = scan->filters_frames || scan->filters_threads || scope->cpus ||
			      scope->reason || scope->caller;
	scan->other_keys = query->keys & ~(scan->cpu_keys | scan->thread_keys | scan->frame_keys);
	scan->cpu_parts = mem_alloc(scan->cpu_count, sizeof(*scan->cpu_parts));
	if (query->keys & KEY_BIT(KEY_GROUP) && query->grouping == GROUP_THREAD)
		scan->thread_keys |= KEY_BIT(KEY_TID);
	else if (query->keys & KEY_BIT(KEY_GROUP))
		scan->grouping = query->grouping;
	for (enum key key = 0; topology && key < KEY_COUNT; key++) {
		const enum grouping grouping =
			key == KEY_GROUP ? scan->grouping : key_grouping(key);

		if (query->keys & KEY_BIT(key) && grouping < GROUP_THREAD &&
		    !scan->groups[grouping].groups.count)
			group_map_init(&scan->groups[grouping], topology, grouping);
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
	free(scan->location_parts);
	array_free(&scan->thread_passes);
	array_free(&scan->dso_passes);
}

static bool is_listed(const struct stringset *names, const char *name)
{
	uint32_t number;

	return name && stringset_find(names, name, &number);
}

bool scope_takes_thread(const struct scope *scope, const struct thread *thread)
{
	return (!scope->one_process || thread->pid == scope->pid) &&
	       (!scope->idle_threads || !idmap_find(scope->idle_threads, thread_id(thread))) &&
	       (!scope->one_thread || thread->tid == scope->tid) &&
	       (!scope->short_lived || thread->short_lived == scope->short_lived) &&
	       (!scope->comm ||
		text_equal(scope->by_process_comm ? thread->process_comm : thread->comm,
			   scope->comm)) &&
	       (!scope->cgroup ||
		(scope->below_cgroup ? cgroup_path_within(thread->cgroup, scope->cgroup)
				     : text_equal(thread->cgroup, scope->cgroup))) &&
	       (!scope->comms || is_listed(scope->comms, thread->comm));
}

void owned_scope_init(struct owned_scope *owned, const struct scope *scope)
{
	owned->scope = *scope;
	owned->scope.cgroup = owned->cgroup = mem_strdup(scope->cgroup);
	owned->scope.comm = owned->comm = mem_strdup(scope->comm);
	if (scope->cpus) {
		owned->cpus = *scope->cpus;
		owned->scope.cpus = &owned->cpus;
	}
}

void owned_scope_deinit(struct owned_scope *owned)
{
	free(owned->cgroup);
	free(owned->comm);
}

void scope_narrow_to_dso(struct scope *scope, const struct dso *dso)
{
	scope->dso = dso->serial;
	scope->program = dso_match_id(dso);
	scope->any_version = false;
}

void scope_narrow_to_function(struct scope *scope, const struct function *function)
{
	scope->function = function->id;
	scope->extent = function->is_source ? EXTENT_COPIES : EXTENT_SYMBOL;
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

/* The part of a row's id that these keys give. */
static uint64_t id_part(const struct scan *scan, const struct cell *cell, struct frame_ref frame,
			unsigned keys)
{
	const struct row sample = {
		.interval = scan->interval, .cell = cell, .groups = scan->groups, .frame = frame
	};

	return row_keys_id(&sample, keys);
}

bool scan_enter(struct scan *scan, const struct interval *interval)
{
	scan->interval = interval;
	scan->event = interval_find_event(interval, scan->query->event);
	if (scan->event < 0)
		return false;
	interval_symbolize(interval);
	free(TAKE(scan->location_parts));
	scan->thread_parts.count = scan->thread_passes.count = scan->dso_passes.count = 0;
	/* All at once: cells come in no order, so on demand each thread would be a cache miss. */
	for (uint32_t i = 0; scan->thread_keys && i < interval->threads.count; i++)
		array_push(&scan->thread_parts, id_part(scan, &(struct cell){ .thread = i },
							(struct frame_ref){}, scan->thread_keys));
	for (size_t i = 0; scan->filters_threads && i < interval->threads.count; i++)
		array_push(&scan->thread_passes,
			   scope_takes_thread(scan->query->scope, &interval->threads.items[i]));
	array_each(dso, &interval->dsos)
		array_push(&scan->dso_passes, scope_takes_dso(scan->query->scope, *dso));
	return true;
}

static bool is_named(const struct stringset *names, const struct function *function)
{
	autofree char *text = function_text(function, true);

	if (is_listed(names, function->name))
		return true;
	if (function_is_in_package(function))
		return false;
	array_each(name, &names->texts)
		if (name_matches(text, *name))
			return true;
	return false;
}

static bool frame_is_named(struct scan *scan, struct frame_ref frame)
{
	struct idmap_entry *known =
		idmap_put(&scan->named, interval_function_id(scan->interval, frame));

	if (!known->number) {
		const struct function function = function_at(scan->interval, frame);

		known->number = 1 + is_named(scan->query->scope->symbols, &function);
	}
	return known->number == 2;
}

/* The id is a source function's or a compiled one's. */
static bool is_function(const struct interval *interval, struct frame_ref frame, uint64_t id)
{
	return interval_function_id(interval, frame) == id ||
	       (frame.frame && !frame_is_inlined(frame) &&
		interval->answers->function_ids[frame.location] == id);
}

static bool is_in_function(const struct scan *scan, uint32_t location)
{
	const struct scope *scope = scan->query->scope;
	struct frame_ref frame =
		interval_innermost(scan->interval, location, scope->extent != EXTENT_SYMBOL);

	while (!is_function(scan->interval, frame, scope->function))
		if (scope->extent == EXTENT_INNERMOST || !frame_step_out(&frame))
			return false;
	return true;
}

bool scan_takes_frame(struct scan *scan, struct frame_ref frame)
{
	const struct scope *scope = scan->query->scope;

	if (!scan->dso_passes.items[scan->interval->locations.items[frame.location].dso])
		return false;
	if (scope->function && !is_in_function(scan, frame.location))
		return false;
	if (!scope->symbols ||
	    frame_is_named(scan, (struct frame_ref){ .location = frame.location }))
		return true;
	while (!frame_is_named(scan, frame))
		if (!frame_step_out(&frame))
			return false;
	return true;
}

bool scan_is_relative(struct scan *scan, struct frame_ref frame)
{
	const struct query *query = scan->query;
	const uint64_t id = interval_function_id(scan->interval, frame);

	if (!scan->takes_versions)
		return is_function(scan->interval, frame, query->relative->id);

	struct idmap_entry *known = idmap_put(&scan->relatives, id);

	if (!known->number) {
		const struct function function = function_at(scan->interval, frame);

		/* Comparing the DSOs first is quicker. */
		known->number =
			1 + (dso_match_id(function.dso) == dso_match_id(query->relative->dso) &&
			     function_is_version_of(&function, query->relative));
	}
	return known->number == 2;
}

static bool has_caller(const struct interval *interval, const struct cell *cell, uint64_t id)
{
	struct frame_ref caller;

	return wait_caller(interval, cell, &caller) && is_function(interval, caller, id);
}

bool scan_examine_cell(struct scan *scan, const struct cell *cell)
{
	const struct scope *scope = scan->query->scope;
	const struct interval *interval = scan->interval;

	if ((scan->filters_threads && !scan->thread_passes.items[cell->thread]) ||
	    (scope->cpus && !cpuset_has(scope->cpus, cell->cpu)))
		return false;
	if ((scope->reason && wait_reason_of(interval, cell) != scope->reason) ||
	    (scope->caller && !has_caller(interval, cell, scope->caller)))
		return false;
	return !((cell->flags & CELL_IDLE_TASK) && cell_is_idle(interval, cell)) &&
	       (!scan->filters_frames || scan_takes_frame(scan, scan_leaf(scan, cell)));
}

static uint64_t cpu_part(struct scan *scan, const struct cell *cell, struct frame_ref frame)
{
	uint64_t unlisted = 0, *part = (size_t)cell->cpu < scan->cpu_count
					       ? &scan->cpu_parts[cell->cpu]
					       : &unlisted;

	if (!*part) {
		const struct group *group =
			scan->grouping < GROUP_THREAD
				? group_map_find(&scan->groups[scan->grouping], cell->cpu)
				: NULL;

		*part = hash_text(id_part(scan, cell, frame, scan->cpu_keys),
				  group ? group->label : NULL);
	}
	return *part;
}

static uint64_t frame_part(struct scan *scan, const struct cell *cell, struct frame_ref frame)
{
	if (!scan->location_parts)
		scan->location_parts = mem_alloc(scan->interval->locations.count, sizeof(uint64_t));

	const bool is_innermost = frame.frame == scan_innermost(scan, frame.location).frame;
	uint64_t outer = 0, *part = is_innermost ? &scan->location_parts[frame.location] : &outer;

	return *part = *part ?: id_part(scan, cell, frame, scan->frame_keys);
}

uint64_t scan_compose_id(struct scan *scan, const struct cell *cell, struct frame_ref frame)
{
	uint64_t id = (scan->cpu_keys ? cpu_part(scan, cell, frame) : 0) +
		      (scan->thread_keys ? scan->thread_parts.items[cell->thread] : 0);

	if (scan->frame_keys)
		id = hash_mix(id, frame_part(scan, cell, frame));
	return scan->other_keys ? hash_mix(id, id_part(scan, cell, frame, scan->other_keys)) : id;
}
