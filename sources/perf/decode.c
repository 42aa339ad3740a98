#include "sources/perf/decode.h"

#include <sys/mman.h>

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* since Linux 6.19; a cookie follows it */

static size_t words(uint64_t fields)
{
	return __builtin_popcountll(fields) * sizeof(uint64_t);
}

/* A 64-bit field, if the event has it. */
static uint64_t field(struct cursor *in, uint64_t present)
{
	return present ? cursor_u64(in) : 0;
}

/* Negative ids all mean "unknown", so that none can pass for KERNEL_PID. */
static int read_id(struct cursor *in)
{
	const int32_t id = (int32_t)cursor_u32(in);

	return id < 0 ? NO_ID : id;
}

static void read_task(struct cursor *in, struct record *record)
{
	record->pid = read_id(in);
	record->tid = read_id(in);
}

static void read_cpu(struct cursor *in, struct record *record)
{
	record->cpu = read_id(in);
	cursor_u32(in);
}

static enum cpu_mode mode_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return MODE_KERNEL;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return MODE_GUEST_USER;
	case PERF_RECORD_MISC_HYPERVISOR:
		return MODE_HYPERVISOR;
	default:
		return MODE_USER;
	}
}

static void read_counts(struct cursor *in, uint64_t format, struct perf_decoded *decoded)
{
	const struct cursor start = *in;
	const uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;

	cursor_bytes(in, words(format &
			       (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
	cursor_items(in, count,
		     sizeof(uint64_t) + words(format & (PERF_FORMAT_ID | READ_FORMAT_LOST)));
	decoded->read_values = start.at;
	decoded->read_size = start.left - in->left;
}

void perf_decode_callchain(struct cursor *in, const struct perf_event_attr *attr,
			   struct perf_decoded *decoded)
{
	struct record_sample *sample = &decoded->record.sample;
	const uint64_t count = cursor_u64(in);
	const uint8_t *entries = cursor_items(in, count, sizeof(uint64_t));
	const size_t most = attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
	uint64_t context = sample->mode == MODE_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	size_t depth = 0;

	for (size_t i = 0; entries && i < count && depth < PERF_CALLCHAIN_LIMIT; i++) {
		uint64_t entry;

		memcpy(&entry, entries + i * sizeof(entry), sizeof(entry));
		if (context == CONTEXT_USER_DEFERRED) {
			decoded->cookie = entry;
		} else if (entry >= PERF_CONTEXT_MAX) {
			context = entry;
		} else if (context == PERF_CONTEXT_KERNEL && !sample->user_depth) {
			decoded->callchain[depth++] = entry;
			sample->kernel_depth++;
		} else if (context == PERF_CONTEXT_USER) {
			decoded->callchain[depth++] = entry;
			sample->user_depth++;
		}
	}
	sample->callchain = decoded->callchain;
	sample->has_stack = true;
	sample->callchain_cut = depth == most || depth == PERF_CALLCHAIN_LIMIT;
}

static void skip_branches(struct cursor *in, uint64_t kind)
{
	enum {
		WITH_COUNTERS = 1 << 19
	}; /* PERF_SAMPLE_BRANCH_COUNTERS, since Linux 6.8 */
	const uint64_t count = cursor_u64(in);

	field(in, kind & PERF_SAMPLE_BRANCH_HW_INDEX);
	cursor_items(in, count, sizeof(struct perf_branch_entry) + words(kind & WITH_COUNTERS));
}

static void read_user_state(struct cursor *in, const struct perf_layout *layout,
			    struct perf_decoded *decoded)
{
	const struct perf_event_attr *attr = &layout->attr;
	const uint64_t abi = field(in, attr->sample_type & PERF_SAMPLE_REGS_USER);
	const void *values = abi ? cursor_bytes(in, words(attr->sample_regs_user)) : NULL;
	const uint64_t capacity = field(in, attr->sample_type & PERF_SAMPLE_STACK_USER);
	const uint8_t *stack = cursor_bytes(in, capacity);
	const uint64_t used = field(in, capacity);

	if (!values || in->failed || !(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return;
	registers_decode(&decoded->user, layout->machine, abi, attr->sample_regs_user, values);
	decoded->stack = (struct stack_range){ registers_stack_pointer(&decoded->user), stack,
					       MIN(used, capacity) };
	decoded->user.ranges = &decoded->stack;
	decoded->user.range_count = 1;
	decoded->user.goroutine_sp = decoded->user.heap_frames_size = 0;
	decoded->record.sample.user = &decoded->user;
	decoded->record.sample.has_stack = true;
}

static void read_sample(struct cursor *in, uint16_t misc, const struct perf_layout *layout,
			struct perf_decoded *decoded)
{
	const struct perf_event_attr *attr = &layout->attr;
	const uint64_t type = attr->sample_type;
	struct record *record = &decoded->record;
	struct record_sample *sample = &record->sample;

	record->kind = RECORD_SAMPLE;
	*sample = (struct record_sample){ layout->event, .count = 1, .mode = mode_of(misc) };
	field(in, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = field(in, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		read_task(in, record);
	record->time = field(in, type & PERF_SAMPLE_TIME);
	sample->data_address = field(in, type & PERF_SAMPLE_ADDR);
	field(in, type & PERF_SAMPLE_ID);
	field(in, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		read_cpu(in, record);
	if (type & PERF_SAMPLE_PERIOD)
		sample->weight = cursor_u64(in);
	else
		sample->weight = attr->freq ? 1 : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		read_counts(in, attr->read_format, decoded);
	if (type & PERF_SAMPLE_CALLCHAIN)
		perf_decode_callchain(in, attr, decoded);
	if (type & PERF_SAMPLE_RAW)
		decoded->raw = cursor_slice(in, cursor_u32(in));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(in, attr->branch_sample_type);
	read_user_state(in, layout, decoded);
	decoded->rest = *in;
}

static uint64_t trailer_fields(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
}

/* Takes the fields that sample_id_all adds off the end of a record. */
static void read_trailer(struct cursor *in, const struct perf_event_attr *attr,
			 struct record *record)
{
	const uint64_t type = trailer_fields(attr);
	const struct cursor body = cursor_slice(in, in->left - words(type));

	if (type & PERF_SAMPLE_TID)
		read_task(in, record);
	record->time = field(in, type & PERF_SAMPLE_TIME);
	field(in, type & PERF_SAMPLE_ID);
	field(in, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		read_cpu(in, record);
	*in = body;
}

static void read_file_id(struct cursor *in, bool is_build_id, struct file_id *id)
{
	enum {
		KERNEL_BUILD_ID_SIZE = 20
	};

	if (is_build_id) {
		const uint8_t size = cursor_u8(in);

		cursor_bytes(in, 3);
		cursor_copy(in, id->build_id.bytes, KERNEL_BUILD_ID_SIZE);
		id->build_id.size = MIN(size, KERNEL_BUILD_ID_SIZE);
	} else {
		id->major = cursor_u32(in);
		id->minor = cursor_u32(in);
		id->inode = cursor_u64(in);
		id->generation = cursor_u64(in);
	}
}

static void read_map(struct cursor *in, const struct perf_event_header *header,
		     const struct perf_layout *layout, struct record *record)
{
	struct record_map *map = &record->map;

	record->kind = RECORD_MMAP;
	read_task(in, record);
	*map = (struct record_map){ .start = cursor_u64(in) };
	if (__builtin_add_overflow(map->start, cursor_u64(in), &map->end))
		map->end = UINT64_MAX;
	map->offset = cursor_u64(in);
	map->flags = MAPPING_READ | (header->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : MAPPING_EXEC);
	if (header->type == PERF_RECORD_MMAP2) {
		/* While another profiler asks for build ids, the kernel leaks that flag to us. */
		read_file_id(in, (header->misc & MISC_MMAP_BUILD_ID) && !layout->live, &map->id);

		const uint32_t protection = cursor_u32(in), sharing = cursor_u32(in);

		map->flags |= (protection & PROT_WRITE ? MAPPING_WRITE : 0) |
			      (sharing & MAP_SHARED ? MAPPING_SHARED : 0);
	}
	map->path = cursor_text(in);
	if (mode_of(header->misc) == MODE_KERNEL)
		record->pid = KERNEL_PID;
}

static void read_fork_or_exit(struct cursor *in, enum record_kind kind, struct record *record)
{
	record->kind = kind;
	record->pid = read_id(in);
	record->parent.pid = read_id(in);
	record->tid = read_id(in);
	record->parent.tid = read_id(in);
}

static void read_kernel_code(struct cursor *in, uint64_t time, struct perf_kernel_code *code)
{
	code->time = time;
	code->start = cursor_u64(in);
	code->size = cursor_u32(in);
	code->bpf = cursor_u16(in) == PERF_RECORD_KSYMBOL_TYPE_BPF;
	code->gone = cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	code->name = cursor_text(in);
}

/*
 * The kernel adds to this record's size the trailer of each profiler that it has already gone to,
 * and leaves those bytes unwritten. So the true trailer follows the name, and may not be last.
 */
static void trim_kernel_code(struct cursor *in, const struct perf_event_attr *attr)
{
	struct cursor rest = *in;

	read_kernel_code(&rest, 0, &(struct perf_kernel_code){});
	in->left = MIN(in->left, word_aligned(in->left - rest.left) + words(trailer_fields(attr)));
}

static enum perf_decoded_kind read_sideband(struct cursor *in,
					    const struct perf_event_header *header,
					    const struct perf_layout *layout,
					    struct perf_decoded *decoded)
{
	struct record *record = &decoded->record;
	const enum cpu_mode mode = mode_of(header->misc);

	if (header->type == PERF_RECORD_KSYMBOL)
		trim_kernel_code(in, &layout->attr);
	read_trailer(in, &layout->attr, record);
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_map(in, header, layout, record);
		return mode == MODE_USER || mode == MODE_KERNEL ? DECODED_RECORD : DECODED_NOTHING;
	case PERF_RECORD_COMM:
		record->kind =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		read_task(in, record);
		record->name = cursor_text(in);
		return DECODED_RECORD;
	case PERF_RECORD_FORK:
		read_fork_or_exit(in, RECORD_FORK, record);
		/* perf marks the forks that it made up for processes that were there already. */
		if (header->misc & PERF_RECORD_MISC_FORK_EXEC && record->pid == record->tid)
			record->parent.pid = record->parent.tid = NO_ID;
		return DECODED_RECORD;
	case PERF_RECORD_EXIT:
		read_fork_or_exit(in, RECORD_EXIT, record);
		return DECODED_RECORD;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		field(in, header->type == PERF_RECORD_LOST);
		record->kind = layout->event ? RECORD_LOST_SAMPLES : RECORD_LOST_SIDEBAND;
		record->lost.event = layout->event;
		record->lost.count = cursor_u64(in);
		return DECODED_RECORD;
	case PERF_RECORD_THROTTLE:
		record->kind = RECORD_THROTTLE;
		record->lost.event = layout->event;
		record->lost.count = 1;
		return DECODED_RECORD;
	case RECORD_TYPE_CALLCHAIN_DEFERRED:
		record->kind = RECORD_SAMPLE;
		record->sample = (struct record_sample){ .mode = MODE_USER };
		decoded->cookie = cursor_u64(in);
		perf_decode_callchain(in, &layout->attr, decoded);
		return DECODED_CALLCHAIN;
	case PERF_RECORD_KSYMBOL:
		read_kernel_code(in, record->time, &decoded->kernel_code);
		return DECODED_KERNEL_CODE;
	default:
		in->failed = false;
		return DECODED_NOTHING;
	}
}

static struct cursor open_record(const void *bytes, size_t size, struct perf_event_header *header)
{
	struct cursor whole = cursor_over(bytes, size);

	cursor_copy(&whole, header, sizeof(*header));
	return cursor_slice(&whole, header->size - sizeof(*header));
}

enum perf_decoded_kind perf_decode(const struct perf_layout *layout, const void *bytes, size_t size,
				   struct perf_decoded *decoded)
{
	struct perf_event_header header;
	struct cursor in = open_record(bytes, size, &header);
	enum perf_decoded_kind kind = DECODED_NOTHING;

	if (in.failed)
		return DECODED_DAMAGE;
	decoded->record.pid = decoded->record.tid = decoded->record.cpu = NO_ID;
	decoded->read_values = NULL;
	decoded->read_size = decoded->cookie = 0;
	if (header.type != PERF_RECORD_SAMPLE) {
		kind = read_sideband(&in, &header, layout, decoded);
	} else if (layout->event) {
		read_sample(&in, header.misc, layout, decoded);
		kind = DECODED_RECORD;
	}
	return in.failed ? DECODED_DAMAGE : kind;
}

bool perf_decode_id(const struct perf_event_attr *attr, const void *bytes, size_t size,
		    uint64_t *id)
{
	const uint64_t type = attr->sample_type;
	const bool fixed_position = type & PERF_SAMPLE_IDENTIFIER;
	struct perf_event_header header;
	struct cursor in = open_record(bytes, size, &header);

	if (!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return false;
	if (header.type == PERF_RECORD_SAMPLE) {
		const uint64_t before =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

		cursor_bytes(&in, fixed_position ? 0 : words(type & before));
	} else if (attr->sample_id_all) {
		const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

		cursor_bytes(&in,
			     in.left - sizeof(*id) - (fixed_position ? 0 : words(type & after)));
	} else {
		return false;
	}
	*id = cursor_u64(&in);
	return !in.failed;
}
