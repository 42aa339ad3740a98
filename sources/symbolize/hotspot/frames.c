#include "sources/symbolize/hotspot/frames.h"

#include "sources/symbolize/hotspot/methods.h"
#include "sources/symbolize/hotspot/sites.h"
#include "sources/symbolize/runtime/packages.h"

enum {
	ATTEMPT_LIMIT = 16 /* each follows a chain of pointers one step further */
};

static bool read_register(const struct register_state *regs, unsigned reg, uint64_t *value)
{
	if (reg > RETURN_ADDRESS || !register_known(regs, reg))
		return false;
	*value = regs->values[reg];
	return true;
}

/* An adapter or the interpreter's entry may have extended the caller's frame. */
static bool find_caller_sp(const struct jvm *jvm, const struct frame_rule *rule,
			   const struct register_state *regs, const struct stack_dump *dump,
			   uint64_t *sp)
{
	const uint64_t fp = regs->values[dump->abi->frame_pointer];
	const enum user_abi abi = libjvm_of(jvm)->abi;
	/* x86 pushes it at once, and then gives the register another use. */
	const bool pushed = abi != ABI_ARM64 && regs->values[dump->abi->stack_pointer] < fp;

	if (rule->kind == RULE_BUILDING && !pushed)
		return read_register(regs, interpreter_abi(abi, jvm->structs.version).sender_sp,
				     sp);
	if (rule->kind == RULE_BUILDING || rule->kind == RULE_INTERPRETED)
		return stack_dump_read(dump, fp + SENDER_SP_SLOT, sp);
	read_register(regs, rule->sp_register, sp);
	return true;
}

static bool apply_rule(const struct jvm *jvm, const struct frame_rule *rule,
		       const struct register_state *regs, const struct stack_dump *dump,
		       struct register_state *caller)
{
	const struct abi_registers *abi = dump->abi;
	uint64_t base, return_address, fp;

	if (rule->kind == RULE_UNKNOWN || !read_register(regs, rule->base, &base))
		return false;

	const uint64_t cfa = base + rule->offset;
	uint64_t sp = cfa;

	if (!(rule->return_register == NO_REGISTER
		      ? stack_dump_read(dump, cfa + rule->return_slot, &return_address)
		      : read_register(regs, rule->return_register, &return_address)) ||
	    !find_caller_sp(jvm, rule, regs, dump, &sp))
		return false;
	caller->known = 0;
	if (rule->fp_slot ? stack_dump_read(dump, cfa + rule->fp_slot, &fp)
			  : read_register(regs, abi->frame_pointer, &fp))
		register_set(caller, abi->frame_pointer, fp);
	register_set(caller, abi->stack_pointer, sp);
	register_set(caller, RETURN_ADDRESS, return_address);
	return true;
}

bool frames_find_caller(struct jvm *jvm, const struct native_frame *frame,
			const struct register_state *regs, const struct stack_dump *dump,
			struct register_state *caller)
{
	const struct java_site *site = site_find(jvm, frame);

	if (!site || site->rule.kind == RULE_UNKNOWN)
		return false;
	/* Past the end of the copy, only the kernel's chain of frame pointers leads on. */
	return apply_rule(jvm, &site->rule, regs, dump, caller) ||
	       site->rule.base == dump->abi->frame_pointer ||
	       (site->rule.fp_slot && site->blob->frame_size &&
		keeps_frame_pointer(site->blob, libjvm_of(jvm)->abi));
}

/* What a frame is named from. The registers are known only in the leaf. */
struct frame_view {
	struct native_frame frame;
	const struct register_state *regs; /* or NULL */
	const struct stack_dump *dump;
};

static bool push_interpreted(struct jvm *jvm, const struct frame_view *view, enum frame_kind kind,
			     struct mixed_stack *stack)
{
	const struct interpreter_abi abi =
		interpreter_abi(libjvm_of(jvm)->abi, jvm->structs.version);
	const uint64_t fp = view->frame.fp;
	uint64_t address, bcp = 0;

	if (!(kind == RULE_INTERPRETED
		      ? stack_dump_read(view->dump, fp + METHOD_SLOT, &address)
		      : view->regs && read_register(view->regs, abi.method, &address)))
		return false;

	const struct java_method *method = method_find(jvm, address);

	if (!method)
		return false;
	/* The slot is brought up to date only for a call. */
	if (kind == RULE_INTERPRETED && !(view->regs && read_register(view->regs, abi.bcp, &bcp) &&
					  bcp - method->bytecodes < method->bytecode_size))
		stack_dump_read(view->dump, fp + abi.bcp_slot, &bcp);

	const uint64_t bci = kind == RULE_INTERPRETED ? bcp - method->bytecodes : 0;

	if (bci >= method->bytecode_size && method->bytecode_size && !view->frame.interrupted)
		return false;
	mixed_stack_push_function(
		stack, method->function,
		bci < method->bytecode_size ? line_table_find(&method->lines, (int32_t)bci) : 0);
	return true;
}

static bool push_site(struct jvm *jvm, struct java_site *site, uint64_t address,
		      struct mixed_stack *stack)
{
	if (!site || !site_name(jvm, site, address))
		return false;

	/* A monitor's exit is such a call, and the nearest inlined method did not release it. */
	const bool is_uncertain = jvm->is_wait && site->rule.is_unrecorded_call;

	for (uint32_t i = is_uncertain ? site->depth - 1 : 0; i < site->depth; i++)
		mixed_stack_push(stack, site->frames[i]);
	return true;
}

static bool push_deoptimized(struct jvm *jvm, const struct frame_view *view,
			     const struct code_blob *blob, struct mixed_stack *stack)
{
	struct native_frame original = {};

	return stack_dump_read(view->dump, view->frame.sp + blob->orig_pc, &original.address) &&
	       --original.address - blob->code_start < blob->code_size &&
	       push_site(jvm, site_find(jvm, &original), original.address, stack);
}

/* False if it has no name, or none until memory has been fetched. */
static bool push_generated(struct jvm *jvm, const struct frame_view *view,
			   struct mixed_stack *stack)
{
	struct java_site *site = site_find(jvm, &view->frame);

	if (!site)
		return false;
	/* The entry of an intrinsic calls its stub with no frame, and no trace of the method. */
	if (site->rule.kind == RULE_PASSING ||
	    (site->rule.kind == RULE_ENTERING && !view->frame.interrupted))
		return true;
	if (site->rule.kind == RULE_DEOPTIMIZED)
		return push_deoptimized(jvm, view, site->blob, stack);
	/* From its address alone, the interpreter is only a stub. */
	if (site->blob->kind == BLOB_INTERPRETER && view->frame.sp && view->dump->range_count)
		return site->rule.kind != RULE_UNKNOWN &&
		       push_interpreted(jvm, view, site->rule.kind, stack);
	return push_site(jvm, site, view->frame.address, stack);
}

static void push_frame(struct jvm *jvm, const struct frame_view *view, struct mixed_stack *stack)
{
	/* As a native frame it could get a stale name from a perf map. */
	static const struct function_description unknown = { "stubs",
							     .name = "[unknown Java code]" };

	if (view->frame.place != PLACE_GENERATED ||
	    view->frame.address - jvm->code_start >= jvm->code_end - jvm->code_start) {
		mixed_stack_push_native(stack, &view->frame);
	} else if (!push_generated(jvm, view, stack)) {
		jvm->unknown = jvm->unknown ?: packages_add(&jvm->process, &unknown);
		mixed_stack_push_function(stack, jvm->unknown, 0);
	}
}

/* For a sample that has no other frame to give its time to. */
static void push_for_passing_leaf(struct jvm *jvm, const struct frame_view *leaf,
				  struct mixed_stack *stack)
{
	const struct abi_registers *abi = leaf->dump->abi;
	struct java_site *site = site_find(jvm, &leaf->frame);
	struct register_state caller;

	if (site && leaf->regs && apply_rule(jvm, &site->rule, leaf->regs, leaf->dump, &caller) &&
	    register_known(&caller, abi->frame_pointer)) {
		const struct native_frame frame = { caller.values[RETURN_ADDRESS] - 1,
						    caller.values[abi->stack_pointer],
						    caller.values[abi->frame_pointer],
						    .place = PLACE_GENERATED };

		push_frame(jvm, &(struct frame_view){ frame, NULL, leaf->dump }, stack);
	} else {
		push_site(jvm, site, leaf->frame.address, stack);
	}
}

void frames_symbolize(struct jvm *jvm, const struct user_state *user,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack)
{
	struct stack_dump dump = { .abi = abi_registers(libjvm_of(jvm)->abi) };
	struct frame_view leaf = { frames[0], NULL, &dump };
	struct register_state regs;
	uint64_t fetches;
	int attempts = 0;

	if (user && user->abi == libjvm_of(jvm)->abi) {
		regs.known = user->known;
		memcpy(regs.values, user->registers, sizeof(user->registers));
		dump.ranges = user->ranges;
		dump.range_count = user->range_count;
		leaf.regs = &regs;
		read_register(&regs, dump.abi->stack_pointer, &leaf.frame.sp);
		read_register(&regs, dump.abi->frame_pointer, &leaf.frame.fp);
	}
	/* Looking up a blob may fetch what an earlier frame has missed. */
	do {
		fetches = jvm->memory.fetches;
		stack->depth = 0;
		push_frame(jvm, &leaf, stack);
		for (size_t i = 1; i < count; i++)
			push_frame(jvm, &(struct frame_view){ frames[i], NULL, &dump }, stack);
		if (!stack->depth)
			push_for_passing_leaf(jvm, &leaf, stack);
	} while ((memory_fetch(&jvm->memory) || fetches != jvm->memory.fetches) &&
		 ++attempts < ATTEMPT_LIMIT);
}
