#include "sources/perfdata/events.h"

#include "core/base/text.h"
#include "core/pmu/events/generic.h"
#include "sources/perf/attr.h"
#include "sources/perfdata/event_names.h"
#include "sources/perfdata/waits.h"

enum {
	UPDATE_NAME = 2,
	/* Up to this many events are shown even with no samples. More come from a glob. */
	FEW_EVENTS = 16,
};

bool perfdata_events_add(struct perfdata_events *events, struct cursor attr, struct cursor ids,
			 struct error *error)
{
	if (attr.failed || attr.left < PERF_ATTR_SIZE_VER0)
		return error_set(error, "damaged: an event's description is too short");
	if (events->all.count == PERFDATA_EVENT_LIMIT)
		return error_set(error, "more than %d events", PERFDATA_EVENT_LIMIT);

	struct perfdata_event *event = NEW(struct perfdata_event);

	array_push(&events->all, event);
	cursor_copy(&attr, &event->layout.attr, MIN(attr.left, sizeof(event->layout.attr)));
	while (ids.left >= sizeof(uint64_t)) {
		if (events->by_id.entries.count == PERFDATA_ID_LIMIT)
			return error_set(error, "more than %d event ids", PERFDATA_ID_LIMIT);
		idmap_put(&events->by_id, cursor_u64(&ids))->pointer = event;
	}
	return true;
}

static void set_name(struct perfdata_event *event, const char *name)
{
	if (!event || !name || !*name)
		return;
	free(event->given_name);
	event->given_name = mem_strdup(name);
}

bool perfdata_events_read_desc(struct perfdata_events *events, struct cursor description)
{
	const uint32_t count = cursor_u32(&description), attr_size = cursor_u32(&description);

	for (uint32_t i = 0; i < count && !description.failed; i++) {
		cursor_bytes(&description, attr_size);

		const uint32_t id_count = cursor_u32(&description);
		const char *name = perfdata_string(&description);
		struct cursor ids =
			cursor_slice(&description, id_count * (uint64_t)sizeof(uint64_t));

		if (id_count)
			set_name(idmap_pointer(&events->by_id, cursor_u64(&ids)), name);
		else if (i < events->all.count)
			set_name(events->all.items[i], name);
	}
	return !description.failed;
}

void perfdata_events_update(struct perfdata_events *events, struct cursor update)
{
	const uint64_t kind = cursor_u64(&update), id = cursor_u64(&update);

	if (kind == UPDATE_NAME)
		set_name(idmap_pointer(&events->by_id, id), cursor_text(&update));
}

/* A truncated file has lost its architecture, but the sampled register mask identifies it. */
static enum perf_machine machine_of(const char *arch, uint64_t registers)
{
	static const uint64_t all_of_x86_64 = 0xff0fff, all_of_arm64 = 0x1ffffffff;

	if (!arch)
		return registers == all_of_x86_64		    ? MACHINE_X86
		       : (registers & all_of_arm64) == all_of_arm64 ? MACHINE_ARM64
								    : MACHINE_OTHER;
	if (text_after(arch, "x86") || (*arch == 'i' && text_ends_with(arch, "86")))
		return MACHINE_X86;
	return text_equal(arch, "aarch64") || text_equal(arch, "arm64") ? MACHINE_ARM64
									: MACHINE_OTHER;
}

/* The same event may be recorded twice, but names must be unique. */
static const char *unique_name(struct perfdata_events *events, const char *wanted)
{
	autofree char *name = mem_strdup(wanted);
	uint32_t taken;

	while (stringset_find(&events->names, name, &taken)) {
		autofree char *stem = name;

		name = mem_printf("%s#%zu", stem, events->names.texts.count + 1);
	}
	return stringset_intern(&events->names, name);
}

static bool has_period(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq;
}

static enum weight_unit unit_of(const struct perfdata_event *event, const struct event_code *code)
{
	const struct perf_event_attr *attr = &event->layout.attr;

	if (waits_is_event(event->given_name, attr))
		return WEIGHT_WAIT_TIME;
	/* CPU% also needs timestamps. From cycles it would need busy times, which files lack. */
	return event_code_is_clock(code) && has_period(attr) && attr->sample_type & PERF_SAMPLE_TIME
		       ? WEIGHT_CPU_TIME
		       : WEIGHT_COUNT;
}

static void note_capture(struct capture *capture, const struct perfdata_event *event)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	const enum stack_mode stacks = attr->sample_type & PERF_SAMPLE_STACK_USER ? STACKS_DWARF
				       : attr->sample_type & PERF_SAMPLE_CALLCHAIN || is_wait(event)
					       ? STACKS_FRAME_POINTERS
					       : STACKS_NONE;
	struct rate rate = {};

	*(attr->freq ? &rate.frequency : &rate.period) = attr->sample_period;
	capture->stacks = MAX(capture->stacks, stacks);
	capture->data_addresses |= event->sampled.has_data_address;
	if (capture->sampled.all.count < INTERVAL_EVENT_LIMIT)
		array_push(&capture->sampled.all,
			   (struct event){ .name = mem_strdup(event->sampled.name),
					   .scale = 1,
					   .rate = rate });
}

/* Gives it its layout, its traits and a name as perf would have. Dummy events get no traits. */
static void describe(struct perfdata_event *event, const char *arch)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	struct event_code code;
	struct event_modifiers modifiers;

	event->layout.machine = machine_of(arch, attr->sample_regs_user);
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
		return;
	attr_read(attr, &code, &modifiers);
	if (!event->given_name)
		event->given_name = event_code_name(&code, &modifiers);
	event->sampled = (struct sampled_event){
		.unit = unit_of(event, &code),
		.has_data_address = attr->sample_type & PERF_SAMPLE_ADDR,
	};
	event->layout.event = &event->sampled;
}

/* Distinguishes the PMUs that an event may have been recorded on. 0 if it has no choice of them. */
static uint64_t pmu_of(const struct perfdata_event *event)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	const size_t named = recorded_name_pmu_length(event->given_name);

	if (attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX)
		return attr->type;
	if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE)
		return 0;
	/* Arm's kernels before 6.6 take no type there. */
	return attr->config >> CONFIG_PMU_SHIFT
		       ?: named ? hash_bytes(0, event->given_name, named)
				: 0;
}

/* What twins have in common. Their codes and their precision may differ with the PMU. */
static uint64_t twin_key(const struct perfdata_event *event)
{
	const struct perf_event_attr *attr = &event->layout.attr;
	autofree char *plain = recorded_name_plain(event->given_name);
	const bool traits[] = { attr->exclude_user,
				attr->exclude_kernel,
				attr->exclude_hv,
				attr->exclude_idle,
				attr->exclude_host,
				has_period(attr),
				event->sampled.has_data_address };

	return hash_bytes(hash_bytes(event->sampled.unit, traits, sizeof(traits)), plain,
			  recorded_name_stem_length(plain));
}

/* An event may be recorded twice, so the nth on one PMU is the twin of the nth on another. */
static struct perfdata_event *find_leader(struct idmap *twins, struct perfdata_event *event)
{
	const uint64_t pmu = pmu_of(event), key = twin_key(event);

	if (!pmu)
		return event;

	const uint64_t nth = idmap_put(twins, hash_mix(key, pmu))->number++;
	struct idmap_entry *first = idmap_put(twins, hash_mix(~key, nth));
	struct perfdata_event *leader = first->pointer = first->pointer ?: event;

	leader->has_twins = leader != event;
	return leader;
}

/* A name of -e picks the event with its twins, unless it has the event's PMU. */
static void choose_leader(const struct perfdata_events *events, struct idmap *twins,
			  struct perfdata_event *event)
{
	bool apart = false;

	event->rank = events->wanted.count ? UNWANTED : 0;
	for (size_t i = 0; i < events->wanted.count; i++) {
		if (recorded_name_matches(event->given_name, events->wanted.items[i])) {
			event->rank = MIN(event->rank, i);
			apart |= recorded_name_picks_pmu(events->wanted.items[i]);
		}
	}
	event->leader = apart ? event : find_leader(twins, event);
	event->leader->rank = MIN(event->leader->rank, event->rank);
}

static void add_leader(struct perfdata_events *events, struct perfdata_event *event)
{
	autofree char *plain = recorded_name_plain(event->given_name);

	event->sampled.name = unique_name(events, event->has_twins ? plain : event->given_name);
	note_capture(&events->capture, event);
	array_push(&events->leaders, event);
}

void perfdata_events_want(struct perfdata_events *events, const char *list)
{
	while (list)
		array_push(&events->wanted, recorded_name_next(&list));
}

void perfdata_events_finalize(struct perfdata_events *events, const char *arch)
{
	const size_t first = events->finalized, old_leaders = events->leaders.count;
	struct idmap twins = {};

	if (first == events->all.count)
		return;
	for (; events->finalized < events->all.count; events->finalized++) {
		struct perfdata_event *event = events->all.items[events->finalized];

		describe(event, arch);
		events->has_waits |= is_wait(event);
		if (event->layout.event)
			choose_leader(events, &twins, event);
	}
	idmap_deinit(&twins);
	for (size_t rank = 0; rank < MAX(events->wanted.count, 1); rank++) {
		for (size_t i = first; i < events->all.count; i++) {
			struct perfdata_event *event = events->all.items[i];

			if (event->leader == event && event->rank == rank)
				add_leader(events, event);
		}
	}
	for (size_t i = old_leaders;
	     i < events->leaders.count && events->leaders.count <= FEW_EVENTS; i++)
		perfdata_events_show(events, events->leaders.items[i]);
}

static bool explain_missing(const struct perfdata_events *events, const char *wanted,
			    struct error *error)
{
	CLEANUP(stringset_deinit) struct stringset names = {};

	array_each(event, &events->all) {
		autofree char *plain =
			(*event)->layout.event ? recorded_name_plain((*event)->given_name) : NULL;

		stringset_intern(&names, plain);
	}
	return recorded_name_explain_missing(wanted, &names, error);
}

bool perfdata_events_check_wanted(const struct perfdata_events *events, struct error *error)
{
	array_each(name, &events->wanted) {
		bool found = false;

		array_each(event, &events->all)
			found = found || ((*event)->layout.event &&
					  recorded_name_matches((*event)->given_name, *name));
		if (!found)
			return explain_missing(events, *name, error);
	}
	return true;
}

struct perfdata_event *perfdata_event_of(const struct perfdata_events *events,
					 const struct perfdata_record *raw)
{
	struct perfdata_event *first = events->all.items[0];
	uint64_t id;

	if (events->all.count == 1 ||
	    !perf_decode_id(&first->layout.attr, raw->bytes, raw->header.size, &id) || !id)
		return first;
	/* perf opens a sideband event for BPF programs, and does not list it. */
	return idmap_pointer(&events->by_id, id)
		       ?: (raw->header.type == PERF_RECORD_SAMPLE ? NULL : first);
}

bool perfdata_events_show(struct perfdata_events *events, struct perfdata_event *leader)
{
	if (leader->shown || events->shown.count == INTERVAL_EVENT_LIMIT)
		return leader->shown;
	leader->shown = true;
	events->shown.count = 0;
	array_each(each, &events->leaders)
		if ((*each)->shown)
			array_push(&events->shown, &(*each)->sampled);
	return true;
}

void perfdata_events_deinit(struct perfdata_events *events)
{
	array_each(event, &events->all) {
		free((*event)->given_name);
		free(*event);
	}
	array_each(name, &events->wanted)
		free(*name);
	array_free(&events->all);
	array_free(&events->wanted);
	array_free(&events->leaders);
	array_free(&events->shown);
	idmap_deinit(&events->by_id);
	stringset_deinit(&events->names);
	capture_deinit(&events->capture);
}
