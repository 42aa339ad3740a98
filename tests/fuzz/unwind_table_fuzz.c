#include "sources/symbolize/cfi/cfi.h"
#include "tests/fuzz/fuzz.h"

#include <libelf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	elf_version(EV_CURRENT);
	for (enum user_abi abi = ABI_NONE + 1; abi <= ABI_ARM64; abi++) {
		struct cfi_section table = { mem_copy(data, size), size, 0x2000,
					     .wide = abi != ABI_X86_32,
					     .is_eh_frame = abi != ABI_ARM64 || size % 2 };

		cfi_section_index(&table);
		array_each(place, &table.places)
			cfi_read_rule(&table, abi, place->start + place->size - 1,
				      &(struct cfi_row_builder){});
		cfi_section_deinit(&table);
	}
	return 0;
}
