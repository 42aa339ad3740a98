#include "sources/instruments/sampler/heaps.h"

#include "core/base/clock.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#define SLOPE_TIME (300 * MILLISECOND)	 /* of growth, from which the next is foretold */
#define UNSURE_TIME (1500 * MILLISECOND) /* for which samples wait for a watchpoint to be set */
#define ARRIVAL_TIME (5 * SECOND)	 /* in which the growth must reach it */
#define QUIET_TIME (100 * MILLISECOND)	 /* of growth, after which a write was the last */
#define OWNER_TIME (10 * SECOND)	 /* for which samples wait for that */
#define REST_TIME (5 * SECOND)		 /* between two, as one slows a virtual CPU */
#define HEAP_LIFE (60 * SECOND)

enum {
	HEAP_LIMIT = 16,
	LEAST_LEAD = 64 << 10,
	HEAP_GAP = 64 << 20, /* the most between two samples of one heap */
	/* Between two drains. Then the kernel turns the watchpoint off, to spare the thread. */
	WRITE_LIMIT = 300,
	RING_BYTES = 1 << 20,
};

/* Before Linux 6.6, an arm64 thread cannot step past a watchpoint that has a BPF program. */
#ifdef __x86_64__
#define HAS_WATCHPOINTS true
#else
#define HAS_WATCHPOINTS false
#endif

enum heap_kind {
	HEAP_UNSURE,
	HEAP_FRESH,  /* the code that faults a page is the code that keeps it */
	HEAP_REUSED, /* it need not be */
};

struct heap_point {
	uint64_t time, address;
};

struct watch {
	struct channel_reader reader;
	struct channel channel; /* it has no ring while nothing is watched */
	struct sample_stacks *stacks;
	uint64_t address, since;
	unsigned writes;
	bool missed_some;
	uint64_t last_write, longest_pause;
	struct order writer; /* a copy of the last write */
};

/* The memory that one thread keeps in one part of its address space. */
struct heap {
	int tid;
	enum heap_kind kind;
	struct heap_point first, last; /* since a watchpoint was last set */
	double slope;		       /* in bytes a nanosecond */
	uint64_t found, rests_until;
	struct watch watch;
	struct order waiting; /* samples */
	struct order owner;   /* the last write to the last word whose writes have ended */
};

static void hold_only(struct order *holder, const struct record *record)
{
	if (order_peek(holder, UINT64_MAX))
		order_pop(holder);
	holder->sink.put(&holder->sink, record);
}

static void take_write(struct channel_reader *reader, UNUSED enum perf_decoded_kind kind,
		       struct perf_decoded *decoded)
{
	struct watch *watch = CONTAINER_OF(reader, struct watch, reader);
	struct record *write = &decoded->record;

	if (write->kind != RECORD_SAMPLE) {
		watch->missed_some = true;
		return;
	}
	if (watch->stacks)
		sample_stacks_attach(watch->stacks, write);
	if (watch->writes++)
		watch->longest_pause = MAX(watch->longest_pause, write->time - watch->last_write);
	watch->last_write = write->time;
	hold_only(&watch->writer, write);
}

static bool is_watched(const struct heap *heap)
{
	return heap->watch.channel.rings.count;
}

static bool allow_writes(const struct watch *watch, unsigned count)
{
	return ioctl(watch->channel.rings.items->ring_fd, PERF_EVENT_IOC_REFRESH, count) == 0;
}

static void end_watch(struct heap *heap)
{
	channel_close(&heap->watch.channel);
	order_deinit(&heap->watch.writer);
	heap->watch = (struct watch){};
	if (heap->kind == HEAP_UNSURE)
		heap->kind = HEAP_FRESH;
}

static void start_watch(const struct heaps *heaps, struct heap *heap, uint64_t address)
{
	struct watch *watch = &heap->watch;
	struct perf_event_attr *attr = &watch->channel.layout.attr;

	*watch = (struct watch){ { take_write },
				 { .layout = *heaps->layout, .filter_fd = heaps->program_fd },
				 .address = address,
				 .since = heaps->now };
	order_init(&watch->writer);
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_type = HW_BREAKPOINT_W;
	attr->bp_addr = address;
	attr->bp_len = sizeof(uint64_t);
	attr->disabled = 1;
	if (!channel_open_on_thread(&watch->channel, heap->tid, RING_BYTES) ||
	    !allow_writes(watch, WRITE_LIMIT))
		end_watch(heap);
}

/* The samples are old, and the heap has grown since. */
static uint64_t highest_fault(const struct heaps *heaps, const struct heap *heap)
{
	const struct record *fault;
	uint64_t top = heap->last.address;

	for (size_t i = 0; (fault = order_queued(heaps->faults, i)); i++)
		if (fault->tid == heap->tid &&
		    fault->sample.data_address < heap->last.address + HEAP_GAP)
			top = MAX(top, fault->sample.data_address);
	return top;
}

/* Heaps grow upwards. Memory that is mapped piece by piece grows downwards, and is always fresh. */
static void try_to_watch(const struct heaps *heaps, struct heap *heap)
{
	const struct heap_point first = heap->first, last = heap->last;

	if (last.time < first.time + SLOPE_TIME || heaps->now < heap->rests_until) {
		if (heap->kind == HEAP_UNSURE && heaps->now > heap->found + UNSURE_TIME)
			heap->kind = HEAP_FRESH;
		return;
	}
	heap->first = last;
	if (last.address <= first.address) {
		end_watch(heap);
		return;
	}

	const uint64_t top = highest_fault(heaps, heap);
	const double slope =
		(double)(last.address - first.address) / (double)(last.time - first.time);
	/* A burst makes the first too far, and a large buffer the second. */
	const uint64_t by_slope = (uint64_t)(2 * slope * (double)(heaps->now - last.time));
	const uint64_t by_top = (top - last.address) * 5 / 4 + LEAST_LEAD;

	start_watch(heaps, heap, word_aligned(last.address + MIN(by_slope, by_top)));
}

static void read_writes(const struct heaps *heaps, struct watch *watch)
{
	const unsigned before = watch->writes;

	watch->stacks = heaps->stacks;
	channel_read(&watch->channel, heaps->now, &watch->reader);
	watch->missed_some |= watch->writes - before >= WRITE_LIMIT * 2 / 3;
	if (watch->writes > before && !watch->missed_some)
		allow_writes(watch, watch->writes - before);
}

static void follow_watch(const struct heaps *heaps, struct heap *heap)
{
	struct watch *watch = &heap->watch;
	const uint64_t now = heaps->now;

	read_writes(heaps, watch);
	/* Until the heap has kept the word, it may be in some buffer next to the heap. */
	if (heap->last.address < watch->address) {
		if (now > watch->since + ARRIVAL_TIME)
			end_watch(heap);
		return;
	}
	if (watch->writes > 1)
		heap->kind = HEAP_REUSED;
	if (heap->kind == HEAP_REUSED && watch->writes && !watch->missed_some &&
	    now < watch->since + HEAP_LIFE) {
		if (heap->last.time <= watch->last_write + QUIET_TIME + 2 * watch->longest_pause)
			return;
		hold_only(&heap->owner, order_peek(&watch->writer, UINT64_MAX));
	}
	/* A word that was never written has told nothing. */
	heap->rests_until = watch->writes ? now + REST_TIME : 0;
	end_watch(heap);
}

static void pass_on(const struct heaps *heaps, struct heap *heap)
{
	const struct record *owner = order_peek(&heap->owner, UINT64_MAX);
	const uint64_t horizon = heap->kind == HEAP_FRESH || owner
					 ? UINT64_MAX
					 : heaps->now - MIN(heaps->now, OWNER_TIME);

	for (const struct record *fault; (fault = order_peek(&heap->waiting, horizon));
	     order_pop(&heap->waiting)) {
		struct record sample = *fault;

		if (owner)
			sample.sample = owner->sample;
		else if (heap->kind == HEAP_REUSED)
			sample.sample =
				(struct record_sample){ fault->sample.event, .mode = MODE_UNSAMPLED,
							.has_stack = fault->sample.has_stack };
		sample.sample.weight = fault->sample.weight;
		heaps->out->put(heaps->out, &sample);
	}
}

static void heap_destroy(struct heap *heap)
{
	end_watch(heap);
	order_deinit(&heap->waiting);
	order_deinit(&heap->owner);
	free(heap);
}

/* NULL if it is new and there is no room. */
static struct heap *heap_at(struct heaps *heaps, int tid, struct heap_point point)
{
	array_each(known, &heaps->all)
		if ((*known)->tid == tid &&
		    point.address + HEAP_GAP - (*known)->last.address < 2 * (uint64_t)HEAP_GAP)
			return *known;
	if (!HAS_WATCHPOINTS || heaps->all.count == HEAP_LIMIT)
		return NULL;

	struct heap *heap = NEW(struct heap);

	*heap = (struct heap){ tid, .first = point, .found = heaps->now };
	order_init(&heap->waiting);
	order_init(&heap->owner);
	array_push(&heaps->all, heap);
	return heap;
}

static void take_sample(struct record_sink *sink, const struct record *sample)
{
	struct heaps *heaps = CONTAINER_OF(sink, struct heaps, sink);
	const struct heap_point point = { sample->time, sample->sample.data_address };
	struct heap *heap = heap_at(heaps, sample->tid, point);
	struct record_sink *next = heap ? &heap->waiting.sink : heaps->out;

	if (heap)
		heap->last = point;
	next->put(next, sample);
}

void heaps_init(struct heaps *heaps)
{
	*heaps = (struct heaps){ .sink.put = take_sample };
}

void heaps_deinit(struct heaps *heaps)
{
	array_each(heap, &heaps->all)
		heap_destroy(*heap);
	array_free(&heaps->all);
}

void heaps_mark(struct heaps *heaps)
{
	array_each(heap, &heaps->all)
		channel_mark(&(*heap)->watch.channel);
}

void heaps_update(struct heaps *heaps)
{
	for (size_t i = heaps->all.count; i--;) {
		struct heap *heap = heaps->all.items[i];
		const uint64_t life = heap->kind == HEAP_REUSED ? HEAP_LIFE : OWNER_TIME;

		(is_watched(heap) ? follow_watch : try_to_watch)(heaps, heap);
		pass_on(heaps, heap);
		if (heaps->now > heap->last.time + life) {
			heap_destroy(heap);
			array_remove(&heaps->all, i, 1);
		}
	}
}
