#include "tui/screen/app.h"

void subject_init(struct subject *subject, const struct function *function, bool demangle)
{
	subject->function = *function;
	subject->function.name = subject->mangled = mem_strdup(function->name);
	subject->text = function_text(function, demangle);
	dso_hold(function->dso);
}

void subject_deinit(struct subject *subject)
{
	dso_release(subject->function.dso);
	free(subject->mangled);
	free(subject->text);
}

void pick_cpus(struct pick *pick, const struct cpuset *cpus)
{
	struct cpuset both = *cpus;

	if (pick->scope.cpus)
		cpuset_intersect(&both, pick->scope.cpus);
	pick->cpus = both;
	pick->scope.cpus = &pick->cpus;
}

void pick_function(struct pick *pick, const struct function *function)
{
	pick->has_function = true;
	pick->function = *function;
	pick->dso = function->dso;
	pick->scope.function = function->id;
}

static void pick_group(struct pick *pick, const struct row *row, enum grouping grouping)
{
	CLEANUP(group_map_deinit) struct group_map map;

	group_map_init(&map, row->interval->topology, grouping);

	const struct group *group = group_map_find(&map, row->cell->cpu);

	if (group)
		pick_cpus(pick, &group->cpus);
}

void pick_row(struct pick *pick, const struct row *row, unsigned keys)
{
	const struct thread *thread = row_thread(row);
	struct scope *scope = &pick->scope;

	if (keys & (KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_SRCLINE))) {
		struct function function;

		row_function(row, &function);
		pick_function(pick, &function);
	} else if (keys & KEY_BIT(KEY_DSO)) {
		pick->dso = row_dso(row);
		scope_narrow_to_dso(scope, pick->dso);
	}
	if (keys & KEY_BIT(KEY_PID)) {
		scope->one_process = true;
		scope->pid = thread->pid;
	}
	if (keys & KEY_BIT(KEY_TID)) {
		scope->one_thread = true;
		scope->tid = thread->tid;
	}
	if (keys & KEY_BIT(KEY_COMM))
		scope->comm = thread->comm;
	if (keys & KEY_BIT(KEY_CGROUP) && thread->cgroup)
		scope->cgroup = thread->cgroup;
	if (keys & KEY_BIT(KEY_REASON) && row_detail(row))
		scope->reason = row_detail(row)->reason;
	for (enum key key = KEY_CPU; key <= KEY_NODE; key++)
		if (keys & KEY_BIT(key))
			pick_group(pick, row, key == KEY_CPU ? GROUP_CPU : key_grouping(key));
}

char *row_label(const struct app *app, const struct row *row, unsigned keys)
{
	const struct thread *thread = row_thread(row);

	if (keys & KEY_BIT(KEY_TID))
		return mem_printf("%s-%d", thread->comm, thread->tid);
	if (keys & KEY_BIT(KEY_PID))
		return mem_printf("%s %d", thread->process_comm, thread->pid);
	if (keys & KEY_BIT(KEY_DSO))
		return mem_strdup(dso_label(&app->labels, row_dso(row)));
	if (keys & KEY_BIT(KEY_CGROUP) && thread->cgroup)
		return cgroup_label(thread->cgroup);
	return row_text(row, __builtin_ctz(keys), app->options->demangle) ?: mem_strdup("-");
}
