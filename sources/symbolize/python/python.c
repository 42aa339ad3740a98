/* CPython as a runtime. BPF reads all that is needed, so user space never reads the process. */
#include "sources/symbolize/python/python.h"

#include "sources/symbolize/python/stack.h"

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

	config->python = (struct python_config){ interpreter->runtime + bias, hash_seed,
						 interpreter->layout };
}

static void take_description(void *codes, const void *description, size_t size)
{
	python_codes_add(codes, description, size);
}

static void symbolize(struct runtime *runtime, const struct record *record,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	const struct runtime_process *process = runtime_process_of(runtime);
	struct python_codes *codes = process->context->shared[RUNTIME_PYTHON];

	runtime_maps_drain(process->context->maps, "runtime_py_codes", take_description, codes);
	python_mix_stack(process, codes, &record->sample, frames, count, stack);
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
	.size = sizeof(struct runtime_process),
	.ops = { .symbolize = symbolize },
};
