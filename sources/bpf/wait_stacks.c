#include "sources/bpf/wait_stacks.h"

#include "sources/perf/registers.h"

#include <linux/perf_event.h>

static void decode_registers(struct user_state *user, const struct snapshot *snapshot)
{
	uint64_t values[REGISTER_WORDS];

#if SNAPSHOT_X86
	/* Where pt_regs keeps ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15: perf's order. */
	static const uint8_t words[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		values[i] = snapshot->registers[words[i]];
#else
	memcpy(values, snapshot->registers, sizeof(values));
#endif
	registers_decode(user, registers_machine(),
			 snapshot->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
			 registers_mask(), values);
	user->ip = snapshot->registers[WORD_IP];
}

static size_t stack_bytes(size_t kernel_depth, size_t copy_size)
{
	return sizeof(struct wait_stack) + kernel_depth * sizeof(uint64_t) + copy_size;
}

static struct wait_stack *stack_create(const struct wait_causes *causes,
				       const struct snapshot *snapshot)
{
	uint64_t addresses[SNAPSHOT_CHAIN_LIMIT];
	struct wait_chain chain = { .addresses = addresses,
				    .depth = snapshot->kernel_depth,
				    .traced = !snapshot->surveyed,
				    .callee = snapshot->callee,
				    .in_iowait = snapshot->in_iowait };

	memcpy(addresses, snapshot->chain, sizeof(addresses));
	const enum wait_reason reason = wait_causes_explain(causes, &chain);

	wait_causes_trim(causes, &chain);
	struct wait_stack *stack = mem_alloc(1, stack_bytes(chain.depth, snapshot->stack_size));

	stack->pid = snapshot->pid;
	stack->tid = snapshot->tid;
	stack->reason = reason;
	stack->kernel_depth = chain.depth;
	memcpy(stack->chain, addresses, chain.depth * sizeof(*addresses));
	if (chain.depth)
		stack->chain[0]--; /* a leaf is taken as it is, so it must lie inside its call */
	if (snapshot->has_registers)
		decode_registers(&stack->user, snapshot);
	stack->user.stack_size = snapshot->stack_size;
	stack->user.stack = memcpy(stack->chain + chain.depth, snapshot + 1, snapshot->stack_size);
	return stack;
}

static void stack_destroy(struct wait_stacks *stacks, struct wait_stack *stack)
{
	if (stack)
		stacks->bytes -= stack_bytes(stack->kernel_depth, stack->user.stack_size);
	free(stack);
}

void wait_stacks_add(struct wait_stacks *stacks, const struct snapshot *snapshot)
{
	struct idmap_entry *entry = idmap_put(&stacks->by_id, snapshot->id);
	struct wait_stack *stack = stack_create(&stacks->causes, snapshot);

	stack_destroy(stacks, entry->pointer);
	entry->pointer = stack;
	stack->kept_until = stacks->era + SNAPSHOT_ERAS;
	stacks->bytes += stack_bytes(stack->kernel_depth, stack->user.stack_size);
}

const struct wait_stack *wait_stacks_use(struct wait_stacks *stacks, uint64_t id)
{
	struct wait_stack *stack = idmap_pointer(&stacks->by_id, id);

	if (stack && stack->kept_until == stacks->era)
		stack->kept_until++;
	return stack;
}

void wait_stacks_age(struct wait_stacks *stacks)
{
	for (size_t i = stacks->by_id.entries.count; i-- > 0;) {
		const struct idmap_entry entry = stacks->by_id.entries.items[i];
		struct wait_stack *stack = entry.pointer;

		if (stack->kept_until == stacks->era) {
			stack_destroy(stacks, stack);
			idmap_remove(&stacks->by_id, entry.key);
		}
	}
	stacks->era++;
}

void wait_stacks_deinit(struct wait_stacks *stacks)
{
	array_each(entry, &stacks->by_id.entries)
		free(entry->pointer);
	idmap_deinit(&stacks->by_id);
	wait_causes_deinit(&stacks->causes);
}

void wait_stack_describe(const struct wait_stack *stack, struct record_sample *sample)
{
	const bool in_user = !stack->kernel_depth && stack->user.ip;

	sample->mode = in_user ? MODE_USER : MODE_KERNEL;
	sample->ip = stack->kernel_depth ? stack->chain[0] : stack->user.ip;
	sample->has_stack = true;
	sample->kernel_depth = stack->kernel_depth;
	sample->chain = stack->chain;
	sample->user = stack->user.ip ? &stack->user : NULL;
}
