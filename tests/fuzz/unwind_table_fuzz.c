#include "sources/symbolize/cfi/cfi_section.h"
#include "tests/fuzz/fuzz.h"

#include <libelf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	elf_version(EV_CURRENT);
	for (enum user_abi abi = ABI_NONE + 1; abi <= ABI_ARM64; abi++) {
		struct cfi_section section = { mem_copy(data, size), size, 0x2000,
					       .wide = abi != ABI_X86_32,
					       .is_eh_frame = abi != ABI_ARM64 || size % 2 };

		cfi_section_index(&section);
		array_each(range, &section.fdes) {
			const uint64_t last = range->start + range->size - 1;
			struct fde fde;

			if (cfi_section_find(&section, last, &fde))
				fde_read_row(&fde, abi, last, &(struct cfi_row_builder){});
		}
		cfi_section_deinit(&section);
	}
	return 0;
}
