/* Memory that grows steadily, and how long it can go on. */
#include "core/findings/rules.h"

#include "core/base/text.h"
#include "core/query/keys.h"

#include <math.h>

#define HOUR 3600.0

/* These runtimes use each part of a new heap once before they collect it, which looks the same. */
static const struct {
	const char *program, *label;
	double age; /* in seconds, by which the heap has been used */
} heaps[] = {
	{ "java", "[jvm]", 600 },
	{ "node", "[v8]", 120 },
};

static bool runs_program(const struct signal_row *process, const char *name)
{
	const char *line = process->texts[TEXT_CMDLINE] ?: "";
	autofree char *program = mem_strndup(line, strcspn(line, " "));

	return text_equal(process->texts[TEXT_COMM], name) || text_equal(basename(program), name);
}

/* For a runtime under another name. */
static bool runs_code_of(const struct evidence *evidence, int pid, const char *label)
{
	if (!evidence->on_cpu)
		return false;

	const struct scope scope = { .one_process = true, .pid = pid };
	CLEANUP(table_deinit) struct table table;

	table_init(&table, &(struct query){ evidence->span, evidence->on_cpu, &scope,
					    .keys = KEY_BIT(KEY_DSO) });
	array_each(row, &table.rows)
		if (text_after(row_dso(row)->name, label))
			return true;
	return false;
}

static bool is_growing(const struct evidence *evidence, const struct signal_row *process)
{
	if (!process->in_target || !(process->values[SIGNAL_GROWTH] > 0))
		return false;
	for (size_t i = 0; i < COUNT_OF(heaps); i++)
		if (process->values[SIGNAL_AGE] < heaps[i].age &&
		    (runs_program(process, heaps[i].program) ||
		     runs_code_of(evidence, process->id, heaps[i].label)))
			return false;
	return true;
}

/* A cgroup's file pages give way, and the machine's figure leaves them out already. */
static double room_in(const struct signal_row *row)
{
	const bool by_anon = row->subject == SUBJECT_CGROUP && !isnan(row->values[SIGNAL_ANON]);

	return fdim(row->values[SIGNAL_MEMORY_LIMIT],
		    row->values[by_anon ? SIGNAL_ANON : SIGNAL_MEMORY]);
}

/* Of the machine and the cgroups that hold the process, the one with the least room. */
static const struct signal_row *nearest_limit(const struct evidence *evidence,
					      const struct signal_row *process)
{
	const struct signal_row *nearest = evidence->machine;

	array_each(row, &evidence->signals.rows)
		if (row->subject == SUBJECT_CGROUP && room_in(row) < room_in(nearest) &&
		    cgroup_path_within(process->texts[TEXT_MEMORY_CGROUP], row->texts[TEXT_CGROUP]))
			nearest = row;
	return nearest;
}

static struct number_text time_text(double seconds)
{
	struct number_text text = number_duration(fmax(round(seconds), 1));

	if (seconds >= 48 * HOUR)
		snprintf(text.text, sizeof(text.text), "%.0f days", seconds / (24 * HOUR));
	return text;
}

static void tell_time_left(struct finding *finding, const struct signal_row *limit, double rate)
{
	const double left = room_in(limit) / rate;
	const struct number_text size = number_bytes(limit->values[SIGNAL_MEMORY_LIMIT]);

	if (isnan(left))
		return;
	if (limit->subject == SUBJECT_MACHINE) {
		finding_append(finding, ": %s left until the machine's %s are used up",
			       time_text(left).text, size.text);
	} else {
		autofree char *label = cgroup_short_label(limit->texts[TEXT_CGROUP]);

		finding_append(finding, ": %s left until the limit of %s in %s",
			       time_text(left).text, size.text, label);
	}
	/* 100 with a minute left, and 20 less for each tenfold of that. */
	finding->severity = CLAMP(100 - 20 * log10(fmax(left, 1) / 60), 10, 100);
}

static void examine(const struct evidence *evidence, const struct service *service)
{
	const struct signal_row *fastest = NULL;
	double rate = 0, size = 0;
	size_t count = 0;

	array_each(member, &service->processes) {
		const struct signal_row *process = *member;

		if (!is_growing(evidence, process))
			continue;
		if (!fastest || process->values[SIGNAL_GROWTH] > fastest->values[SIGNAL_GROWTH])
			fastest = process;
		rate += process->values[SIGNAL_GROWTH];
		size += process->values[SIGNAL_MEMORY] + fmax(process->values[SIGNAL_SWAP], 0);
		count++;
	}
	if (!fastest)
		return;

	CLEANUP(process_group_deinit)
	struct process_group group =
		process_group_of(service->comm, service->cgroup, fastest->id, count);
	const struct finding_subject subject = subject_of_group(&group);
	struct finding *finding = finding_add(evidence, FINDING_MEMORY_GROWTH, &subject, NAN,
					      "%s grows by %s/s, now %s", group.name,
					      number_bytes(rate).text, number_bytes(size).text);

	tell_time_left(finding, nearest_limit(evidence, fastest), rate);
	finding_append(finding, "; steady for %s",
		       time_text(fastest->values[SIGNAL_GROWTH_TIME]).text);
}

void growth_rule(const struct evidence *evidence)
{
	array_each(service, &evidence->services.all)
		examine(evidence, service);
}
