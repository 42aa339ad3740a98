/*
 * Every pane, report and export is a query: intervals, a scope and keys. Main thread only. Results
 * borrow from the span, and last until the next session_update.
 */
#pragma once

#include "core/model/history.h"
#include "core/query/function.h"
#include "core/topology/grouping.h"

/* What code counts as a function's. */
enum function_extent {
	EXTENT_SYMBOL,	  /* the compiled function, with all that was inlined into it */
	EXTENT_COPIES,	  /* likewise each copy of the source function, inlined or not */
	EXTENT_INNERMOST, /* those copies, less what was inlined into them */
};

/* Which samples a query takes. A zeroed one takes all. It borrows what it points to. */
struct scope {
	const struct cpuset *cpus;
	uint64_t dso;	   /* a serial */
	uint64_t program;  /* that DSO's match id */
	bool any_version;  /* the DSO, and a query's relative, stand for their other versions too */
	uint64_t function; /* an id */
	enum function_extent extent;
	bool one_process, one_thread;
	int pid, tid;
	const char *comm, *cgroup;
	bool below_cgroup;    /* it takes the cgroups below that one too */
	bool by_process_comm; /* the comm is the process's, whatever its threads are called */
	uint64_t short_lived; /* the short-lived processes of one name, as their threads have it */
	enum wait_reason reason;
	uint64_t caller;		  /* the id of a wait's function */
	const struct idmap *idle_threads; /* to leave out, by thread_id; or NULL */
	bool hide_kernel, hide_user;	  /* without the kernel, a wait is its last user frame's */
	/* By whole name, as for --comms, --dsos and --symbols. */
	const struct stringset *comms, *dsos, *symbols;
};

void scope_narrow_to_dso(struct scope *scope, const struct dso *dso);
void scope_narrow_to_function(struct scope *scope, const struct function *function);
bool scope_takes_thread(const struct scope *scope, const struct thread *thread);
bool scope_takes_dso(const struct scope *scope, const struct dso *dso);

/* A scope with its own copy of the CPUs and names that it borrows. It must not move. */
struct owned_scope {
	struct scope scope;
	struct cpuset cpus;
	char *cgroup, *comm;
};

void owned_scope_init(struct owned_scope *owned, const struct scope *scope);
void owned_scope_deinit(struct owned_scope *owned);

/* Each is declared in key_table. */
enum key {
	KEY_DSO,
	KEY_SYMBOL,   /* functions of one name in two DSOs stay two rows */
	KEY_FUNCTION, /* the innermost source function, where the symbol is the compiled one */
	KEY_COMM,
	KEY_CMDLINE,
	KEY_PID,
	KEY_TID,
	KEY_CPU,
	KEY_CORE,
	KEY_SOCKET,
	KEY_NODE,
	KEY_CGROUP,
	KEY_SRCLINE,
	KEY_SYMBOL_DADDR,
	KEY_DCACHELINE,
	KEY_REASON,
	KEY_WAKER,
	KEY_CALLER,
	KEY_WAKER_CALLER,
	KEY_ADDRESS, /* each instruction, for annotation */
	KEY_GROUP,   /* by the query's grouping, for the counter pane */
	KEY_PROCESS, /* as KEY_PID, but the short-lived processes of one name share a row */
	KEY_COUNT
};

#define KEY_BIT(key) (1U << (key))
#define FUNCTION_KEYS (KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_FUNCTION))

enum relation {
	RELATION_NONE,
	RELATION_CALLERS, /* rows are the direct callers of the relative, weighed by what passes */
	RELATION_CALLEES,
	RELATION_ITSELF, /* one row, with the relative's own weight and its children's */
};

struct query {
	const struct span *span;
	const struct sampled_event *event;
	const struct scope *scope;
	unsigned keys;		/* KEY_BITs */
	enum grouping grouping; /* for KEY_GROUP */
	bool children;		/* also charge each sample to its callers, once each */
	bool hottest;		/* find each row's hottest function */
	bool signals;		/* sum the span's signals too */
	bool usual_waker; /* in place of hottest: each row's sample is of the waker that it has most
			   */
	enum relation relation;
	const struct function *relative;
};

/* Whether each row is one function. The DSO adds nothing, as a function is in one. */
static inline bool query_is_by_function(const struct query *query)
{
	const unsigned keys = query->keys & ~KEY_BIT(KEY_DSO);

	return keys == KEY_BIT(KEY_SYMBOL) || keys == KEY_BIT(KEY_FUNCTION);
}

/* Of these keys, the one that names a row's function. */
static inline enum key keys_function_key(unsigned keys)
{
	return keys & KEY_BIT(KEY_FUNCTION) ? KEY_FUNCTION : KEY_SYMBOL;
}

/* Other queries give the same answer whether or not DWARF has been read. */
static inline bool query_sees_inlined(const struct query *query)
{
	return query->keys & KEY_BIT(KEY_FUNCTION);
}

struct amount {
	uint64_t samples, weight;
	double cpu_seconds; /* NAN if unknown */
};

void amount_add(struct amount *amount, const struct cell *cell);
void amount_add_amount(struct amount *amount, struct amount other);

/* Which copies of a function a row's samples passed through. */
enum copy_kind {
	COPY_COMPILED = 1,
	COPY_INLINED = 2,
};

struct row {
	uint64_t id; /* the same for the same keys in every query of this run */
	struct amount self;
	uint64_t children_weight; /* its own and its callees' */
	/* One of its samples, from which the keys' values are read. */
	const struct interval *interval;
	const struct cell *cell;
	const struct group_map *groups; /* the table's, one for each grouping */
	struct frame_ref frame;
	/* Of waits. One that is in progress counts once, with its whole length so far. */
	uint64_t waits;
	float longest; /* in seconds; 0 if unknown */
	/* With query.hottest. */
	const struct interval *hottest_interval;
	uint64_t hottest_weight;
	uint32_t hottest_location;
	uint8_t copies; /* copy_kinds */
};

struct table {
	struct query query;
	ARRAY(struct row) rows; /* heaviest first; another table's if there is no capacity */
	struct amount total;	/* all in the scope that is not idle */
	uint64_t taken;		/* samples of the event, idle and outside the scope too */
	uint64_t lost, throttled;
	uint64_t stack_weight, cut_weight; /* of the total: with a stack, and with a cut one */
	double seconds;
	bool scaled;	   /* the weights are estimates */
	bool has_cpu_time; /* else CPU% is "-" */
	struct group_map *groups;
	struct signal_table signals; /* with query.signals */
};

void table_init(struct table *table, const struct query *query);
void table_deinit(struct table *table);
/* Whether table_derive can answer it. */
bool query_follows_from_functions(const struct query *query);
/* As table_init, from the same query's table by KEY_SYMBOL alone, which it may borrow from. */
void table_derive(struct table *table, const struct query *query, const struct table *functions);
/* Percent of the table's total. */
double table_share(const struct table *table, uint64_t weight);
/* 100 is one CPU, or for waits one thread. NAN if unknown. */
double table_cpu_percent(const struct table *table, const struct amount *amount);

/*
 * Each id's weight a second, in each interval of the query's span: trends[i * intervals + j] is
 * that of ids[i] in interval j, or NAN if the event was not sampled then. With no keys, the id 0
 * gives the whole scope's.
 */
void query_trends(const struct query *query, const uint64_t *ids, size_t count, double *trends);

/* Calls visit for each cell in the scope that is not idle. The keys do not matter. The cell
 * may be a copy that does not last. */
void query_each_cell(const struct query *query,
		     void (*visit)(const struct interval *interval, const struct cell *cell,
				   void *context),
		     void *context);
