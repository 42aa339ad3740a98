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

static struct wait_stack *stack_create(const struct snapshot *snapshot)
{
	struct wait_stack *stack = mem_alloc(1, sizeof(*stack) + snapshot->stack_size);

	stack->pid = snapshot->pid;
	stack->tid = snapshot->tid;
	if (snapshot->has_registers)
		decode_registers(&stack->user, snapshot);
	stack->user.stack_size = snapshot->stack_size;
	stack->user.stack = memcpy(stack->copy, snapshot + 1, snapshot->stack_size);
	return stack;
}

static void stack_destroy(struct wait_stacks *stacks, struct wait_stack *stack)
{
	if (stack)
		stacks->bytes -= sizeof(*stack) + stack->user.stack_size;
	free(stack);
}

void wait_stacks_add(struct wait_stacks *stacks, const struct snapshot *snapshot)
{
	struct idmap_entry *entry = idmap_put(&stacks->by_id, snapshot->id);
	struct wait_stack *stack = stack_create(snapshot);

	stack_destroy(stacks, entry->pointer);
	entry->pointer = stack;
	stack->kept_until = stacks->era + SNAPSHOT_ERAS;
	stacks->bytes += sizeof(*stack) + stack->user.stack_size;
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
}
