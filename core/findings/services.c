#include "core/findings/services.h"

#include "core/base/text.h"
#include "core/findings/rules.h"

#include <math.h>

/* Two scripts under one interpreter are two services. Workers that rename themselves are one. */
static uint64_t script_id(const struct signal_row *process)
{
	static const char *const interpreters[] = { "python", "java", "node", "ruby",
						    "perl",   "php",  "bash", "sh" };
	const char *comm = process->texts[TEXT_COMM];
	const size_t length = strcspn(comm, "0123456789");

	for (size_t i = 0; i < COUNT_OF(interpreters); i++)
		if (strlen(interpreters[i]) == length && !strncmp(comm, interpreters[i], length))
			return hash_text(0, process->texts[TEXT_CMDLINE]);
	return 0;
}

static uint64_t service_id(const struct signal_row *process)
{
	uint64_t id = hash_mix(script_id(process), process->in_target);

	id = hash_text(id, process->texts[TEXT_COMM]);
	id = hash_text(id, process->texts[TEXT_CGROUP]);
	return hash_text(id, process->texts[TEXT_CPU_CGROUP]);
}

struct process_group process_group_of(const char *comm, const char *cgroup, int pid, size_t count)
{
	if (count > 1 && comm)
		return (struct process_group){ comm, cgroup, NO_ID, mem_strdup(comm),
					       .name = mem_printf("%s (%zu processes)", comm,
								  count) };
	return (struct process_group){ comm, cgroup, pid, process_label(comm, pid),
				       .name = process_label(comm, pid) };
}

void process_group_deinit(struct process_group *group)
{
	free(group->label);
	free(group->name);
}

void services_init(struct services *services, const struct signal_table *signals)
{
	CLEANUP(idmap_deinit) struct idmap by_id = {};

	*services = (struct services){};
	array_each(row, &signals->rows) {
		if (row->subject != SUBJECT_PROCESS || !row->texts[TEXT_COMM])
			continue;

		struct idmap_entry *entry = idmap_put(&by_id, service_id(row));

		if (by_id.entries.count > services->all.count) {
			entry->number = services->all.count;
			array_push(&services->all,
				   (struct service){ row->texts[TEXT_COMM], row->texts[TEXT_CGROUP],
						     .in_target = row->in_target });
		}
		array_push(&services->all.items[entry->number].processes, row);
		idmap_put(&services->by_pid, row->id)->number = entry->number;
	}
	array_each(service, &services->all)
		service->whole =
			process_group_of(service->comm, service->cgroup,
					 service->processes.items[0]->id, service->processes.count);
}

void services_deinit(struct services *services)
{
	array_each(service, &services->all) {
		array_free(&service->processes);
		process_group_deinit(&service->whole);
	}
	array_free(&services->all);
	idmap_deinit(&services->by_pid);
}

const struct service *services_find(const struct services *services, int pid)
{
	const struct idmap_entry *entry = idmap_find(&services->by_pid, pid);

	return entry ? &services->all.items[entry->number] : NULL;
}

double service_sum(const struct service *service, enum signal signal)
{
	double sum = 0;

	array_each(process, &service->processes)
		sum += fmax((*process)->values[signal], 0);
	return sum;
}

bool service_is_within(const struct service *service, enum signal_text hierarchy,
		       const char *cgroup)
{
	return cgroup_path_within(service->processes.items[0]->texts[hierarchy], cgroup);
}
