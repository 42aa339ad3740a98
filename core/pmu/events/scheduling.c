#include "core/pmu/events/scheduling.h"

/* Intel's slots and topdown-* events all have event 0, and differ in their umask. */
enum {
	SLOTS = 0x0400,
	FIRST_TOPDOWN = 0x8000,
	TOPDOWN_BITS = 0x0700,
};

/* The event and umask of each. */
enum {
	MEM_LOADS = 0x01cd,
	MEM_LOADS_AUX = 0x8203,
};

bool event_code_needs_aux(const struct event_code *code, const struct pmu *pmu)
{
	return (uint16_t)code->config == MEM_LOADS && pmu_find_alias(pmu, "mem-loads-aux");
}

struct event_part event_part_aux(const struct event_part *part)
{
	struct event_part aux = *part;

	aux.code = (struct event_code){ part->code.type, .config = MEM_LOADS_AUX };
	aux.needs_aux = false;
	return aux;
}

static const struct pmu *topdown_pmu(struct event_table *table, const struct event_code *code)
{
	if (code->type < EVENT_RAW || (code->config & ~(uint64_t)TOPDOWN_BITS) != FIRST_TOPDOWN)
		return NULL;
	array_each(pmu, &event_table_pmus(table)->all)
		if (pmu->kind == PMU_CORE && event_table_load_pmu(table, pmu)->type == code->type &&
		    pmu_find_alias(pmu, "slots"))
			return pmu;
	return NULL;
}

/* The PMU on which the event needs a leader and has none, or NULL. */
static const struct pmu *pmu_needing_leader(struct event_table *table, const struct event *event)
{
	array_each(part, &event->parts)
		if (!event->group && topdown_pmu(table, &part->code))
			return topdown_pmu(table, &part->code);
	return NULL;
}

static struct event *find_slots(struct event_list *list, const struct pmu *pmu)
{
	array_each(event, &list->all)
		if (!event->group && event->parts.count == 1 &&
		    event->parts.items[0].code.type == pmu->type &&
		    event->parts.items[0].code.config == SLOTS)
			return event;
	return NULL;
}

static void move_to_end(struct event_list *list, size_t index, unsigned group)
{
	struct event event = list->all.items[index];

	event.group = group;
	array_remove(&list->all, index, 1);
	array_push(&list->all, event);
}

static uint64_t config_on(const struct event *event, const struct pmu *pmu)
{
	array_each(part, &event->parts)
		if (part->code.type == pmu->type)
			return part->code.config;
	return 0;
}

/* The kernel refuses a group that has one share twice, as under two names. */
static bool group_has_share(const struct event_list *list, unsigned group, const struct pmu *pmu,
			    const struct event *event)
{
	array_each(member, &list->all)
		if (member->group == group && config_on(member, pmu) == config_on(event, pmu))
			return true;
	return false;
}

/* False if no event needs a leader. */
static bool add_topdown_group(struct event_table *table, struct event_list *list, unsigned number)
{
	const struct pmu *pmu = NULL;
	struct error ignored;

	array_each(event, &list->all)
		pmu = pmu ? pmu : pmu_needing_leader(table, event);
	if (!pmu)
		return false;
	autofree char *name = number == 1
				      ? mem_printf("%s/slots/", pmu->name)
				      : mem_printf("%s/slots,name=slots#%u/", pmu->name, number);

	if (!find_slots(list, pmu))
		event_table_parse(table, name, list, &ignored);
	const struct event *slots = find_slots(list, pmu);
	const unsigned group = ++table->last_group;

	if (!slots)
		return false;
	move_to_end(list, slots - list->all.items, group);
	for (size_t i = 0; i < list->all.count;)
		if (pmu_needing_leader(table, &list->all.items[i]) &&
		    !group_has_share(list, group, pmu, &list->all.items[i]))
			move_to_end(list, i, group);
		else
			i++;
	return true;
}

void topdown_group(struct event_table *table, struct event_list *list)
{
	for (unsigned number = 1; add_topdown_group(table, list, number);)
		number++;
}

static enum event_access part_access(struct event_table *table, const struct event_part *part,
				     const struct event_modifiers *modifiers)
{
	struct event_part leader = event_part_aux(part);
	struct event_modifiers imprecise = *modifiers;
	const struct probe group[] = { { &leader, &imprecise }, { part, modifiers } };

	imprecise.precise = 0;
	if (topdown_pmu(table, &part->code))
		leader.code.config = SLOTS;
	else if (!part->needs_aux)
		return table->host->probe(table->host, &group[1], 1);
	return table->host->probe(table->host, group, 2);
}

enum event_access event_probe(struct event_table *table, const struct event *event)
{
	enum event_access least = ACCESS_FULL;

	array_each(part, &event->parts) {
		const enum event_access access = part_access(table, part, &event->modifiers);

		if (access == ACCESS_NONE)
			return access;
		least = MIN(least, access);
	}
	return least;
}

static bool runs_on(const struct event_part *part, const struct event_part *core)
{
	struct cpuset shared = part->cpus;

	cpuset_intersect(&shared, &core->cpus);
	return !part->bound || !core->bound || cpuset_next(&shared, -1) >= 0;
}

/* Topdown shares have no counter of their own. */
static bool takes_room(struct event_table *table, const struct event_part *part,
		       const struct event_part *cycles)
{
	return event_part_needs_counter(part) && runs_on(part, cycles) &&
	       !topdown_pmu(table, &part->code);
}

/* The kernel opens a group only if it fits. Cycles stand for the watchdog, and for their PMU. */
static bool fits_on_core(struct event_table *table, const struct event_list *const lists[2],
			 const struct event_part *cycles)
{
	static const struct event_modifiers none;
	struct pmu_host *host = table->host;
	ARRAY(struct event_part) parts = {};
	ARRAY(struct probe) group = {};

	if (host->has_watchdog(host))
		array_push(&parts, *cycles);
	for (size_t i = 0; i < 2; i++)
		array_each(event, &lists[i]->all)
			array_each(part, &event->parts) {
				if (!takes_room(table, part, cycles))
					continue;
				if (part->needs_aux)
					array_push(&parts, event_part_aux(part));
				array_push(&parts, *part);
			}
	array_each(part, &parts) {
		part->bound = cycles->bound;
		part->cpus = cycles->cpus;
		array_push(&group, (struct probe){ part, &none });
	}

	const bool fits =
		!group.count || host->probe(host, group.items, group.count) != ACCESS_NONE;

	array_free(&group);
	array_free(&parts);
	return fits;
}

bool events_fit_pmu(struct event_table *table, const struct event_list *sampled,
		    const struct event_list *counted)
{
	CLEANUP(event_list_deinit) struct event_list cycles = {};
	CLEANUP(event_list_deinit) struct event_list working = {};
	struct error ignored;

	if (!event_table_parse(table, "cycles", &cycles, &ignored))
		return false;
	/* One that does not open will take no counter. */
	array_each(event, &sampled->all)
		if (event_needs_counter(event) && event_probe(table, event) != ACCESS_NONE)
			event_list_add(&working, event);

	const struct event_list *const lists[] = { sampled->all.count ? &working : &cycles,
						   counted };

	array_each(core, &cycles.all.items[0].parts)
		if (!fits_on_core(table, lists, core))
			return false;
	return true;
}

size_t event_count_sources(struct event_table *table, const char *name, bool must_work)
{
	struct event_list list = {};
	struct error ignored;
	size_t count = 0;

	table->quiet++;
	if (event_table_parse(table, name, &list, &ignored) && list.all.count == 1 &&
	    (!must_work || event_probe(table, &list.all.items[0]) != ACCESS_NONE))
		count = MAX(list.all.items[0].parts.count, 1);
	table->quiet--;
	event_list_deinit(&list);
	return count;
}
