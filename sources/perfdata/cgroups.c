#include "sources/perfdata/cgroups.h"

void recorded_cgroups_add(struct recorded_cgroups *cgroups, const struct raw_record *raw)
{
	struct cursor body = raw_record_body(raw);
	struct idmap_entry *entry = idmap_put(&cgroups->paths, cursor_u64(&body));

	free(entry->pointer);
	entry->pointer = mem_strdup(cursor_text(&body));
}

static void skip_words(struct cursor *in, uint64_t one_for_each_bit)
{
	cursor_items(in, __builtin_popcountll(one_for_each_bit), sizeof(uint64_t));
}

/* Of what follows the user stack, only the cgroup is of use. */
static uint64_t read_cgroup_id(const struct perf_event_attr *attr, struct cursor rest)
{
	const uint64_t type = attr->sample_type;

	skip_words(&rest, !!(type & PERF_SAMPLE_WEIGHT_TYPE));
	skip_words(&rest, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (type & PERF_SAMPLE_REGS_INTR && cursor_u64(&rest) != PERF_SAMPLE_REGS_ABI_NONE)
		skip_words(&rest, attr->sample_regs_intr);
	skip_words(&rest, type & PERF_SAMPLE_PHYS_ADDR);
	return cursor_u64(&rest);
}

void recorded_cgroups_put(const struct recorded_cgroups *cgroups,
			  const struct perf_event_attr *attr, const struct perf_decoded *sample,
			  struct record_sink *sink)
{
	if (!(attr->sample_type & PERF_SAMPLE_CGROUP))
		return;

	struct record owner = sample->record;

	owner.kind = RECORD_OWNER;
	owner.owner.uid = NO_ID;
	owner.owner.cgroup = idmap_pointer(&cgroups->paths, read_cgroup_id(attr, sample->rest));
	if (owner.owner.cgroup)
		sink->put(sink, &owner);
}

void recorded_cgroups_deinit(struct recorded_cgroups *cgroups)
{
	array_each(entry, &cgroups->paths.entries)
		free(entry->pointer);
	idmap_deinit(&cgroups->paths);
}
