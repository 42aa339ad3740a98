#include "sources/instruments/signals/cgroups.h"

#include "core/base/text.h"
#include "core/model/record.h"
#include "sources/instruments/signals/cgroup_files.h"

/* A cgroup that no process has wanted for this long is forgotten. */
#define FORGET_TIME (60 * SECOND)
/* That of a narrow target is kept longer, as an idle process too can be killed for memory. */
#define TARGET_FORGET_TIME (3600 * SECOND)
/* One with no limit, on a calm machine, is looked at this often in case it has got one. */
#define LIMITS_PERIOD (900 * MILLISECOND)
#define NOTABLE_PRESSURE 0.05

enum {
	FILES_A_SECOND = 1500,
	DEPTH_LIMIT = 32, /* of the ancestors that are read */
};

struct watched_cgroup {
	char *path;
	struct cgroup_folders folders;
	unsigned controllers; /* under which some process has this path, or one below it */
	struct signal_reading last;
	uint64_t wanted_at;
	bool wanted;  /* in this interval */
	bool current; /* it was in the last one too, so the last reading can begin this one */
	bool in_target;
	bool flat; /* its memory limit is not that of the cgroups below it */
	double kills;
	char *victim;
	int victim_pid;
};

static struct watched_cgroup *watch(struct cgroup_signals *cgroups, const char *path)
{
	struct idmap_entry *entry = idmap_put(&cgroups->by_path, hash_text(0, path));

	if (!entry->pointer) {
		struct watched_cgroup *cgroup = entry->pointer = NEW(struct watched_cgroup);

		*cgroup = (struct watched_cgroup){
			mem_strdup(path),
			{ .hierarchies = cgroups->hierarchies },
			.last = reading_at(0),
			.flat = cgroup_memory_is_flat(&cgroups->hierarchies->of[CONTROLLER_MEMORY],
						      path)
		};
	}
	return entry->pointer;
}

static void destroy(struct watched_cgroup *cgroup)
{
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++)
		free(cgroup->folders.of[i]);
	free(cgroup->path);
	free(cgroup->victim);
	free(cgroup);
}

static bool has_limit(const double *values)
{
	return isfinite(values[SIGNAL_CPUS]) || isfinite(values[SIGNAL_MEMORY_LIMIT]);
}

static bool has_trouble(const struct signal_row *row)
{
	return signal_rate(row, SIGNAL_CPU_PRESSURE) >= NOTABLE_PRESSURE ||
	       signal_rate(row, SIGNAL_MEMORY_PRESSURE) >= NOTABLE_PRESSURE ||
	       signal_rate(row, SIGNAL_IO_PRESSURE) >= NOTABLE_PRESSURE ||
	       row->values[SIGNAL_RECLAIMED] > 0 || row->values[SIGNAL_SWAPPED_IN] > 0 ||
	       row->values[SIGNAL_OOM_KILLS] > 0;
}

static struct signal_reading read_cgroup(struct cgroup_signals *cgroups,
					 struct watched_cgroup *cgroup, uint64_t now)
{
	struct signal_reading reading = reading_at(now);

	cgroup->folders.files_read = 0;
	cgroup_read_limits(&cgroup->folders, reading.values);
	if (has_limit(reading.values) || !cgroups->calm || cgroup->kills)
		cgroup_read_usage(&cgroup->folders, reading.values);
	cgroups->budget.left -= cgroup->folders.files_read;
	return reading;
}

static bool is_worth_reading(const struct cgroup_signals *cgroups,
			     const struct watched_cgroup *cgroup, uint64_t now)
{
	return cgroups->budget.left > 0 && (has_limit(cgroup->last.values) || !cgroups->calm ||
					    now >= cgroup->last.time + LIMITS_PERIOD);
}

static void add_controllers(struct watched_cgroup *cgroup, unsigned controllers)
{
	const struct hierarchy *of = cgroup->folders.hierarchies->of;

	for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
		if (controllers & ~cgroup->controllers & CONTROLLER_BIT(i)) {
			cgroup->folders.of[i] = hierarchy_folder(&of[i], cgroup->path);
			/* The last reading lacks its values. */
			if (cgroup->folders.of[i]) {
				cgroup->last.time = 0;
				cgroup->current = false;
			}
		}
	}
	cgroup->controllers |= controllers;
}

static void want_with_ancestors(struct cgroup_signals *cgroups, const char *leaf,
				unsigned controllers, bool in_target, uint64_t now)
{
	autofree char *path = mem_strdup(leaf);
	int depth = 0;

	do {
		struct watched_cgroup *cgroup = watch(cgroups, path);

		if (depth && cgroup->flat)
			controllers &= ~CONTROLLER_BIT(CONTROLLER_MEMORY);
		if (cgroup->wanted && !(controllers & ~cgroup->controllers) &&
		    cgroup->in_target >= in_target)
			return;
		add_controllers(cgroup, controllers);
		cgroup->wanted = true;
		cgroup->wanted_at = now;
		cgroup->in_target |= in_target;
		if (!cgroup->current && is_worth_reading(cgroups, cgroup, now)) {
			cgroup->last = read_cgroup(cgroups, cgroup, now);
			cgroup->current = true;
		}
	} while (++depth < DEPTH_LIMIT && cgroup_path_ascend(path));
}

void cgroup_signals_want(struct cgroup_signals *cgroups, const struct membership *membership,
			 bool in_target, uint64_t now)
{
	const char *const *paths = membership->paths;
	unsigned left = ~CONTROLLER_BIT(CONTROLLER_FREEZER);

	budget_refill(&cgroups->budget, FILES_A_SECOND, now);
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
		unsigned same = 0;

		for (enum controller j = i; j < CONTROLLER_COUNT; j++)
			same |= text_equal(paths[i], paths[j]) ? CONTROLLER_BIT(j) & left : 0;
		if (same && cgroup_contains("/", paths[i]))
			want_with_ancestors(cgroups, paths[i], same, in_target, now);
		left &= ~same;
	}
}

void cgroup_signals_add_kills(struct cgroup_signals *cgroups, const char *path, double kills,
			      const char *victim, int pid)
{
	struct watched_cgroup *cgroup = watch(cgroups, path);

	add_controllers(cgroup, CONTROLLER_BIT(CONTROLLER_MEMORY));
	cgroup->in_target |= cgroups->target && cgroup_contains(cgroups->target, path);
	cgroup->kills += kills;
	free(cgroup->victim);
	cgroup->victim = mem_strdup(victim);
	cgroup->victim_pid = victim ? pid : NO_ID;
}

static void report_cgroup(struct cgroup_signals *cgroups, struct watched_cgroup *cgroup,
			  const struct signal_row *machine, uint64_t now,
			  struct signal_table *table)
{
	struct signal_row row = signal_row_of(SUBJECT_CGROUP, 0);

	if (cgroup->kills || (now > cgroup->last.time && is_worth_reading(cgroups, cgroup, now))) {
		const struct signal_reading reading = read_cgroup(cgroups, cgroup, now);

		if (!cgroup->current)
			cgroup->last = reading_at(now);
		reading_advance(&cgroup->last, &reading, &row);
		cgroup->current = true;
	}
	/* One that was not read, or has been removed, keeps its last levels. */
	for (enum signal signal = SIGNAL_FIRST_LEVEL; signal < SIGNAL_COUNT; signal++)
		row.values[signal] = cgroup->last.values[signal];
	row.texts[TEXT_CGROUP] = cgroup->path;
	row.in_target = cgroup->in_target;
	if (cgroup->folders.of[CONTROLLER_MEMORY] && !isnan(machine->values[SIGNAL_OOM_KILLS]))
		row.values[SIGNAL_OOM_KILLS] = 0;
	if (cgroup->kills) {
		row.values[SIGNAL_OOM_KILLS] = cgroup->kills;
		row.texts[TEXT_OOM_VICTIM] = cgroup->victim;
		row.pid = cgroup->victim_pid;
		row.seconds = row.seconds ?: machine->seconds;
	}
	if (has_limit(row.values) || has_trouble(&row))
		signal_table_add(table, &row);
}

static int by_last_reading(const void *a, const void *b)
{
	const struct watched_cgroup *const *first = a, *const *second = b;

	return COMPARE((*first)->last.time, (*second)->last.time);
}

void cgroup_signals_report(struct cgroup_signals *cgroups, const struct signal_row *machine,
			   uint64_t now, struct signal_table *table)
{
	ARRAY(struct watched_cgroup *) due = {};

	cgroups->calm = !has_trouble(machine);
	budget_refill(&cgroups->budget, FILES_A_SECOND, now);
	for (size_t i = cgroups->by_path.entries.count; i-- > 0;) {
		const struct idmap_entry entry = cgroups->by_path.entries.items[i];
		struct watched_cgroup *cgroup = entry.pointer;

		cgroup->current &= cgroup->wanted || cgroup->kills;
		cgroup->in_target |= machine->in_target;
		if (cgroup->wanted || cgroup->kills) {
			array_push(&due, cgroup);
		} else if (now > cgroup->wanted_at + (cgroup->in_target && !machine->in_target
							      ? TARGET_FORGET_TIME
							      : FORGET_TIME)) {
			idmap_remove(&cgroups->by_path, entry.key);
			destroy(cgroup);
		}
	}
	array_sort(&due, by_last_reading);
	array_each(cgroup, &due) {
		report_cgroup(cgroups, *cgroup, machine, now, table);
		(*cgroup)->wanted = false;
		(*cgroup)->kills = 0;
	}
	array_free(&due);
}

void cgroup_signals_deinit(struct cgroup_signals *cgroups)
{
	array_each(entry, &cgroups->by_path.entries)
		destroy(entry->pointer);
	idmap_deinit(&cgroups->by_path);
}
