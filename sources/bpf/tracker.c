#include "sources/bpf/tracker.h"

#include "sources/bpf/kernel_types.h"
#include "sources/bpf/loader.h"
#include "sources/bpf/tracker_types.h"
#include "sources/procfs/system.h"

#include "sources/bpf/tracker.skel.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#define INITIAL_PID_NAMESPACE 0xeffffffc /* its inode */

struct tracker {
	struct charger charger;
	struct tracker_bpf *bpf;
	int64_t clock_offset;
	struct charge *charges; /* by CPU number */
};

static bool load(struct charger *charger, const struct task_list *tasks)
{
	struct tracker *tracker = CONTAINER_OF(charger, struct tracker, charger);

	tracker_bpf__destroy(tracker->bpf);

	struct tracker_bpf *bpf = tracker->bpf = tracker_bpf__open_opts(kernel_types_options());

	if (!bpf)
		return false;
	CHARGER_PREPARE(charger, bpf);
	/* It keeps nothing for a thread but its descent, and takes its tid from the task. */
	bpf_program__set_autoload(bpf->progs.register_existing, charger->target->by_descent);
	bpf_program__set_autoload(bpf->progs.register_forked, charger->target->by_descent);
	bpf_program__set_autoload(bpf->progs.follow_exec, false);
	return scope_start(bpf->skeleton, &bpf->rodata->config, charger->target, tasks);
}

struct tracker *tracker_open(const struct target *target, const struct task_list *tasks,
			     struct error *error)
{
	struct tracker *tracker = NEW(struct tracker);

	tracker->charger = (struct charger){ load, target, .counter_limit = CHARGE_COUNTER_LIMIT };
	tracker->clock_offset = kernel_clock_offset();
	if (charger_start(&tracker->charger, tasks, error))
		tracker->charges = mem_alloc(tracker->charger.cpu_count, sizeof(struct charge));
	else
		tracker_close(TAKE(tracker));
	return tracker;
}

const char *tracker_advice(void)
{
	if (loader_kernel_is_old())
		return "use Linux " LOADER_LINUX " or later";
	return geteuid() ? "run `sudo ptop`" : "allow BPF";
}

void tracker_close(struct tracker *tracker)
{
	if (!tracker)
		return;
	charger_deinit(&tracker->charger);
	tracker_bpf__destroy(tracker->bpf);
	free(tracker->charges);
	free(tracker);
}

void tracker_attach(const struct tracker *tracker, const struct target_task *task)
{
	if (tracker->charger.target->by_descent)
		scope_attach(tracker->bpf->obj, task);
}

bool tracker_claims(const struct tracker *tracker, int tid, uint64_t time)
{
	const volatile struct tid_set *set = &tracker->bpf->bss->members;

	if (tid <= 0 || tid >= TID_LIMIT)
		return false;

	const bool latest = __atomic_load_n(&set->bits[tid / 64], __ATOMIC_ACQUIRE) >> tid % 64 & 1;
	const bool changed_since =
		set->changes[tid % CHANGE_SLOTS].tid == (uint64_t)tid &&
		set->changes[tid % CHANGE_SLOTS].time + tracker->clock_offset > time;

	return latest != changed_since;
}

bool tracker_knows_all_tids(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) == 0 &&
	       namespace.st_ino == INITIAL_PID_NAMESPACE;
}

int tracker_filter_fd(const struct tracker *tracker)
{
	return bpf_program__fd(tracker->bpf->progs.filter_sample);
}

bool tracker_chain_filter(const struct tracker *tracker, int program_fd)
{
	const int map = bpf_map__fd(tracker->bpf->maps.after_filter);
	const uint32_t first = 0;

	return (program_fd < 0 ? bpf_map_delete_elem(map, &first)
			       : bpf_map_update_elem(map, &first, &program_fd, BPF_ANY)) == 0;
}

struct charger *tracker_charger(struct tracker *tracker)
{
	return &tracker->charger;
}

const struct charge *tracker_take_charges(struct tracker *tracker)
{
	const int totals = bpf_map__fd(tracker->bpf->maps.totals);
	const uint32_t full_map = charger_swap(&tracker->charger);
	autofree struct charge *zeros = mem_alloc(tracker->charger.cpu_count, sizeof(*zeros));

	bpf_map_lookup_elem(totals, &full_map, tracker->charges);
	bpf_map_update_elem(totals, &full_map, zeros, BPF_ANY);
	return tracker->charges;
}
