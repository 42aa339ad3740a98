#include "core/collect/machine.h"

#include "core/unwind/runtime.h"

enum {
	RECENT_TASKS = 1 << 14,
	ANCESTOR_LIMIT = 8, /* the most ancestors whose JIT DSOs a process keeps alive */
};

static struct task **recent(const struct machine *machine, int tid)
{
	return &machine->recent[(unsigned)tid % RECENT_TASKS];
}

void machine_prefetch(const struct machine *machine, int tid)
{
	const char *task = (const char *)*recent(machine, tid);

	if (task) {
		__builtin_prefetch(task);
		__builtin_prefetch(task + offsetof(struct task, comm));
	}
}

void machine_init(struct machine *machine)
{
	*machine =
		(struct machine){ .recent = mem_alloc(RECENT_TASKS, sizeof(void *)), .epoch = 1 };
}

static void set_comm(char comm[COMM_SIZE], const char *name)
{
	*(char *)mempcpy(comm, name, strnlen(name, COMM_SIZE - 1)) = '\0';
}

/* perf's names for a task whose own is not known. */
static void set_default_comm(char comm[COMM_SIZE], int id)
{
	if (id == 0)
		set_comm(comm, "swapper");
	else
		snprintf(comm, COMM_SIZE, ":%d", id);
}

/* It displaces any earlier process of that pid, which lasts while its tasks do. */
static struct process *process_create(struct machine *machine, int pid)
{
	struct process *process = NEW(struct process);

	process->pid = pid;
	process->uid = NO_ID;
	process->life = ++machine->last_life;
	set_default_comm(process->comm, pid);
	idmap_put(&machine->processes, pid)->pointer = process;
	return process;
}

void process_set_runtime(struct process *process, uint64_t address)
{
	if (process->runtime && address != process->runtime_address) {
		process->runtime->ops->close(process->runtime);
		process->runtime = NULL;
	}
	process->runtime_address = address;
}

static void drop_mappings(struct process *process)
{
	process_set_runtime(process, 0);
	space_deinit(&process->space);
	if (process->generated)
		TAKE(process->generated)->mappings--;
}

/* The process counts as one mapping of its JIT DSO, as inherited mappings name the parent's. */
static void start_generated(struct machine *machine, struct process *process, struct dso *parent,
			    uint64_t forked)
{
	unsigned ancestors = 0;

	for (const struct dso *at = parent; at; at = at->parent)
		ancestors++;

	struct dso *dso =
		dso_create(DSO_JIT, "[jit]", &(struct file_id){ .stamp = forked }, process->pid);

	dso->parent = dso_hold(ancestors > ANCESTOR_LIMIT ? NULL : parent);
	process->generated = dsos_add_private(&machine->dsos, dso);
	process->generated->mappings++;
}

static void task_destroy(struct machine *machine, struct task *task)
{
	struct process *process = task->process;

	*recent(machine, task->tid) = NULL;
	free(task);
	if (--process->tasks)
		return;
	if (idmap_pointer(&machine->processes, process->pid) == process)
		idmap_remove(&machine->processes, process->pid);
	drop_mappings(process);
	free(process->cgroup);
	free(process);
}

static struct task *task_create(struct machine *machine, struct process *process, int tid,
				uint64_t time)
{
	struct idmap_entry *entry = idmap_put(&machine->tasks, tid);
	struct task *task = NEW(struct task), *displaced = entry->pointer;

	task->tid = tid;
	task->process = process;
	task->last_time = time;
	set_default_comm(task->comm, tid);
	process->tasks++;
	entry->pointer = task;
	if (displaced)
		task_destroy(machine, displaced);
	return task;
}

struct task *machine_task(struct machine *machine, int pid, int tid, uint64_t time)
{
	struct task *task = *recent(machine, tid);

	if (!task || task->tid != tid)
		task = *recent(machine, tid) = idmap_pointer(&machine->tasks, tid);
	if (task && (task->process->pid == pid || pid == NO_ID))
		return task;

	struct process *process =
		idmap_pointer(&machine->processes, pid) ?: process_create(machine, pid);

	/* A task for the leader keeps the process alive while its other threads come and go. */
	if (!process->tasks && tid != pid && pid > 0)
		task_create(machine, process, pid, time);
	return task_create(machine, process, tid, time);
}

static struct mapped_dso *dso_for(struct machine *machine, struct process *process,
				  const struct record_map *map)
{
	if (!map_is_anonymous(map))
		return dsos_find(&machine->dsos, process->pid, map);
	if (!(map->flags & MAPPING_EXEC))
		return NULL;
	if (!process->generated)
		start_generated(machine, process, NULL, 0);
	return process->generated;
}

static void apply_mmap(struct machine *machine, const struct record *record)
{
	const struct record_map *map = &record->map;
	struct mapping mapping = { map->start, map->end, map->offset, .flags = map->flags };
	struct space *space = &machine->kernel;

	if (map->flags & MAPPING_SEEN)
		mapping.seen = record->time;
	if (record->pid == KERNEL_PID) {
		mapping.mapped = dsos_find(&machine->dsos, KERNEL_PID, map);
	} else {
		struct process *process =
			machine_task(machine, record->pid, record->tid, record->time)->process;

		mapping.mapped = dso_for(machine, process, map);
		space = &process->space;
		if (map->flags & MAPPING_RUNTIME)
			process_set_runtime(process, map->start);
	}

	const struct dso *dso = mapping_dso(&mapping);

	if (!dso || (dso->kind != DSO_FILE && dso->kind != DSO_VDSO))
		mapping.offset = mapping.start;
	else if (dso->kind == DSO_VDSO)
		mapping.offset = 0;
	space_map(space, &mapping);
}

static struct task *apply_comm(struct machine *machine, const struct record *record)
{
	struct task *task = machine_task(machine, record->pid, record->tid, record->time);

	set_comm(task->comm, record->name);
	task->known_since = machine->epoch;
	task->interval = 0;
	if (record->tid == record->pid) {
		set_comm(task->process->comm, record->name);
		task->process->version++;
	}
	return task;
}

static void apply_exec(struct machine *machine, const struct record *record)
{
	struct task *task = apply_comm(machine, record);
	struct process *process = task->process;

	/* An exec by another thread takes over the tid of the leader, which has just exited. */
	task->exited = false;
	drop_mappings(process);
	process->timeouts = 0;
	process->moves_memory = false;
	process->exec_time = record->time;
	process->known_since = machine->epoch;
	process->uid = NO_ID;
	process->owner_due = process->owner_pause = 0;
}

static void apply_fork(struct machine *machine, const struct record *record)
{
	const bool new_process = record->pid == record->tid && record->pid != record->parent.pid;
	const struct task *parent = record->parent.pid > 0
					    ? machine_task(machine, record->parent.pid,
							   record->parent.tid, record->time)
					    : NULL;
	const struct task inherited = parent ? *parent : (struct task){};
	struct process *process =
		new_process
			? process_create(machine, record->pid)
			: machine_task(machine, record->pid, record->tid, record->time)->process;

	if (new_process)
		process->fork_time = record->time;
	if (new_process && parent) {
		process->space = space_copy(&inherited.process->space);
		process->runtime_address = inherited.process->runtime_address;
		process->known_since = inherited.process->known_since;
		process->timeouts = inherited.process->timeouts;
		process->cgroup = mem_strdup(inherited.process->cgroup);
		set_comm(process->comm, inherited.comm);
		if (inherited.process->generated)
			start_generated(machine, process, inherited.process->generated->dso,
					record->time);
	}

	struct task *task = task_create(machine, process, record->tid, record->time);

	if (parent && inherited.comm[0] != ':') {
		set_comm(task->comm, inherited.comm);
		task->known_since = inherited.known_since;
	}
}

static void apply_exit(struct machine *machine, const struct record *record)
{
	struct task *task = idmap_pointer(&machine->tasks, record->tid);

	if (task) {
		task->exited = true;
		task->last_time = record->time;
	}
}

static void apply_owner(struct machine *machine, const struct record *record)
{
	struct process *process = idmap_pointer(&machine->processes, record->pid);

	if (!process)
		return;
	process->uid = record->owner.uid;
	if (record->owner.cgroup) {
		free(process->cgroup);
		process->cgroup = mem_strdup(record->owner.cgroup);
	}
	process->version++;
}

void machine_apply(struct machine *machine, const struct record *record)
{
	/* Every task outside our pid namespace has pid 0, so their records cannot be told apart. */
	if (record->kind == RECORD_LOST_SIDEBAND)
		machine->epoch++;
	else if (record->pid == 0 || record->pid == NO_ID)
		return;
	else if (record->kind == RECORD_MMAP)
		apply_mmap(machine, record);
	else if (record->kind == RECORD_COMM)
		apply_comm(machine, record);
	else if (record->kind == RECORD_EXEC)
		apply_exec(machine, record);
	else if (record->kind == RECORD_FORK)
		apply_fork(machine, record);
	else if (record->kind == RECORD_EXIT)
		apply_exit(machine, record);
	else if (record->kind == RECORD_OWNER)
		apply_owner(machine, record);
}

void machine_sweep(struct machine *machine, uint64_t before)
{
	for (size_t i = machine->tasks.entries.count; i--;) {
		struct task *task = machine->tasks.entries.items[i].pointer;
		/* Its exit may be among the records that were lost. If not, /proc has it still. */
		const bool maybe_exited = machine->epoch > 1 && task->known_since != machine->epoch;
		/* The thread that ran an exec gave up its tid without an exit. */
		const bool replaced = task->tid != task->process->pid &&
				      task->last_time < task->process->exec_time;

		if ((task->exited || maybe_exited || replaced) && task->last_time < before) {
			idmap_remove(&machine->tasks, task->tid);
			task_destroy(machine, task);
		}
	}
	dsos_sweep(&machine->dsos, before);
}

void machine_deinit(struct machine *machine)
{
	array_each(entry, &machine->tasks.entries)
		task_destroy(machine, entry->pointer);
	idmap_deinit(&machine->tasks);
	idmap_deinit(&machine->processes);
	free(machine->recent);
	space_deinit(&machine->kernel);
	dsos_deinit(&machine->dsos);
}
