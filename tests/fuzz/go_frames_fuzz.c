#include "sources/symbolize/cfi/go_frames.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_window table = window_on_memory(data, size);
	struct go_frames frames = {};

	go_frames_read(&frames, &table, 0);
	array_each(span, &frames.spans)
		for (enum user_abi abi = ABI_X86_64; abi <= ABI_ARM64; abi++)
			go_frames_row(&frames, abi, span->start, &(struct cfi_row_builder){});
	array_free(&frames.spans);
	return 0;
}
