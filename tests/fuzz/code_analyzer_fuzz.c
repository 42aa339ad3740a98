#include "sources/symbolize/cfi/code_analyzer.h"
#include "sources/symbolize/cfi/signal_stubs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (enum user_abi abi = ABI_X86_64; abi <= ABI_ARM64; abi++) {
		struct code_ops ops = {};
		struct inferred_frames frames = {};
		struct signal_stubs stubs = {};

		signal_stubs_find(&stubs, abi, 0, cursor_over(data, size));
		array_each(stub, &stubs.list)
			signal_stubs_row(&stubs, abi, stub->start, &(struct cfi_row_builder){});
		code_function_size(cursor_over(data, size), abi);
		code_analyzer_add(&ops, abi, 0, cursor_over(data, size));
		code_analyzer_add(&ops, abi, size + size % 8, cursor_over(data, size / 2));
		code_analyzer_run(&ops, size / 4, &frames);
		array_each(span, &frames.spans)
			inferred_frames_row(&frames, abi, span->end, &(struct cfi_row_builder){});
		array_free(&frames.spans);
		array_free(&stubs.list);
	}
	return 0;
}
