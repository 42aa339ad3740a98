#include "sources/symbolize/cfi/bare_code.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(bare_code_deinit) struct bare_code code = {};
	struct cfi_row_builder rule = { .kind = FRAME_UNDESCRIBED };

	array_push(&code.pieces, (struct bare_piece){ 0x1000, size, mem_copy(data, size) });
	bare_code_rule(&code, size % 2 ? ABI_X86_32 : ABI_X86_64, 0x1000, &rule);
	return 0;
}
