#include "sources/symbolize/runtime_finder.h"

#include "core/base/text.h"
#include "core/model/dso.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/runtime/packages.h"
#include "sources/symbolize/runtime/remote.h"
#include "sources/symbolize/runtime_probe.h"

enum {
	NOTICE_SAMPLES = 10, /* so that a daemon that hardly runs gets no notice */
	KNOWN_FILE_LIMIT = 1024,
	OTHER_FILE_LIMIT = 65536,
};

#define SWEEP_PERIOD (300 * SECOND)
#define CROWDED_SWEEP_PERIOD (SECOND / 2)

/* A file that has been probed. Every process that maps it shares this. */
struct known_file {
	struct runtime_probe *probe;
	uint64_t unnamed_samples, last_unnamed;
};

/* The processes that come from one exec, and so have one config in BPF. */
struct lineage {
	struct runtime_key key;
	const struct known_file *known;
	uint64_t bias;
	unsigned users;
	int only_pid; /* NO_ID once a fork has been seen */
};

struct runtime_finder {
	struct runtime_context context;
	struct remote_budget budget;
	size_t known_count;
	uint64_t swept_at;
	const struct runtime_class *sharing[RUNTIME_KIND_COUNT]; /* whose shared state exists */
	struct symbolizers *symbolizers;
	struct idmap files;    /* by identity; NULL for one that is no runtime's */
	struct idmap lineages; /* by a hash of the key */
	ARRAY(struct known_file *) noticed;
};

/* What the core holds. It sees to what all classes need, and passes each call on. */
struct found_runtime {
	struct runtime base;
	struct runtime_finder *finder;
	struct known_file *known;
	struct lineage *lineage;	 /* or NULL */
	struct runtime_process *process; /* NULL if its functions cannot be read */
};

struct process_scan {
	struct record_sink sink;
	struct runtime_finder *finder;
};

struct runtime_finder *runtime_finder_create(struct symbolizers *symbolizers,
					     struct runtime_maps *maps, struct notices *notices)
{
	struct runtime_finder *finder = NEW(struct runtime_finder);

	finder->context = (struct runtime_context){ packages_create(), .maps = maps, notices,
						    .budget = &finder->budget };
	finder->symbolizers = symbolizers;
	return finder;
}

void runtime_finder_destroy(struct runtime_finder *finder)
{
	if (!finder)
		return;
	array_each(entry, &finder->files.entries) {
		struct known_file *known = entry->pointer;

		if (known)
			runtime_probe_release(known->probe);
		free(known);
	}
	array_each(entry, &finder->lineages.entries)
		free(entry->pointer);
	for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
		if (finder->sharing[kind])
			finder->sharing[kind]->deinit_shared(finder->context.shared[kind]);
		free(finder->context.shared[kind]);
	}
	idmap_deinit(&finder->files);
	idmap_deinit(&finder->lineages);
	array_free(&finder->noticed);
	packages_destroy(finder->context.packages);
	free(finder);
}

static uint64_t file_key(const struct file_id *id)
{
	return hash_mix(hash_mix(hash_mix(id->major, id->minor), id->inode), id->stamp);
}

/* Drops a file that has turned out to be no runtime's. One that could not be read is tried again.
 */
static struct known_file *settle(struct runtime_finder *finder, uint64_t key)
{
	struct idmap_entry *entry = idmap_find(&finder->files, key);
	struct known_file *known = entry ? entry->pointer : NULL;

	if (!known || !known->probe->done || known->probe->language)
		return known;
	entry->pointer = NULL;
	if (!known->probe->was_read || finder->files.entries.count > OTHER_FILE_LIMIT)
		idmap_remove(&finder->files, key);
	runtime_probe_release(known->probe);
	free(known);
	finder->known_count--;
	return NULL;
}

/* NULL if it is no runtime's. Its probe may not be done. */
static struct known_file *find_file(struct runtime_finder *finder, const struct record *record)
{
	const uint64_t key = file_key(&record->map.id);

	if (!idmap_find(&finder->files, key) && finder->known_count < KNOWN_FILE_LIMIT) {
		struct known_file *known = NEW(struct known_file);

		known->probe = runtime_probe_start(
			symbolizers_open_handle(finder->symbolizers, record), record->map.path);
		idmap_put(&finder->files, key)->pointer = known;
		finder->known_count++;
	}
	return settle(finder, key);
}

static bool has_ended(const struct lineage *lineage)
{
	return lineage->only_pid != NO_ID && process_read_uid(lineage->only_pid) == NO_ID;
}

/* One that has no user may still run, and would lack its functions in its next samples. */
static void forget_unused_lineages(struct runtime_finder *finder, bool only_ended)
{
	for (size_t i = finder->lineages.entries.count; i--;) {
		const struct idmap_entry entry = finder->lineages.entries.items[i];
		struct lineage *lineage = entry.pointer;

		if (lineage->users || (only_ended && !has_ended(lineage)))
			continue;
		runtime_maps_configure(finder->context.maps, &lineage->key, NULL);
		idmap_remove(&finder->lineages, entry.key);
		free(lineage);
	}
}

/* Configures BPF for the process and its forks. NULL if it has gone. */
static struct lineage *find_lineage(struct runtime_finder *finder, const struct known_file *known,
				    uint64_t bias, int pid, int tid)
{
	const struct runtime_file *file = known->probe->file;
	struct process_stat stat;

	/* The main thread may have exited, and then the process's own stat has no addresses. */
	if (!(process_read_stat(pid, tid, &stat) && stat.stack_start) &&
	    !(process_read_stat(pid, pid, &stat) && stat.stack_start))
		return NULL;
	if (finder->lineages.entries.count >= RUNTIME_CONFIG_LIMIT)
		forget_unused_lineages(finder, false);

	const struct runtime_key key = { stat.text_start, stat.text_end, stat.stack_start };
	struct idmap_entry *entry = idmap_put(&finder->lineages, hash_bytes(0, &key, sizeof(key)));
	struct lineage *lineage = entry->pointer = entry->pointer ?: NEW(struct lineage);

	if (lineage->known != known || lineage->bias != bias) {
		struct runtime_config config;

		memset(&config, 0, sizeof(config));
		config.kind = file->class->kind;
		file->class->configure(file, bias, &config);
		runtime_maps_configure(finder->context.maps, &key, &config);
		*lineage = (struct lineage){ key, known, bias, lineage->users, pid };
	}
	if (lineage->only_pid != pid)
		lineage->only_pid = NO_ID;
	return lineage;
}

void runtime_finder_note_mapping(struct runtime_finder *finder, struct record *record,
				 bool is_target)
{
	const struct known_file *known =
		may_be_runtime(&record->map) ? find_file(finder, record) : NULL;
	uint64_t bias;

	if (!known)
		return;

	const bool is_done = known->probe->done;

	if (is_done && !runtime_probe_bias(known->probe, &record->map, &bias))
		return;
	record->map.flags |= MAPPING_RUNTIME;
	if (is_done && is_target && known->probe->file)
		find_lineage(finder, known, bias, record->pid, record->tid);
}

static void scan_mapping(struct record_sink *sink, const struct record *record)
{
	struct runtime_finder *finder = CONTAINER_OF(sink, struct process_scan, sink)->finder;
	struct record own = *record;

	if (!may_be_runtime(&own.map))
		return;
	symbolizers_note_mapping(finder->symbolizers, &own);
	runtime_finder_note_mapping(finder, &own, true);
}

void runtime_finder_scan(struct runtime_finder *finder, int pid)
{
	process_read_mappings(pid, &(struct process_scan){ { scan_mapping }, finder }.sink);
}

void runtime_finder_expect(struct runtime_finder *finder, const char *command)
{
	if (text_after(command, "python") || text_after(command, "node") ||
	    text_after(command, "java"))
		finder->context.maps->in_use = true;
}

static struct found_runtime *found_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct found_runtime, base);
}

/* The class's own runtime, ready for this sample. */
static struct runtime *enter(struct runtime *runtime, const struct record *record)
{
	struct runtime_process *process = found_of(runtime)->process;

	if (!process)
		return NULL;
	process->gone &= process->tid == record->tid;
	process->tid = record->tid;
	return &process->base;
}

static bool has_code(struct runtime *runtime, const struct record *record,
		     const struct native_frame *frame)
{
	struct runtime *own = enter(runtime, record);

	return own && own->ops->has_code && own->ops->has_code(own, record, frame);
}

static bool find_caller(struct runtime *runtime, const struct record *record,
			const struct native_frame *frame, const struct register_state *regs,
			const struct stack_dump *dump, struct register_state *caller)
{
	struct runtime *own = enter(runtime, record);

	return own->ops->find_caller(own, record, frame, regs, dump, caller);
}

static char *topic_of(const struct known_file *known)
{
	return mem_printf("runtime %s", known->probe->language);
}

static void note_unnamed(struct runtime_finder *finder, struct known_file *known, uint64_t time,
			 const char *why)
{
	known->last_unnamed = time;
	if (++known->unnamed_samples != NOTICE_SAMPLES)
		return;

	autofree char *topic = topic_of(known);

	notices_post(finder->context.notices, NOTICE_HINT, topic, "%s functions are not shown: %s",
		     known->probe->language, why);
	array_push(&finder->noticed, known);
}

/* NULL if nothing is known to keep its functions from being named. */
static const char *why_unnamed(const struct found_runtime *found)
{
	const char *failure = found->finder->context.maps->failure.text;

	if (!found->process)
		return found->known->probe->refusal.text;
	return found->process->file->class->needs_bpf && *failure ? failure : NULL;
}

static void symbolize(struct runtime *runtime, const struct record *record,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	struct found_runtime *found = found_of(runtime);
	struct runtime *own = enter(runtime, record);
	const char *why = why_unnamed(found);

	if (why && frames[0].place != PLACE_OTHER && !record->sample.reason)
		note_unnamed(found->finder, found->known, record->time, why);
	if (own)
		own->ops->symbolize(own, record, frames, count, stack);
	for (size_t i = 0; !own && i < count; i++)
		mixed_stack_push_native(stack, &frames[i]);
}

static bool is_global_lock(struct runtime *runtime, uint64_t futex)
{
	struct runtime_process *process = found_of(runtime)->process;

	return process && process->base.ops->is_global_lock &&
	       process->base.ops->is_global_lock(&process->base, futex);
}

static void close_runtime(struct runtime *runtime)
{
	struct found_runtime *found = found_of(runtime);

	if (found->process && found->process->base.ops->close)
		found->process->base.ops->close(&found->process->base);
	if (found->lineage)
		found->lineage->users--;
	free(found->process);
	free(found);
}

struct runtime *runtime_finder_open(struct runtime_finder *finder, const struct dso_user *user)
{
	static const struct runtime_ops ops = { has_code, find_caller, symbolize, close_runtime,
						is_global_lock };
	struct known_file *known = settle(finder, file_key(&user->map.id));
	uint64_t bias;

	if (!known || !known->probe->done || !runtime_probe_bias(known->probe, &user->map, &bias))
		return NULL;

	struct found_runtime *found = NEW(struct found_runtime);
	struct runtime_file *file = known->probe->file;

	*found = (struct found_runtime){ { &ops }, finder, .known = known };
	if (!file)
		return &found->base;
	if (file->class->shared_size && !finder->sharing[file->class->kind]) {
		finder->sharing[file->class->kind] = file->class;
		finder->context.shared[file->class->kind] = mem_alloc(1, file->class->shared_size);
	}
	found->lineage = find_lineage(finder, known, bias, user->pid, user->tid);
	found->process = mem_alloc(1, file->class->size);
	*found->process = (struct runtime_process){
		{ &file->class->ops }, file, &finder->context, bias, user->pid, .tid = user->tid,
	};
	if (found->lineage) {
		found->lineage->users++;
		found->process->key = found->lineage->key;
	}
	return &found->base;
}

/* A recorder runs for months, among processes and scripts that are ever new. */
static void sweep_if_due(struct runtime_finder *finder, uint64_t now)
{
	finder->swept_at = finder->swept_at ?: now;
	if (now < finder->swept_at + (packages_are_crowded() ? CROWDED_SWEEP_PERIOD : SWEEP_PERIOD))
		return;
	finder->swept_at = now;
	finder->context.sweeps += packages_sweep(finder->context.packages);
	forget_unused_lineages(finder, true);
}

void runtime_finder_poll(struct runtime_finder *finder, uint64_t now)
{
	sweep_if_due(finder, now);
	for (size_t i = finder->noticed.count; i--;) {
		struct known_file *known = finder->noticed.items[i];

		if (now < known->last_unnamed + DSO_IDLE_TIME)
			continue;

		autofree char *topic = topic_of(known);

		notices_withdraw(finder->context.notices, topic);
		known->unnamed_samples = 0;
		array_remove(&finder->noticed, i, 1);
	}
}
