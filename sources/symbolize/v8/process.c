#include "sources/symbolize/v8/process.h"

#include "core/base/clock.h"

enum {
	CACHE_LIMIT = 96 << 20, /* for all the processes of one file */
	COPY_LIMIT = 64,
	LATE_FRAME_LIMIT = 4096,
	WASM_MARKER = 8,
	FRAME_CONTEXT = -8, /* a stub's frame has a small number there */
};

/* A function that was read after its sample. */
struct late_frame {
	struct v8_function_id function;
	uint64_t read_at;
};

static void forget_late_frames(struct v8_process *process)
{
	array_each(entry, &process->late_frames.entries)
		free(entry->pointer);
	idmap_deinit(&process->late_frames);
}

static void empty_caches(struct v8_file *file, struct v8_process *process)
{
	v8_codes_deinit(&process->codes);
	v8_functions_clear(&process->functions);
	forget_late_frames(process);
	file->cached_bytes -= process->counted_bytes;
	process->counted_bytes = process->heap.cached_bytes = 0;
}

static void empty_all_caches(struct v8_file *file)
{
	array_each(process, &file->processes)
		empty_caches(file, *process);
	v8_scripts_clear(&file->scripts);
	idmap_deinit(&file->named_builtins);
}

struct v8_sample v8_sample_open(struct runtime *runtime, const struct record *record)
{
	struct v8_process *process =
		CONTAINER_OF(runtime_process_of(runtime), struct v8_process, base);
	struct v8_file *file = CONTAINER_OF(process->base.file, struct v8_file, base);
	const struct user_state *user = record->sample.user;
	struct v8_sample sample = { process, file, record,
				    .dump.abi = abi_registers(file->layout.abi) };

	if (runtime_missed_sweep(&process->base, &file->sweeps_seen))
		empty_all_caches(file);
	if (!process->heap.process) {
		process->heap = (struct v8_heap){ &process->base, &file->layout,
						  .busy_until = &file->busy_until };
		process->functions.shared = &file->scripts;
		array_push(&file->processes, process);
	}
	if (file->last && (file->last != process || process->heap.pages_time < record->time))
		v8_heap_flush(&file->last->heap);
	file->last = process;
	if (user) {
		sample.dump.ranges = user->ranges;
		sample.dump.range_count = user->range_count;
	}
	if (user && user->heap_frames_size >= sizeof(*sample.frames)) {
		sample.frames = user->heap_frames;
		sample.frame_count =
			(user->heap_frames_size - sizeof(*sample.frames)) / sizeof(struct v8_frame);
	}
	process->functions.thread = sample.frames ? sample.frames->thread : (uint64_t)record->tid;
	return sample;
}

void v8_sample_close(struct v8_sample *sample)
{
	struct v8_process *process = sample->process;
	struct v8_file *file = sample->file;

	file->cached_bytes += process->heap.cached_bytes - process->counted_bytes;
	process->counted_bytes = process->heap.cached_bytes;
	if (file->cached_bytes + file->scripts.bytes > CACHE_LIMIT)
		empty_all_caches(file);
}

void v8_process_close(struct runtime *runtime)
{
	struct v8_process *process =
		CONTAINER_OF(runtime_process_of(runtime), struct v8_process, base);
	struct v8_file *file = CONTAINER_OF(process->base.file, struct v8_file, base);

	empty_caches(file, process);
	v8_heap_deinit(&process->heap);
	if (file->last == process)
		file->last = NULL;
	array_free(&process->builtin_copies);
	for (size_t i = file->processes.count; i--;)
		if (file->processes.items[i] == process)
			array_remove(&file->processes, i, 1);
}

static uint64_t pc_of(const struct native_frame *frame)
{
	return frame->address + !frame->interrupted;
}

const struct v8_frame *v8_sample_frame(struct v8_sample *sample, const struct native_frame *frame)
{
	for (size_t i = sample->next_frame; i < sample->frame_count; i++) {
		const struct v8_frame *seen = &sample->frames->frames[i];

		if (frame->fp && seen->fp > frame->fp)
			break;
		if (frame->fp ? seen->fp == frame->fp : seen->site.pc == (uint32_t)pc_of(frame)) {
			/* Code that has no frame runs on that of its caller. */
			sample->next_frame = i + !frame->interrupted;
			return seen;
		}
	}
	return NULL;
}

struct v8_sighting v8_sample_sighting(const struct v8_sample *sample,
				      const struct native_frame *frame, const struct v8_frame *seen)
{
	struct v8_sighting sighting = { sample->record->time, frame->address, .pc = pc_of(frame) };

	if (seen && seen->site.pc == (uint32_t)sighting.pc)
		sighting.code_hash = seen->site.code_hash;
	for (size_t i = 0; sample->frames && i < V8_TOP_SITES && !sighting.code_hash; i++)
		if (sample->frames->top[i].pc == (uint32_t)sighting.pc)
			sighting.code_hash = sample->frames->top[i].code_hash;
	return sighting;
}

/*
 * The frame's pointers may be stale by now. But if the function and the bytecode that it points to
 * still belong together, neither has been replaced.
 */
static struct v8_function_id read_late(const struct v8_sample *sample, uint64_t function,
				       uint64_t bytecode)
{
	struct v8_process *process = sample->process;
	struct v8_heap *heap = &process->heap;

	if (process->late_frames.entries.count >= LATE_FRAME_LIMIT)
		forget_late_frames(process);

	struct idmap_entry *entry = idmap_put(&process->late_frames, hash_mix(function, bytecode));
	struct late_frame *late = entry->pointer = entry->pointer ?: NEW(struct late_frame);

	if (late->read_at >= sample->record->time)
		return late->function;
	late->read_at = clock_now();
	late->function = v8_read_function_id(
		heap, v8_word(heap, function, heap->layout->config.function_shared));
	v8_heap_require(heap, v8_read_bytecode(heap, &late->function) == bytecode);
	if (!v8_heap_confirm(heap))
		late->function = (struct v8_function_id){};
	return late->function;
}

/* 0 if it is not in the copy, or the frame has not grown that far. */
static uint64_t frame_word(const struct v8_sample *sample, const struct native_frame *frame,
			   int offset)
{
	uint64_t word;

	return frame->fp + offset >= frame->sp &&
			       stack_dump_read(&sample->dump, frame->fp + offset, &word)
		       ? word
		       : 0;
}

struct v8_activation v8_sample_activation(const struct v8_sample *sample,
					  const struct native_frame *frame,
					  const struct v8_frame *seen, bool closely)
{
	uint64_t caller_fp;

	if (seen && seen->function.shared)
		return (struct v8_activation){ V8_FRAME_OF_FUNCTION, seen->function,
					       seen->bytecode_offset };
	if (!frame->fp || !stack_dump_read(&sample->dump, frame->fp, &caller_fp))
		return (struct v8_activation){ .kind = seen ? V8_FRAME_OF_STUB : V8_FRAME_UNKNOWN };

	const uint64_t context = frame_word(sample, frame, FRAME_CONTEXT);
	const uint64_t function = frame_word(sample, frame, V8_FRAME_FUNCTION);
	const uint64_t bytecode = frame_word(sample, frame, V8_FRAME_BYTECODE);
	const uint64_t offset = frame_word(sample, frame, V8_FRAME_BYTECODE_OFFSET);

	if (!v8_is_object(context) || !v8_is_object(function))
		return (struct v8_activation){ .kind = context == WASM_MARKER ? V8_FRAME_OF_WASM
									      : V8_FRAME_OF_STUB };
	return (struct v8_activation){
		V8_FRAME_OF_FUNCTION,
		closely && v8_is_object(bytecode) ? read_late(sample, function, bytecode)
						  : (struct v8_function_id){},
		v8_is_smi(offset) ? offset >> 32 : 0,
	};
}

static void add_copy(struct v8_process *process, uint64_t address)
{
	array_each(copy, &process->builtin_copies)
		if (*copy == address)
			return;
	if (process->builtin_copies.count == COPY_LIMIT)
		array_remove(&process->builtin_copies, 0, 1);
	array_push(&process->builtin_copies, address);
}

/* An offset past their end if the address is in no copy of the builtins. */
static uint64_t offset_in_copies(struct v8_process *process, const struct v8_builtins *builtins,
				 const struct v8_sighting *sighting)
{
	for (size_t i = process->builtin_copies.count; i--;) {
		const uint64_t start = process->builtin_copies.items[i], pc = sighting->pc - start;

		if (sighting->address - start >= builtins->size)
			continue;
		/* It goes with its isolate, and other code may take its place. */
		if (pc < V8_SITE_BYTES || pc + V8_SITE_BYTES > builtins->size ||
		    !v8_site_differs(sighting, builtins->code + pc))
			return sighting->address - start;
		array_remove(&process->builtin_copies, i, 1);
	}
	return sighting->address - process->base.bias - builtins->address;
}

const struct v8_builtin *v8_sample_builtin(const struct v8_sample *sample,
					   const struct native_frame *frame,
					   const struct v8_sighting *sighting, uint32_t *offset)
{
	const struct v8_builtins *builtins = &sample->file->builtins;
	const uint64_t place = frame->place == PLACE_RUNTIME
				       ? frame->offset - builtins->file_offset
				       : offset_in_copies(sample->process, builtins, sighting);
	const struct v8_builtin *builtin = v8_builtin_at(builtins, place);

	if (builtin && frame->place == PLACE_RUNTIME)
		add_copy(sample->process, frame->address - place);
	*offset = builtin ? place - builtin->offset : 0;
	return builtin;
}

/* V8 maps its file once more for the copy if it can, and otherwise copies the bytes. */
bool v8_sample_find_copy(const struct v8_sample *sample, uint64_t address)
{
	const uint8_t *page = v8_heap_page(&sample->process->heap, address);
	uint64_t offset;

	if (!page || !v8_builtins_find_page(&sample->file->builtins, page, &offset))
		return false;
	add_copy(sample->process, address - address % V8_HEAP_PAGE - offset);
	return true;
}
