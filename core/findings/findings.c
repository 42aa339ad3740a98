#include "core/findings/rules.h"

#include "core/query/keys.h"

#include <math.h>

const struct finding_class finding_classes[FINDING_KIND_COUNT] = {
	[FINDING_THROTTLED] = { "throttled", EXPLAIN_BY_CODE,
				"Raise the quota, or cut the work. More CPUs will not help." },
	[FINDING_CPU_CONTENTION] = { "cpu_contention", EXPLAIN_BY_CODE,
				     "Move or limit the neighbours, or add CPUs." },
	[FINDING_SINGLE_THREAD] = { "single_thread", EXPLAIN_BY_CODE,
				    "Make that code faster, or spread it over more threads." },
	[FINDING_STEAL] = { "steal", EXPLAIN_BY_CPUS,
			    "The host is overloaded or caps this guest. Move or resize it." },
	[FINDING_INTERRUPTS] = { "interrupts", EXPLAIN_BY_CPUS,
				 "Spread the interrupts over more CPUs, or cut their source." },
	[FINDING_MEMORY_RECLAIM] = { "memory_reclaim", EXPLAIN_BY_MEMORY,
				     "Give it more memory, or shrink what it uses." },
	[FINDING_OOM_KILL] = { "oom_kill", EXPLAIN_BY_MEMORY,
			       "Give it more memory, or find what grew." },
	[FINDING_MEMORY_GROWTH] = { "memory_growth", EXPLAIN_BY_GROWTH,
				    "Restart it before it runs out, and mend the code that keeps memory." },
	[FINDING_DISK_WAIT] = { "disk_wait", EXPLAIN_BY_WAITS,
				"Sync or read less often, or use faster storage." },
	[FINDING_STUCK] = { "stuck", EXPLAIN_BY_WAITS,
			    "Check the mount or device that it waits for." },
	[FINDING_GC] = { "gc", EXPLAIN_BY_CODE, "Give it a larger heap, or allocate less." },
	[FINDING_GIL] = { "gil", EXPLAIN_BY_WAITS,
			  "Use processes in place of threads, or do less in Python." },
	[FINDING_LOCK] = { "lock", EXPLAIN_BY_WAITS, "Hold the lock for less time, or split it." },
};

struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
			    const struct finding_subject *subject, double impact,
			    const char *format, ...)
{
	struct finding *finding = NEW(struct finding);
	va_list arguments;

	va_start(arguments, format);
	*finding = (struct finding){
		.kind = kind,
		.id = hash_text(hash_text(hash_mix(kind, subject->pid), subject->cgroup),
				subject->label),
		.impact = impact,
		.severity = isnan(impact) ? 0 : impact,
		.cgroup = mem_strdup(subject->cgroup),
		.pid = subject->pid,
		.text = mem_vprintf(format, arguments),
		.label = mem_strdup(subject->label),
	};
	va_end(arguments);
	owned_scope_init(&finding->own, &subject->scope);
	array_push(&evidence->found->all, finding);
	return finding;
}

void finding_append(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	autofree char *start = finding->text, *end = mem_vprintf(format, arguments);

	va_end(arguments);
	finding->text = mem_printf("%s%s", start, end);
}

void finding_destroy(struct finding *finding)
{
	owned_scope_deinit(&finding->own);
	free(finding->cgroup);
	free(finding->text);
	free(finding->label);
	free(finding);
}

char *process_label(const char *comm, int pid)
{
	return mem_printf("%s (%d)", comm ?: "process", pid);
}

char *cgroup_short_label(const char *path)
{
	autofree char *label = cgroup_label(path);
	const char *last = strrchr(label, '/');

	return mem_strdup(last && last[1] ? last + 1 : label);
}

char *hottest_function(const struct evidence *evidence, const struct scope *scope, double *share)
{
	if (!evidence->on_cpu)
		return NULL;

	CLEANUP(table_deinit) struct table table;
	struct function function;

	table_init(&table, &(struct query){ evidence->span, evidence->on_cpu, scope,
					    .keys = KEY_BIT(KEY_SYMBOL) });
	if (!table.rows.count)
		return NULL;
	row_function(table.rows.items, &function);
	*share = table_share(&table, table.rows.items->self.weight);
	return function.kind == FUNCTION_NAMED ? function_text(&function, true) : NULL;
}

static void choose_events(struct evidence *evidence)
{
	array_each(interval, &evidence->span->intervals) {
		const struct sampled_event *on_cpu = NULL;

		array_each(entry, &(*interval)->events) {
			if (entry->event->unit == WEIGHT_WAIT_TIME)
				evidence->waits = entry->event;
			else if (entry->event->unit != WEIGHT_COUNT)
				on_cpu = on_cpu ?: entry->event;
		}
		evidence->on_cpu = on_cpu ?: evidence->on_cpu;
	}
}

static int worst_first(const void *a, const void *b)
{
	const struct finding *first = *(struct finding *const *)a;
	const struct finding *second = *(struct finding *const *)b;

	return COMPARE(second->severity, first->severity) ?: strcmp(first->text, second->text);
}

static void gather(struct evidence *evidence, const struct span *span, struct findings *found)
{
	*evidence = (struct evidence){ span, span_seconds(span), .found = found };
	span_signals(span, &evidence->signals);
	evidence->machine = signal_table_find(&evidence->signals, SUBJECT_MACHINE, 0);
	services_init(&evidence->services, &evidence->signals);
	choose_events(evidence);
}

static void evidence_deinit(struct evidence *evidence)
{
	services_deinit(&evidence->services);
	signal_table_deinit(&evidence->signals);
}

#define APPLY_RULE(name) name##_rule(&evidence);

void findings_init(struct findings *findings, const struct span *span, const struct span *longer)
{
	CLEANUP(evidence_deinit) struct evidence evidence;

	*findings = (struct findings){};
	gather(&evidence, span, findings);
	if (evidence.machine) {
		LEVEL_RULES(APPLY_RULE)
	}
	if (evidence.seconds < SHORTEST_SPAN && longer) {
		evidence_deinit(&evidence);
		gather(&evidence, longer, findings);
	}
	if (evidence.machine && evidence.seconds >= SHORTEST_SPAN) {
		RATE_RULES(APPLY_RULE)
	}
	array_sort(&findings->all, worst_first);
}

void findings_deinit(struct findings *findings)
{
	array_each(finding, &findings->all)
		finding_destroy(*finding);
	array_free(&findings->all);
}
