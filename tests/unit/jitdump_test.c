/* The limits of a jitdump, on a file that is mostly holes. */
#include "sources/symbolize/jit/jitdump.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define GIB (UINT64_C(1) << 30)

enum {
	HEADER_SIZE = 40,
	CODE_SIZE = 16
};

struct load_record {
	uint32_t kind, size;
	uint64_t time, task, address, code_address, code_size, index;
	char name[5000];
};

static void put(int fd, const void *bytes, size_t size, uint64_t position)
{
	assert_int_equal(pwrite(fd, bytes, size, (off_t)position), size);
}

TEST(names_are_cut_and_reading_stops_at_16_gib)
{
	const uint32_t header[HEADER_SIZE / sizeof(uint32_t)] = { 0x4a695444, 1, HEADER_SIZE };
	autoclose const int fd = memfd_create("dump", MFD_CLOEXEC);
	const struct elf_file file = { fd, .size = HEADER_SIZE + 17 * GIB };
	autowindow struct file_window window = window_on_file(&file, 0, file.size);
	CLEANUP(jitdump_deinit) struct jitdump dump = {};
	CLEANUP(codes_deinit) struct codes codes = {};
	struct load_record record = { .size = GIB, .code_size = CODE_SIZE };
	struct symbol symbol;

	put(fd, header, sizeof(header), 0);
	memset(record.name, 'n', sizeof(record.name));
	for (; record.index < 17; record.index++) {
		record.code_address = (record.index + 1) * CODE_SIZE;
		put(fd, &record, sizeof(record), HEADER_SIZE + record.index * GIB);
	}
	jitdump_read(&dump, &window, 0, &codes);
	assert_true(jitdump_is_full(&dump));
	assert_true(symtab_find(codes_settle(&codes), 16 * CODE_SIZE, 0, &symbol));
	assert_int_equal(strlen(symbol.name), 4096);
	assert_false(symtab_find(codes.settled, 17 * CODE_SIZE, 0, &symbol));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_cut_and_reading_stops_at_16_gib),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
