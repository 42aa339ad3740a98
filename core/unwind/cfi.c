#include "core/unwind/cfi.h"

/* Past either of these, a table forgets all and starts again. */
enum {
	OFFSET_LIMIT = 1 << 16,
	DISTINCT_RULE_LIMIT = 1 << 13,
};

#define BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

const struct abi_registers *abi_registers(enum user_abi abi)
{
	static const struct abi_registers all[] = {
		[ABI_X86_64] = { .word_size = 8,
				 .stack_pointer = 7,
				 .frame_pointer = 6,
				 .preserved = BITS(3, 3) | BITS(6, 6) | BITS(12, 15) },
		[ABI_X86_32] = { .word_size = 4,
				 .stack_pointer = 4,
				 .frame_pointer = 5,
				 .preserved = BITS(3, 3) | BITS(5, 7) },
		[ABI_ARM64] = { .word_size = 8,
				.stack_pointer = 31,
				.frame_pointer = 29,
				.link = 30,
				.preserved = BITS(19, 29) },
	};

	return &all[abi];
}

static void forget(struct cfi_table *table)
{
	array_each(entry, &table->by_content.entries)
		free(entry->pointer);
	idmap_deinit(&table->by_content);
	idmap_deinit(&table->by_offset);
}

/* Thousands of addresses share a few hundred rules. */
static struct cfi_row *keep(struct cfi_table *table, const struct cfi_row_builder *draft)
{
	const size_t size = draft->step_count * sizeof(*draft->steps);
	struct idmap_entry *entry =
		idmap_put(&table->by_content, hash_bytes(draft->kind, draft->steps, size));

	if (!entry->pointer) {
		struct cfi_row *rule = mem_alloc(1, sizeof(*rule) + size);

		rule->kind = draft->kind;
		rule->step_count = draft->step_count;
		memcpy(rule->steps, draft->steps, size);
		entry->pointer = rule;
	}
	return entry->pointer;
}

static const struct cfi_row *find(struct cfi_table *table, uint64_t offset, bool inferred)
{
	const uint64_t key = offset << 1 | inferred;
	struct cfi_row *rule = idmap_pointer(&table->by_offset, key);

	if (rule)
		return rule;
	if (table->by_offset.entries.count >= OFFSET_LIMIT ||
	    table->by_content.entries.count >= DISTINCT_RULE_LIMIT)
		forget(table);

	struct cfi_row_builder draft = { .kind = FRAME_UNDESCRIBED };

	if (!inferred)
		table->read(table, offset, &draft);
	else if (table->infer)
		table->infer(table, offset, &draft);
	rule = keep(table, &draft);
	idmap_put(&table->by_offset, key)->pointer = rule;
	return rule;
}

const struct cfi_row *cfi_table_find(struct cfi_table *table, uint64_t offset)
{
	return find(table, offset, false);
}

const struct cfi_row *cfi_table_infer(struct cfi_table *table, uint64_t offset)
{
	return find(table, offset, true);
}

void cfi_table_destroy(struct cfi_table *table)
{
	if (!table)
		return;
	forget(table);
	table->destroy(table);
}
