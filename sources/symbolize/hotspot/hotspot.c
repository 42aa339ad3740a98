#include "sources/symbolize/hotspot/hotspot.h"

#include "core/base/clock.h"
#include "sources/symbolize/hotspot/code_cache.h"
#include "sources/symbolize/hotspot/frames.h"
#include "sources/symbolize/hotspot/methods.h"
#include "sources/symbolize/hotspot/unloading.h"

enum {
	CACHE_FLOOR = 4 << 20,
	CACHE_LIMIT = 48 << 20,
};

#define CACHE_AGE (10 * SECOND)
#define RETRY_PAUSE (10 * SECOND)

static struct jvm *jvm_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime_process_of(runtime), struct jvm, process);
}

static struct runtime_file *read_file(const struct elf_layout *layout, const char *path UNUSED,
				      struct error *error)
{
	autofree struct libjvm *libjvm = NEW(struct libjvm);

	return libjvm_read(libjvm, layout, error) ? &TAKE(libjvm)->base : NULL;
}

static void free_file(struct runtime_file *file)
{
	free(CONTAINER_OF(file, struct libjvm, base));
}

/* The offsets follow, once a process has been read. */
static void configure(const struct runtime_file *file UNUSED, uint64_t bias UNUSED,
		      struct runtime_config *config UNUSED)
{
}

static void tell_bpf(const struct jvm *jvm)
{
	const struct vm_structs *structs = &jvm->structs;
	struct runtime_config config;

	memset(&config, 0, sizeof(config));
	config.kind = RUNTIME_HOTSPOT;
	config.hotspot = (struct hotspot_config){
		.code_start = jvm->code_start,
		.code_end = jvm->code_end,
		.heaps = structs->heaps,
		.interpreter = structs->interpreter,
		.array_length = structs->array.length,
		.array_data = structs->array.data,
		.heap_low = structs->heap.memory + structs->space.low,
		.heap_high = structs->heap.memory + structs->space.high,
		.heap_map = structs->heap.segment_map + structs->space.low,
		.heap_segment_bits = structs->heap.log2_segment_size,
		.block_size = structs->heap.block_size,
		.compile_id = structs->nmethod.compile_id,
		.queue_buffer = structs->queue.buffer,
		.queue_end = structs->queue.end,
		.method_const = structs->method_const,
		.const_pool = structs->const_method.pool,
		.pool_holder = structs->pool.holder,
		.klass_name = structs->klass.name,
		.symbol_hash = structs->symbol.hash,
	};
	if (jvm->process.key.start_stack)
		runtime_maps_configure(jvm->process.context->maps, &jvm->process.key, &config);
}

static bool read_structs(struct jvm *jvm)
{
	struct vm_structs structs;
	struct error error = {};

	if (jvm->time <= jvm->next_try)
		return false;
	if (vm_structs_read(&structs, &jvm->process, &error)) {
		jvm->structs = structs;
		watch_class_unloading(jvm);
		return true;
	}
	jvm->next_try = jvm->memory.round_time + (*error.text ? RETRY_PAUSE : 0);
	if (*error.text)
		notices_post(jvm->process.context->notices, NOTICE_HINT, "runtime Java",
			     "Java functions are not shown for %d: %s", jvm->process.pid,
			     error.text);
	return false;
}

static void sweep(struct jvm *jvm, uint64_t since)
{
	blobs_sweep(jvm, since);
	methods_sweep(jvm, since);
	jvm->swept_bytes = jvm->bytes;
}

static struct jvm *enter(struct runtime *runtime, const struct record *record)
{
	struct jvm *jvm = jvm_of(runtime);
	const struct user_state *user = record->sample.user;

	jvm->time = record->time;
	jvm->is_wait = record->sample.reason;
	jvm->memory.process = &jvm->process;
	if (user && user->heap_frames_size == sizeof(jvm->leaf))
		memcpy(&jvm->leaf, user->heap_frames, sizeof(jvm->leaf));
	else
		jvm->leaf = (struct hotspot_leaf){};
	if (runtime_missed_sweep(&jvm->process, &jvm->sweeps_seen)) {
		sweep(jvm, UINT64_MAX);
		jvm->unknown = NULL;
	}
	if (!memory_advance(&jvm->memory, jvm->time))
		return jvm;
	if (jvm->structs.version)
		watch_class_unloading(jvm);
	if (jvm->bytes > CLAMP(2 * jvm->swept_bytes, CACHE_FLOOR, CACHE_LIMIT)) {
		sweep(jvm, jvm->time - MIN(jvm->time, CACHE_AGE));
		if (jvm->bytes > CACHE_LIMIT)
			sweep(jvm, UINT64_MAX);
	}
	return jvm;
}

static bool is_generated(struct jvm *jvm, const struct native_frame *frame)
{
	const uint64_t end = jvm->code_end;

	if (frame->place != PLACE_GENERATED || (!jvm->structs.version && !read_structs(jvm)))
		return false;

	const bool contained = code_cache_contains(jvm, frame->address);

	if (jvm->code_end != end)
		tell_bpf(jvm);
	return contained;
}

static bool has_code(struct runtime *runtime, const struct record *record,
		     const struct native_frame *frame)
{
	return frame->place == PLACE_GENERATED && is_generated(enter(runtime, record), frame);
}

static bool find_caller(struct runtime *runtime, const struct record *record,
			const struct native_frame *frame, const struct register_state *regs,
			const struct stack_dump *dump, struct register_state *caller)
{
	return frames_find_caller(enter(runtime, record), frame, regs, dump, caller);
}

static void symbolize(struct runtime *runtime, const struct record *record,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	struct jvm *jvm = enter(runtime, record);

	/* A flat sample has not been unwound, so the code cache may be yet to be found. */
	is_generated(jvm, frames);
	frames_symbolize(jvm, record->sample.user, frames, count, stack);
}

static void close_jvm(struct runtime *runtime)
{
	struct jvm *jvm = jvm_of(runtime);

	sweep(jvm, UINT64_MAX);
	array_free(&jvm->blobs);
	array_free(&jvm->stubs);
	idmap_deinit(&jvm->sites);
	idmap_deinit(&jvm->methods);
	memory_deinit(&jvm->memory);
}

const struct runtime_class hotspot_class = {
	.kind = RUNTIME_HOTSPOT,
	.label = "jvm",
	.language = "Java",
	.export = "JNI_CreateJavaVM", /* which other JVMs have too, so that they get a notice */
	.read_file = read_file,
	.free_file = free_file,
	.configure = configure,
	.size = sizeof(struct jvm),
	.ops = { has_code, find_caller, symbolize, .close = close_jvm },
};
