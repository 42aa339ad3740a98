/* What a source reports, in the core's own terms. */
#pragma once

#include "core/topology/cpuset.h"

enum {
	KERNEL_PID = -2, /* whose mappings are the kernel's, its modules' and BPF programs' */
	NO_ID = -1,	 /* an unknown pid, tid, uid or CPU */
	BUILD_ID_LIMIT = 32,
	REGISTER_LIMIT = 33,
};

struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_LIMIT];
};

/* In hex, to be freed; NULL if there is none. */
char *build_id_text(const struct build_id *id);
/* False if either is missing. Old recordings pad every id with zeros to 20 bytes. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Identifies a file and its contents. A part that is 0 is unknown. */
struct file_id {
	uint32_t major, minor;
	uint64_t inode, generation;
	uint64_t stamp; /* changes when the file is overwritten; of generated code, the fork's time
			 */
	struct build_id build_id;
};

/* Files store the numbers of units, modes and wait reasons, so a new one goes last. */
enum weight_unit {
	WEIGHT_COUNT,
	WEIGHT_CPU_TIME,  /* nanoseconds on a CPU */
	WEIGHT_CYCLES,	  /* turned into CPU time through each CPU's busy time */
	WEIGHT_WAIT_TIME, /* nanoseconds off a CPU */
};

enum cpu_mode {
	MODE_USER,
	MODE_KERNEL,
	MODE_GUEST_USER,
	MODE_GUEST_KERNEL,
	MODE_HYPERVISOR,
	MODE_UNSAMPLED, /* weight that was counted and got no sample: it has no task or address */
};

#define MODE_BIT(mode) (1U << (mode))
#define GUEST_MODES (MODE_BIT(MODE_GUEST_USER) | MODE_BIT(MODE_GUEST_KERNEL))

#define OFF_CPU_EVENT "off-cpu" /* only for display: code goes by the traits */

/* An event's name and traits. Its source keeps it, unchanged, until it is destroyed. */
struct sampled_event {
	const char *name;
	enum weight_unit unit;
	bool has_data_address;
	bool counts_bytes;
	bool presume_idle; /* the idle task is idle unless a symbol shows interrupt work */
	bool on_request;   /* measured beside the -e events, and shown only when the user asks */
	/* For cycles: where they are not counted, and each PMU's CPUs unless one PMU has all. */
	unsigned excluded_modes;
	const struct cpuset *pmu_cpus;
	size_t pmu_count;
};

/* The event may be NULL. */
static inline bool event_is_of_waits(const struct sampled_event *event)
{
	return event && event->unit == WEIGHT_WAIT_TIME;
}

static inline bool mode_is_guest(enum cpu_mode mode)
{
	return MODE_BIT(mode) & GUEST_MODES;
}

enum wait_reason {
	WAIT_NONE,
	WAIT_RUN_QUEUE,
	WAIT_LOCK,
	WAIT_DISK,
	WAIT_SLEEP,
	WAIT_NETWORK,
	WAIT_POLL,
	WAIT_PIPE,
	WAIT_CHILD,
	WAIT_OTHER,
	WAIT_THROTTLED,
	WAIT_GIL,
};

/* A wait that outlasts an interval comes in parts, and is counted by its last. */
enum wait_progress {
	WAIT_ENDED,
	WAIT_PENDING,	/* in progress as its interval ends */
	WAIT_CONTINUED, /* a later part is in the same interval */
};

enum user_abi {
	ABI_NONE,
	ABI_X86_64,
	ABI_X86_32,
	ABI_ARM64
};

/* A copy of some of a thread's stack. */
struct stack_range {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
};

/* A thread as it was in user space. */
struct user_state {
	enum user_abi abi;
	uint64_t ip;
	uint64_t known;			    /* one bit for each register that is set */
	uint64_t registers[REGISTER_LIMIT]; /* by DWARF number */
	/*
	 * The current stack, from its red zone or its pointer up, less the pages that were not in
	 * memory. Then any stack that the thread has left for it, by a signal or in Go's runtime.
	 */
	const struct stack_range *ranges;
	size_t range_count;
	uint64_t goroutine_sp; /* where Go's runtime left the goroutine for another stack; or 0 */
	/* The frames that a language runtime keeps outside the stack, in a form of its own. */
	const void *heap_frames;
	size_t heap_frames_size;
};

/* A thread of the target, as it ended a wait. */
struct waking_thread {
	int pid, tid;
	const struct user_state *user; /* NULL if it is unknown */
};

struct record_sample {
	const struct sampled_event *event;
	uint64_t ip, weight, data_address; /* a wait's data address is its futex, or 0 */
	uint32_t count; /* of samples: 1, more if it sums waits or idle time, 0 if unsampled */
	enum cpu_mode mode;
	/* With has_stack: kernel_depth addresses, then user_depth by frame pointers, leaf first. */
	bool has_stack, callchain_cut;
	uint16_t kernel_depth, user_depth;
	const uint64_t *callchain;
	const struct user_state *user; /* or NULL */
	enum wait_reason reason;
	uint8_t progress; /* a wait_progress */
	bool uninterruptible;
	uint64_t longest;  /* of its waits, with their earlier parts; 0 if unknown */
	const char *waker; /* or NULL */
	struct waking_thread waking;
};

enum mapping_flag {
	MAPPING_READ = 1,
	MAPPING_WRITE = 2,
	MAPPING_EXEC = 4,
	MAPPING_SHARED = 8,
	/* These are for the collector's own use, of what it has read from /proc. */
	MAPPING_SEEN = 16,     /* it was there at the time of its record */
	MAPPING_MOVED = 32,    /* it replaced something else unannounced, at some time before */
	MAPPING_NOT_BSS = 64,  /* no file is mapped just before it */
	MAPPING_RUNTIME = 128, /* the source can open a language runtime for it */
};

#define DELETED_MARK " (deleted)" /* the kernel appends it to such a file's path */

struct record_map {
	uint64_t start, end, offset;
	unsigned flags;
	/* As the kernel gives it. For KERNEL_PID: "[kernel]", "[bpf]" or "[module_name]". */
	const char *path;
	struct file_id id;
};

enum record_kind {
	RECORD_SAMPLE,
	RECORD_MMAP,
	RECORD_COMM,
	RECORD_EXEC, /* a name too */
	RECORD_FORK,
	RECORD_EXIT,
	RECORD_OWNER,
	RECORD_LOST_SAMPLES,
	RECORD_LOST_SIDEBAND, /* mappings and tasks may be stale from here on */
	RECORD_THROTTLE,
	RECORD_SCALED,	/* the event took turns on the PMU, so the interval's weights are estimates
			 */
	RECORD_SURPLUS, /* the interval's samples so far weigh lost.count more than was counted */
	RECORD_TIME,	/* a recording ran at this time, though it may have no sample then */
};

struct record {
	enum record_kind kind;
	int pid, tid, cpu;
	uint64_t time;
	union {
		struct record_sample sample;
		struct record_map map;
		const char *name;
		struct {
			int pid, tid;
		} parent;
		struct {
			int uid;
			const char *cgroup; /* or NULL */
		} owner;
		struct {
			const struct sampled_event *event; /* or NULL */
			uint64_t count;
		} lost;
	};
};

/* Takes records and copies what it keeps. */
struct record_sink {
	void (*put)(struct record_sink *sink, const struct record *record);
};
