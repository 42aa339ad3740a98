/* Takes the place of all that needs libbpf. Each way in refuses, and says why. */
#include "sources/bpf/kernel_names.h"
#include "sources/bpf/page_filter.h"
#include "sources/bpf/sample_stacks.h"
#include "sources/bpf/tracers.h"
#include "sources/instruments/counters/by_thread.h"

static bool refuse(struct error *error)
{
	return error_set(
		error,
		"this ptop was built without BPF, which needs libbpf 1.1, clang and bpftool");
}

static bool configure(UNUSED struct instrument *instrument, const struct capture *wanted,
		      struct error *error)
{
	return !wanted->off_cpu || refuse(error);
}

static void close_nothing(UNUSED struct instrument *instrument)
{
}

const struct instrument_ops offcpu_instrument = {
	.size = sizeof(struct instrument),
	.slow_to_start = true, /* so that it refuses before the others start */
	.configure = configure,
	.close = close_nothing,
};

struct by_thread *by_switch_open(UNUSED const struct instrument_context *context,
				 UNUSED struct plan *plan, UNUSED const struct task_list *tasks,
				 UNUSED const struct cpu_groups *whole_cpus, struct error *error)
{
	refuse(error);
	return NULL;
}

struct tracker *tracker_open(UNUSED const struct target *target,
			     UNUSED const struct task_list *tasks, struct error *error)
{
	refuse(error);
	return NULL;
}

const char *tracker_advice(void)
{
	return "build ptop with BPF";
}

void tracker_close(UNUSED struct tracker *tracker)
{
}

struct sample_stacks *sample_stacks_open(UNUSED const struct target *target,
					 UNUSED const struct tracker *tracker,
					 UNUSED struct runtime_maps *maps,
					 UNUSED const struct sample_stacks_options *options,
					 struct error *error)
{
	refuse(error);
	return NULL;
}

void sample_stacks_close(UNUSED struct sample_stacks *stacks)
{
}

struct page_filter_bpf *page_filter_open(UNUSED const struct target *target, struct error *error)
{
	refuse(error);
	return NULL;
}

void page_filter_close(UNUSED struct page_filter_bpf *filter)
{
}

struct kernel_names *kernel_names_open(void)
{
	return NULL;
}

void kernel_names_close(UNUSED struct kernel_names *names)
{
}

/* The sampler sees the change, tries to open its program, and so learns why it cannot. */
void runtime_maps_configure(struct runtime_maps *maps, UNUSED const struct runtime_key *key,
			    UNUSED const struct runtime_config *config)
{
	maps->in_use = true;
}

void runtime_maps_drain(UNUSED struct runtime_maps *maps, UNUSED const char *name,
			UNUSED void (*take)(void *context, const void *record, size_t size),
			UNUSED void *context)
{
}

void runtime_maps_deinit(UNUSED struct runtime_maps *maps)
{
}

/* The rest are called only with what those would have opened. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define NEVER_CALLED(declaration)                                                                  \
	declaration                                                                                \
	{                                                                                          \
		abort();                                                                           \
	}

// NOLINTBEGIN(misc-unused-parameters)
NEVER_CALLED(void tracker_attach(const struct tracker *tracker, const struct target_task *task))
NEVER_CALLED(bool tracker_claims(const struct tracker *tracker, int tid, uint64_t time))
NEVER_CALLED(bool tracker_knows_all_tids(void))
NEVER_CALLED(int tracker_filter_fd(const struct tracker *tracker))
NEVER_CALLED(struct charger *tracker_charger(struct tracker *tracker))
NEVER_CALLED(const struct charge *tracker_take_charges(struct tracker *tracker))
NEVER_CALLED(void charger_reset_events(struct charger *self, size_t count))
NEVER_CALLED(bool charger_set_event(struct charger *self, size_t counter, int cpu, int fd))
NEVER_CALLED(double charger_running_share(struct charger *self, size_t counter))
NEVER_CALLED(struct page_choice *page_filter_choice(const struct page_filter_bpf *filter))
NEVER_CALLED(int page_filter_chain(const struct page_filter_bpf *filter, int program_fd))
NEVER_CALLED(bool kernel_names_find(struct kernel_names *names, uint64_t address,
				    struct kernel_symbol *symbol))
NEVER_CALLED(uint64_t kernel_names_address(struct kernel_names *names, const char *name))
NEVER_CALLED(bool tracers_exist(struct tracer_watch *watch, uint64_t now))
NEVER_CALLED(int sample_stacks_program_fd(const struct sample_stacks *stacks))
NEVER_CALLED(bool sample_stacks_suffices(const struct sample_stacks *stacks, uint64_t frequency))
NEVER_CALLED(void sample_stacks_report_new_code(struct sample_stacks *stacks, bool reports))
NEVER_CALLED(void sample_stacks_mark(struct sample_stacks *stacks))
NEVER_CALLED(void sample_stacks_begin(struct sample_stacks *stacks))
NEVER_CALLED(void sample_stacks_attach(struct sample_stacks *stacks, struct record *sample))
NEVER_CALLED(void sample_stacks_end(struct sample_stacks *stacks, uint64_t marked))
// NOLINTEND(misc-unused-parameters)
