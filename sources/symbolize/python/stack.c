/*
 * Each call of the evaluation loop runs some Python frames, which take its place in the stack. From
 * 3.11 such a run names an address in its call's stack frame. Before that it is a single frame, and
 * the calls are counted.
 */
#include "sources/symbolize/python/stack.h"

#include "core/base/text.h"
#include "sources/symbolize/runtime/packages.h"

enum {
	TRAMPOLINE_WORDS = 2,
	JIT_FRAME_WORDS = 64,
};

/* Which native frames show, from the leaf outwards. */
enum region {
	REGION_INTERPRETER, /* none: a leaf in the interpreter is the function's */
	REGION_INNER,	    /* all, up to the innermost loop */
	REGION_BETWEEN,	    /* all but the interpreter's, which only pass a call on */
	REGION_OUTER,	    /* all */
};

struct mixer {
	const struct runtime_process *process;
	const struct python_interpreter *interpreter;
	struct python_codes *codes;
	const struct python_frame *python;
	size_t python_count;
	const struct native_frame *native;
	size_t native_count, next_native;
	enum region region;
	struct mixed_stack *stack;
};

static bool is_loop(const struct mixer *mixer, size_t index)
{
	return index < mixer->native_count &&
	       python_is_loop(mixer->interpreter,
			      mixer->native[index].address - mixer->process->bias);
}

static size_t find_loop(const struct mixer *mixer, size_t from)
{
	while (from < mixer->native_count && !is_loop(mixer, from))
		from++;
	return from;
}

/* The native frame that holds the entry's variable, or the count. */
static size_t find_entry(const struct mixer *mixer, uint32_t entry)
{
	for (size_t i = mixer->next_native; i + 1 < mixer->native_count; i++) {
		const struct native_frame *frame = &mixer->native[i];

		/* The JIT's code has no CFI, so the unwinder may take its loop for a part of it. */
		if (frame->place != PLACE_OTHER && frame[1].sp > frame->sp &&
		    (uint32_t)(entry - frame->sp) < frame[1].sp - frame->sp)
			return i;
	}
	return mixer->native_count;
}

/* Pushes those that show, of the native frames before this one. */
static void push_native_until(struct mixer *mixer, size_t end)
{
	for (; mixer->next_native < end; mixer->next_native++) {
		const size_t i = mixer->next_native;
		const struct native_frame *frame = &mixer->native[i];
		const bool is_generated = frame->place == PLACE_GENERATED;
		/* An instruction's own function, or the JIT's code; and a trampoline of -X perf. */
		const bool is_in_loop = is_loop(mixer, i + 1) &&
					(is_generated || (frame->place == PLACE_RUNTIME &&
							  mixer->interpreter->has_tail_calls));
		const bool is_trampoline = is_generated && i && is_loop(mixer, i - 1);

		if (is_loop(mixer, i) || is_in_loop || is_trampoline) {
			if (mixer->region == REGION_INNER)
				mixer->region = REGION_BETWEEN;
		} else if (mixer->region != REGION_INTERPRETER &&
			   (mixer->region != REGION_BETWEEN || frame->place != PLACE_RUNTIME)) {
			mixed_stack_push_native(mixer->stack, frame);
		}
	}
}

/* False if the frame is unknown. */
static bool push_python(struct mixer *mixer, const struct python_frame *frame)
{
	if (!frame->code)
		return true;

	struct python_code *code = python_codes_find(mixer->codes, frame->code);

	if (!code)
		return false;
	if (!code->function)
		code->function = packages_add(
			mixer->process,
			&(struct function_description){ code->package, code->name, code->file,
							code->first_line, code->lines.last_line });
	mixed_stack_push_function(
		mixer->stack, code->function,
		python_lines_find(&code->lines, frame->instruction & ~PYTHON_COLLECTING));
	mixer->region = REGION_BETWEEN;
	return true;
}

static bool ends_run(const struct mixer *mixer, size_t index)
{
	return mixer->python[index].entry || mixer->interpreter->layout.minor < 11;
}

/* How many more loops than runs there are. */
static ptrdiff_t count_spare_loops(const struct mixer *mixer)
{
	ptrdiff_t spare = 0;

	for (size_t i = 0; i < mixer->native_count; i++)
		spare += is_loop(mixer, i);
	for (size_t i = 0; i < mixer->python_count; i++)
		spare -= ends_run(mixer, i);
	return spare;
}

/*
 * Frame pointers skip the functions that keep none. So what they found is kept only if it is whole
 * and has every loop. Returns whether all the native frames that remain have a stack pointer.
 */
static bool drop_uncertain_frames(struct mixer *mixer)
{
	size_t certain = 0;

	while (certain < mixer->native_count && mixer->native[certain].sp)
		certain++;
	if (certain == mixer->native_count)
		return true;

	const ptrdiff_t spare = count_spare_loops(mixer);

	if (!mixer->stack->cut && (spare == 0 || spare == 1))
		return false;
	mixer->native_count = MAX(certain, 1);
	mixer->stack->cut = true;
	return certain;
}

/* Above a greenlet's entry lies what is left of the stack that started it. */
static void end_at_greenlet(struct mixer *mixer)
{
	for (size_t i = find_loop(mixer, 0); i < mixer->native_count; i++) {
		const char *name = mixer->native[i].dso_name;

		if (name && text_after(name, "_greenlet.")) {
			mixer->native_count = i + 1;
			mixer->stack->cut = false;
		}
	}
}

enum run_result {
	RUN_PUSHED,
	RUN_CUT,       /* the outer frames are unknown */
	RUN_MISPLACED, /* it is not on this stack */
};

static enum run_result push_run(struct mixer *mixer, size_t first, size_t last, bool by_entry)
{
	const uint32_t entry = mixer->python[last].entry;
	const size_t loop =
		by_entry && entry ? find_entry(mixer, entry) : find_loop(mixer, mixer->next_native);

	if (loop == mixer->native_count && by_entry && entry && !mixer->stack->cut)
		return RUN_MISPLACED;
	/* Past a cut in the native frames, the Python frames are still in order. */
	mixer->stack->cut |= loop == mixer->native_count;
	push_native_until(mixer, loop);
	mixer->next_native += loop < mixer->native_count;
	if (mixer->region == REGION_INNER)
		mixer->region = REGION_BETWEEN;
	for (size_t i = first; i <= last; i++)
		if (!push_python(mixer, &mixer->python[i]))
			return RUN_CUT;
	return ends_run(mixer, last) ? RUN_PUSHED : RUN_CUT;
}

/* False if the Python frames are not those of this stack. */
static bool push_all(struct mixer *mixer)
{
	end_at_greenlet(mixer);

	const bool by_entry =
		drop_uncertain_frames(mixer) && mixer->interpreter->layout.minor >= 11;
	enum run_result result = RUN_PUSHED;

	/* A loop that is starting or ending has no frame yet, or none any more. */
	if (!by_entry && !mixer->stack->cut && count_spare_loops(mixer) == 1)
		push_native_until(mixer, find_loop(mixer, 0) + 1);
	for (size_t first = 0, i = 0; i < mixer->python_count && result == RUN_PUSHED; i++) {
		if (ends_run(mixer, i) || i + 1 == mixer->python_count) {
			result = push_run(mixer, first, i, by_entry);
			first = i + 1;
		}
	}
	if (result == RUN_MISPLACED)
		return false;
	mixer->region = REGION_OUTER;
	if (result == RUN_CUT || find_loop(mixer, mixer->next_native) < mixer->native_count)
		mixer->stack->cut = true;
	else
		push_native_until(mixer, mixer->native_count);
	return true;
}

/*
 * Whether generated code is CPython's own. A trampoline of -X perf has at most a word above its
 * return address, and the JIT's code is called by the loop. Another JIT's has a caller of its own.
 */
static bool is_own_generated_code(const struct mixer *mixer, const struct user_state *user)
{
	const struct python_interpreter *interpreter = mixer->interpreter;
	const struct abi_registers *abi = abi_registers(user->abi);
	const struct stack_dump dump = { abi, user->ranges, user->range_count };
	const uint64_t bias = mixer->process->bias, sp = user->registers[abi->stack_pointer];
	uint64_t word;

	if (interpreter->layout.minor < 12)
		return false;
	for (size_t i = 0;
	     i < JIT_FRAME_WORDS && stack_dump_read(&dump, sp + i * sizeof(word), &word); i++)
		if (i < TRAMPOLINE_WORDS ? python_extent_holds(&interpreter->code, word - bias)
					 : python_is_loop(interpreter, word - bias))
			return true;
	return abi->link &&
	       python_extent_holds(&interpreter->code, user->registers[abi->link] - bias);
}

static bool is_in_interpreter(const struct mixer *mixer, const struct record_sample *sample)
{
	const enum code_place place = mixer->native[0].place;

	return place == PLACE_GENERATED ? is_own_generated_code(mixer, sample->user)
					: place == PLACE_RUNTIME && sample->mode == MODE_USER;
}

/* The innermost function, if it is known. */
static const struct python_frame *find_running(const struct mixer *mixer)
{
	for (size_t i = 0; i < mixer->python_count; i++)
		if (mixer->python[i].code)
			return python_codes_find(mixer->codes, mixer->python[i].code)
				       ? &mixer->python[i]
				       : NULL;
	return NULL;
}

void python_mix_stack(const struct runtime_process *process, struct python_codes *codes,
		      const struct record_sample *sample, const struct native_frame *frames,
		      size_t count, struct mixed_stack *stack)
{
	struct mixer mixer = {
		.process = process,
		.interpreter = CONTAINER_OF(process->file, struct python_interpreter, base),
		.codes = codes,
		.python = sample->user ? sample->user->heap_frames : NULL,
		.python_count =
			sample->user ? sample->user->heap_frames_size / sizeof(*mixer.python) : 0,
		.native = frames,
		.native_count = count,
		.stack = stack,
	};
	const struct python_frame *running = find_running(&mixer);
	const bool in_interpreter = running && is_in_interpreter(&mixer, sample);

	mixer.region = in_interpreter ? REGION_INTERPRETER : REGION_INNER;
	if (running && sample->has_stack && push_all(&mixer))
		return;
	if (in_interpreter && !sample->has_stack) {
		push_python(&mixer, running);
		return;
	}
	stack->depth = 0;
	for (size_t i = 0; i < count; i++)
		mixed_stack_push_native(stack, &frames[i]);
}
