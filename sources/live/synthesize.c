#include "sources/live/synthesize.h"

#include "core/base/text.h"
#include "sources/procfs/process.h"

#include <errno.h>
#include <signal.h>

struct mapping_relay {
	struct record_sink sink;
	const struct proc_source *self;
	struct record_sink *core;
};

void proc_source_put_mapping(const struct proc_source *self, struct record *record,
			     struct record_sink *sink)
{
	const struct instrument_context *context = self->context;

	if (record->map.flags & MAPPING_EXEC)
		symbolizers_note_mapping(self->symbolizers, record);
	else if (!context->capture.data_addresses)
		return;
	if (context->runtimes && self->source.synthesize)
		runtime_finder_note_mapping(context->runtimes, record,
					    !target_is_by_owner(&context->target));
	sink->put(sink, record);
}

static void relay_mapping(struct record_sink *sink, const struct record *record)
{
	const struct mapping_relay *relay = CONTAINER_OF(sink, struct mapping_relay, sink);
	struct record own = *record;

	/* The kernel emulates its calls. It would pass for generated code, which each fork
	 * inherits. */
	if (!text_equal(record->map.path, "[vsyscall]"))
		proc_source_put_mapping(relay->self, &own, relay->core);
}

static void synthesize_name(int pid, int tid, struct record_sink *sink)
{
	autofree char *name = process_read_comm(pid, tid);

	if (name)
		sink->put(sink, &(struct record){ RECORD_COMM, pid, tid, NO_ID, .name = name });
}

static bool synthesize(struct source *source, int pid, int tid, bool whole,
		       struct record_sink *sink)
{
	const struct proc_source *self = CONTAINER_OF(source, struct proc_source, source);
	struct mapping_relay relay = { { relay_mapping }, self, .core = sink };

	synthesize_name(pid, tid, sink);
	if (!whole)
		return true;
	if (tid != pid)
		synthesize_name(pid, pid, sink);
	if (process_read_mappings(pid, &relay.sink))
		return true;
	if (errno == ETIMEDOUT)
		return false;
	if (errno == EMFILE)
		notices_post(
			self->context->notices, NOTICE_WARNING, "maps",
			"some processes have no names, for want of descriptors: raise `ulimit -n`");
	else if (errno == EACCES || errno == EPERM || (kill(pid, 0) < 0 && errno == EPERM))
		notices_post(
			self->context->notices, NOTICE_WARNING, "maps",
			"some processes have no names, as /proc hides their mappings (hidepid, or no CAP_SYS_PTRACE): run `sudo ptop`");
	return true;
}

static void synthesize_owner(UNUSED struct source *source, int pid, struct record_sink *sink)
{
	const int uid = process_read_uid(pid);
	struct process_status status;

	if (uid == NO_ID)
		return;

	autofree char *cgroup = process_read_cgroup(pid);

	/* On some hierarchies a zombie shows as in the root. */
	if (text_equal(cgroup, "/") && (!process_read_status(pid, &status) || status.exited))
		free(TAKE(cgroup));
	sink->put(sink,
		  &(struct record){ RECORD_OWNER, pid, pid, NO_ID, .owner = { uid, cgroup } });
}

static struct runtime *open_runtime(struct source *source, const struct dso_user *user)
{
	return runtime_finder_open(
		CONTAINER_OF(source, struct proc_source, source)->context->runtimes, user);
}

void proc_source_init(struct proc_source *self, struct symbolizers *symbolizers,
		      const struct instrument_context *context)
{
	self->symbolizers = symbolizers;
	self->context = context;
	self->source.open_runtime = open_runtime;
	if (!proc_is_ours()) {
		notices_post(
			context->notices, NOTICE_WARNING, "proc",
			"older processes have no names, as /proc is not of this pid namespace: run `mount -t proc proc /proc`");
		return;
	}
	self->source.synthesize = synthesize;
	self->source.synthesize_owner = synthesize_owner;
}
