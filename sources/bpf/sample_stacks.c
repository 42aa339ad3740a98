#include "sources/bpf/sample_stacks.h"

#include "core/base/sort.h"
#include "sources/bpf/kernel_types.h"
#include "sources/bpf/loader.h"
#include "sources/bpf/snapshots.h"
#include "sources/perf/registers.h"
#include "sources/procfs/system.h"

#include "sources/bpf/sample_stacks.skel.h"

#include <sys/epoll.h>

/* Between a copy and its sample. They are made in one interrupt, but a virtual CPU can be stopped.
 */
#define GAP_LIMIT (20 * MILLISECOND)

enum {
	RING_BYTES_PER_SAMPLE = 8 << 10,
	RING_BYTES_PER_CPU = 4 << 20,
	RING_BYTES_MIN = 2 * SNAPSHOT_BYTES_LIMIT,
	RING_BYTES_LIMIT = 64 << 20,
	LEAF_RING_BYTES_PER_CPU = 256 << 10,
};

struct stack_copy {
	uint64_t key; /* by CPU, then by position */
	uint64_t position;
	const struct snapshot *snapshot;
	uint64_t is_used;
};

struct sample_stacks {
	struct sample_stacks_bpf *bpf;
	const struct tracker *tracker;
	struct snapshot_ring ring;
	struct ring_buffer *new_code;
	int64_t clock_offset;

	/* During a drain. */
	ARRAY(struct stack_copy) copies;
	uint64_t end;
	struct decoded_snapshot decoded;
};

/* A second's samples. All of the ring is resident, so a low rate gets a small one. */
static size_t ring_bytes(bool leaf_only, uint64_t frequency)
{
	const size_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
	const size_t per_cpu =
		MIN(frequency * RING_BYTES_PER_SAMPLE ?: SIZE_MAX, RING_BYTES_PER_CPU);

	return leaf_only ? MIN(LEAF_RING_BYTES_PER_CPU * cpus, RING_BYTES_LIMIT)
			 : CLAMP(per_cpu * cpus, RING_BYTES_MIN, RING_BYTES_LIMIT);
}

static int ignore_record(UNUSED void *context, UNUSED void *data, UNUSED size_t size)
{
	return 0;
}

static bool watch_new_code(struct sample_stacks *stacks, int epoll_fd)
{
	const int fd = bpf_map__fd(stacks->bpf->maps.new_code);

	stacks->new_code = ring_buffer__new(fd, ignore_record, NULL, NULL);
	return stacks->new_code && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
					     &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

static bool load(struct sample_stacks *stacks, struct runtime_maps *maps,
		 const struct sample_stacks_options *options)
{
	const enum stack_mode mode = options->mode;
	struct sample_stacks_bpf *bpf = stacks->bpf =
		sample_stacks_bpf__open_opts(kernel_types_options());

	if (!bpf)
		return false;
	bpf->rodata->copies_all = mode == STACKS_DWARF;
	bpf->rodata->leaf_only = mode == STACKS_NONE;
	snapshot_ring_set_size(bpf->maps.snapshots,
			       ring_bytes(mode == STACKS_NONE, options->frequency));
	snapshot_ring_set_size(bpf->maps.new_code, 0);
	return runtime_maps_lend(maps, bpf->obj) && sample_stacks_bpf__load(bpf) == 0 &&
	       runtime_maps_adopt(maps, bpf->obj) &&
	       snapshot_ring_open(&stacks->ring, bpf->maps.snapshots, options->urgent_epoll_fd) &&
	       watch_new_code(stacks, options->epoll_fd) &&
	       (!stacks->tracker ||
		tracker_chain_filter(stacks->tracker, sample_stacks_program_fd(stacks)));
}

struct sample_stacks *sample_stacks_open(const struct target *target, const struct tracker *tracker,
					 struct runtime_maps *maps,
					 const struct sample_stacks_options *options,
					 struct error *error)
{
	if (!loader_prepare(target, error))
		return NULL;

	struct sample_stacks *stacks = NEW(struct sample_stacks);

	stacks->tracker = tracker;
	stacks->clock_offset = kernel_clock_offset();
	if (!load(stacks, maps, options)) {
		loader_fail(error);
		sample_stacks_close(TAKE(stacks));
	}
	return stacks;
}

void sample_stacks_close(struct sample_stacks *stacks)
{
	if (!stacks)
		return;
	if (stacks->tracker)
		tracker_chain_filter(stacks->tracker, -1);
	snapshot_ring_close(&stacks->ring);
	ring_buffer__free(stacks->new_code);
	sample_stacks_bpf__destroy(stacks->bpf);
	array_free(&stacks->copies);
	free(stacks);
}

int sample_stacks_program_fd(const struct sample_stacks *stacks)
{
	return bpf_program__fd(stacks->bpf->progs.copy_sample_stack);
}

bool sample_stacks_suffices(const struct sample_stacks *stacks, uint64_t frequency)
{
	return stacks->ring.size >= ring_bytes(stacks->bpf->rodata->leaf_only, frequency);
}

void sample_stacks_report_new_code(struct sample_stacks *stacks, bool reports)
{
	stacks->bpf->bss->reports_new_code = reports;
}

void sample_stacks_mark(struct sample_stacks *stacks)
{
	ring_buffer__consume(stacks->new_code);
}

void sample_stacks_begin(struct sample_stacks *stacks)
{
	struct snapshot_span span = snapshot_ring_span(&stacks->ring);
	const struct snapshot *snapshot;

	stacks->copies.count = 0;
	for (stacks->end = span.next; (snapshot = snapshot_ring_next(&stacks->ring, &span));
	     stacks->end = span.next) {
		const uint64_t key = (uint64_t)snapshot->sample.cpu << 32 | stacks->copies.count;

		array_push(&stacks->copies,
			   (struct stack_copy){ key, stacks->end, .snapshot = snapshot });
	}
	array_sort_by_key(&stacks->copies);
}

static uint64_t gap_between(const struct snapshot *snapshot, uint64_t time)
{
	return time < snapshot->sample.began ? snapshot->sample.began - time
					     : time - MIN(time, snapshot->sample.ended);
}

/* The kernel takes a sample's time before it runs the program or, up to Linux 6.2, after. */
static struct stack_copy *find_nearest(const struct sample_stacks *stacks, uint32_t cpu,
				       uint64_t time)
{
	struct stack_copy *copies = stacks->copies.items, *nearest = NULL;
	size_t low = 0, high = stacks->copies.count;
	uint64_t least = GAP_LIMIT;

	while (low < high) {
		const size_t middle = (low + high) / 2;
		const struct snapshot *snapshot = copies[middle].snapshot;

		if (snapshot->sample.cpu == cpu ? snapshot->sample.began < time
						: snapshot->sample.cpu < cpu)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = MAX(low, 1) - 1; i <= low && i < stacks->copies.count; i++) {
		const uint64_t gap = gap_between(copies[i].snapshot, time);

		if (copies[i].snapshot->sample.cpu == cpu && gap < least) {
			least = gap;
			nearest = &copies[i];
		}
	}
	return nearest;
}

/* A sample with no stack has no registers, but only one that was taken in user mode has a copy. */
static bool is_copy_of(const struct user_state *copied, const struct record_sample *sample)
{
	if (!sample->user)
		return copied->ip == sample->ip;
	return copied->ip == sample->user->ip &&
	       registers_stack_pointer(copied) == registers_stack_pointer(sample->user);
}

void sample_stacks_attach(struct sample_stacks *stacks, struct record *sample)
{
	const struct user_state *copied = &stacks->decoded.user;
	struct stack_copy *copy =
		sample->sample.user || sample->sample.mode == MODE_USER
			? find_nearest(stacks, sample->cpu, sample->time - stacks->clock_offset)
			: NULL;

	if (!copy)
		return;
	snapshot_decode(copy->snapshot, &stacks->decoded);
	if (!is_copy_of(copied, &sample->sample))
		return;
	copy->is_used = true;
	if (copied->range_count || !sample->sample.user)
		sample->sample.user = copied;
}

void sample_stacks_end(struct sample_stacks *stacks, uint64_t marked)
{
	uint64_t first_kept = stacks->end;

	/* A recent copy's sample may come with the next drain. */
	array_each(copy, &stacks->copies)
		if (!copy->is_used &&
		    copy->snapshot->sample.ended + stacks->clock_offset + GAP_LIMIT > marked)
			first_kept = MIN(first_kept, copy->position);
	snapshot_ring_release(&stacks->ring, first_kept);
}
