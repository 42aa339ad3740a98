#include "core/symbols/listing.h"

size_t listing_seek(const struct listing *listing, uint64_t address)
{
	size_t low = 0, high = listing->instructions.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		const struct listing_instruction *instruction =
			&listing->instructions.items[middle];

		if (instruction->address + instruction->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct listing_instruction *listing_find(const struct listing *listing, uint64_t address)
{
	const size_t index = listing_seek(listing, address);

	if (index == listing->instructions.count ||
	    listing->instructions.items[index].address > address)
		return NULL;
	return &listing->instructions.items[index];
}

void listing_remark(struct listing *listing, const char *format, ...)
{
	autofree char *earlier = listing->remark;
	va_list arguments;

	va_start(arguments, format);
	autofree char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	listing->remark = earlier ? mem_printf("%s; %s", earlier, text) : TAKE(text);
}

void listing_destroy(struct listing *listing)
{
	if (!listing)
		return;
	array_each(line, &listing->lines)
		free(line->text);
	array_each(instruction, &listing->instructions)
		free(instruction->text);
	array_free(&listing->lines);
	array_free(&listing->instructions);
	stringset_deinit(&listing->names);
	free(listing->remark);
	free(listing);
}
