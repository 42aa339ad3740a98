#include "sources/symbolize/cfi/x86_analyzer.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(x86_analyzer_deinit) struct x86_analyzer analyzer = {};
	struct cfi_row_builder row = { .kind = FRAME_NO_CFI };

	array_push(&analyzer.gaps, (struct cfi_gap){ 0x1000, size, mem_copy(data, size) });
	x86_analyzer_infer_row(&analyzer, size % 2 ? ABI_X86_32 : ABI_X86_64, 0x1000, &row);
	return 0;
}
