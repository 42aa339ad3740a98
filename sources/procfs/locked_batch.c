#include "sources/procfs/locked_batch.h"

#include "core/base/worker.h"
#include "sources/procfs/locked.h"

#include <stdatomic.h>

enum {
	CROWDED = 2,	  /* blocked calls */
	GIVE_UP_LIMIT = 3 /* in one run, since each holds up the caller */
};

struct batch_call {
	struct batch_read read;
	char *text;
};

/* After it is given up, both the batch and the pool hold it. The last to let go frees it. */
struct batch_job {
	struct job job;
	_Atomic(int) holders;
	_Atomic(size_t) done;
	_Atomic(bool) started, given_up;
	int blocked_owner;
	ARRAY(struct batch_call) calls;
};

static void make_calls(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	struct batch_job *self = CONTAINER_OF(job, struct batch_job, job);

	self->started = true;
	for (size_t i = 0; i < self->calls.count && !self->given_up; self->done = ++i)
		self->calls.items[i].text =
			self->calls.items[i].read.read(self->calls.items[i].read.id);
}

static void release(struct job *job)
{
	struct batch_job *self = CONTAINER_OF(job, struct batch_job, job);

	if (atomic_fetch_sub(&self->holders, 1) > 1)
		return;
	array_each(call, &self->calls)
		free(call->text);
	array_free(&self->calls);
	free(self);
}

static const struct job_ops batch_ops = { make_calls, .finish = release };

static void forget_returned(struct locked_batch *batch)
{
	for (size_t i = batch->blocked.count; i-- > 0;) {
		if (batch->blocked.items[i]->holders == 1) {
			release(&batch->blocked.items[i]->job);
			array_remove(&batch->blocked, i, 1);
		}
	}
}

static bool is_blocked(const struct locked_batch *batch, int owner)
{
	array_each(job, &batch->blocked)
		if ((*job)->blocked_owner == owner)
			return true;
	return false;
}

/* Leaves in the list the calls after one that blocked. */
static void run_until_blocked(struct locked_batch *batch)
{
	static _Atomic(int) serial;
	struct batch_job *self = NEW(struct batch_job);

	*self = (struct batch_job){ { &batch_ops, .impatient = true }, .holders = 2 };
	for (int risky = 0; risky <= 1; risky++)
		array_each(read, &batch->reads)
			if (read->risky == risky && !is_blocked(batch, read->owner))
				array_push(&self->calls, (struct batch_call){ .read = *read });
	batch->reads.count = 0;
	if (!self->calls.count || locked_call(&self->job, ++serial, PROC_BATCH_LOCK))
		self->holders--;
	self->given_up = true;

	const size_t reached = self->done, done = MIN(reached, self->calls.count);

	for (size_t i = 0; i < done; i++)
		*self->calls.items[i].read.text = TAKE(self->calls.items[i].text);
	if (done == self->calls.count || !self->started) {
		release(&self->job);
		return;
	}
	self->blocked_owner = self->calls.items[done].read.owner;
	array_push(&batch->blocked, self);
	for (size_t i = done + 1; i < self->calls.count; i++)
		array_push(&batch->reads, self->calls.items[i].read);
}

void locked_batch_run(struct locked_batch *batch)
{
	forget_returned(batch);
	for (int tries = 0; batch->reads.count && tries < GIVE_UP_LIMIT; tries++)
		run_until_blocked(batch);
	batch->reads.count = 0;
}

bool locked_batch_is_crowded(const struct locked_batch *batch)
{
	return batch->blocked.count >= CROWDED;
}

void locked_batch_deinit(struct locked_batch *batch)
{
	array_each(job, &batch->blocked)
		release(&(*job)->job);
	array_free(&batch->blocked);
	array_free(&batch->reads);
}
