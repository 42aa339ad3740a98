/* CPython as a runtime. BPF reads all that is needed, so user space never reads the process. */
#include "sources/symbolize/python/python.h"

#include "sources/symbolize/python/stack.h"

#define LAYOUT_TOPIC "python layout"

enum {
	UNREAD_SAMPLE_LIMIT = 200
};

struct python_process {
	struct runtime_process base;
	bool runs_code_in_collection;
};

static struct runtime_file *read_file(const struct elf_layout *layout, UNUSED const char *path,
				      struct error *error)
{
	autofree struct python_interpreter *interpreter = NEW(struct python_interpreter);

	return python_interpreter_read(interpreter, layout, error) ? &TAKE(interpreter)->base
								   : NULL;
}

static void free_file(struct runtime_file *file)
{
	free(file);
}

static void configure(const struct runtime_file *file, uint64_t bias, struct runtime_config *config)
{
	const struct python_interpreter *interpreter =
		CONTAINER_OF(file, struct python_interpreter, base);

	config->python = (struct python_config){ interpreter->runtime.address + bias, hash_seed,
						 interpreter->layout };
}

static void take_description(void *codes, const void *description, size_t size)
{
	python_codes_add(codes, description, size);
}

/* A patched build may pass every check of its file, and still have another layout. */
static void check_layout(const struct runtime_process *process, const struct user_state *user,
			 const struct native_frame *leaf)
{
	struct python_interpreter *interpreter =
		CONTAINER_OF(process->file, struct python_interpreter, base);
	const struct python_frame *frame = user->heap_frames;

	if (interpreter->was_read)
		return;
	interpreter->was_read = user->heap_frames_size && frame->code != PYTHON_FRAMES_CUT;
	if (interpreter->was_read && interpreter->unread_samples >= UNREAD_SAMPLE_LIMIT)
		notices_withdraw(process->context->notices, LAYOUT_TOPIC);
	if (!interpreter->was_read && !*process->context->maps->failure.text &&
	    python_extent_holds(&interpreter->loop[0], leaf->address - process->bias) &&
	    ++interpreter->unread_samples == UNREAD_SAMPLE_LIMIT)
		notices_post(
			process->context->notices, NOTICE_HINT, LAYOUT_TOPIC,
			"Python functions are not shown: this build of Python 3.%u does not have "
			"its frames where ptop expects them",
			interpreter->layout.minor);
}

/*
 * The interpreter's flag stays set while finalizers run, and other threads may run meanwhile. So
 * once the evaluation loop has been seen in a collection, the rest of it does not count. Where
 * each instruction is a function, the loop cannot be seen.
 */
static bool is_collecting(struct python_process *process, const struct record_sample *sample,
			  const struct native_frame *leaf)
{
	const struct python_interpreter *interpreter =
		CONTAINER_OF(process->base.file, struct python_interpreter, base);

	if (!sample->user || sample->user->heap_frames_size < sizeof(struct python_frame))
		return false;

	const struct python_frame *frame = sample->user->heap_frames;
	const bool flagged = frame->instruction & PYTHON_COLLECTING;

	process->runs_code_in_collection =
		flagged && (process->runs_code_in_collection ||
			    python_is_loop(interpreter, leaf->address - process->base.bias));
	return flagged && !process->runs_code_in_collection && !interpreter->has_tail_calls &&
	       leaf->place == PLACE_RUNTIME && sample->mode == MODE_USER;
}

static void symbolize(struct runtime *runtime, const struct record *record,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	struct runtime_process *process = runtime_process_of(runtime);
	struct python_codes *codes = process->context->shared[RUNTIME_PYTHON];

	if (runtime_missed_sweep(process, &codes->sweeps_seen))
		python_codes_forget_functions(codes);
	runtime_maps_drain(process->context->maps, "runtime_py_codes", take_description, codes);
	if (record->sample.user)
		check_layout(process, record->sample.user, frames);
	python_mix_stack(process, codes, &record->sample, frames, count, stack);
	stack->collecting = is_collecting(CONTAINER_OF(process, struct python_process, base),
					  &record->sample, frames);
}

/* The GIL's mutex and conditions lie in _PyRuntime. Other locks are on the heap or a stack. */
static bool is_global_lock(struct runtime *runtime, uint64_t futex)
{
	const struct runtime_process *process = runtime_process_of(runtime);
	const struct python_interpreter *interpreter =
		CONTAINER_OF(process->file, struct python_interpreter, base);

	return python_extent_holds(&interpreter->runtime, futex - process->bias);
}

static void deinit_shared(void *codes)
{
	python_codes_deinit(codes);
}

const struct runtime_class python_class = {
	.kind = RUNTIME_PYTHON,
	.label = "python",
	.language = "Python",
	.export = "_PyRuntime",
	.needs_bpf = true,
	.read_file = read_file,
	.free_file = free_file,
	.configure = configure,
	.shared_size = sizeof(struct python_codes),
	.deinit_shared = deinit_shared,
	.size = sizeof(struct python_process),
	.ops = { .symbolize = symbolize, .is_global_lock = is_global_lock },
};
