#include "core/base/array.h"
#include "sources/perf/channel.h"
#include "sources/perf/decode.h"
#include "sources/procfs/process.h"
#include "tests/unit/unit.h"

static const struct sampled_event event = { .name = "cycles" };

static const struct perf_layout layout = {
	.attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				 PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN,
		  .sample_period = 1000,
		  .sample_id_all = 1 },
	.event = &event,
};

struct sample_bytes {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time, cpu, depth, chain[5];
};

static const struct sample_bytes sample = {
	{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sizeof(sample) },
	0xff10,
	10,
	11,
	99,
	3,
	5,
	{ PERF_CONTEXT_KERNEL, 0xff10, 0xff20, PERF_CONTEXT_USER, 0x1000 },
};

TEST(a_sample_is_decoded)
{
	struct perf_decoded decoded;
	const struct record *record = &decoded.record;

	assert_int_equal(perf_decode(&layout, &sample, sizeof(sample), &decoded), DECODED_RECORD);
	assert_true(record->pid == 10 && record->tid == 11 && record->cpu == 3 &&
		    record->time == 99);
	assert_true(record->sample.mode == MODE_KERNEL && record->sample.weight == 1000);
	assert_true(record->sample.kernel_depth == 2 && record->sample.user_depth == 1);
	assert_int_equal(record->sample.callchain[2], 0x1000);
}

TEST(kernel_code_has_its_time_when_the_kernel_overstates_the_size)
{
	struct {
		struct perf_event_header header;
		uint64_t start;
		uint32_t size;
		uint16_t type, flags;
		char name[16];
		uint64_t task, time, cpu, unwritten[6];
	} record = { { .type = PERF_RECORD_KSYMBOL },
		     0xff00,
		     64,
		     PERF_RECORD_KSYMBOL_TYPE_BPF,
		     0,
		     "bpf_prog",
		     .time = 99 };
	struct perf_decoded decoded;

	memset(record.unwritten, 'x', sizeof(record.unwritten));
	for (size_t earlier_readers = 0; earlier_readers <= 2; earlier_readers++) {
		record.header.size = sizeof(record) - (2 - earlier_readers) * 3 * sizeof(uint64_t);
		assert_int_equal(perf_decode(&layout, &record, record.header.size, &decoded),
				 DECODED_KERNEL_CODE);
		assert_int_equal(decoded.kernel_code.time, 99);
		assert_string_equal(decoded.kernel_code.name, "bpf_prog");
	}
}

TEST(a_record_that_overstates_its_contents_is_damage)
{
	struct sample_bytes bad = sample;
	struct perf_decoded decoded;

	bad.depth = UINT64_C(1) << 61;
	assert_int_equal(perf_decode(&layout, &bad, sizeof(bad), &decoded), DECODED_DAMAGE);
	for (size_t size = 0; size < sizeof(sample); size++)
		assert_int_equal(perf_decode(&layout, &sample, size, &decoded), DECODED_DAMAGE);
}

static void expect_sample(const void *record, size_t size, void *context)
{
	assert_int_equal(size, sizeof(sample));
	assert_memory_equal(record, &sample, size);
	++*(int *)context;
}

TEST(a_record_that_wraps_comes_in_one_piece)
{
	enum {
		SIZE = 256
	};
	_Alignas(uint64_t) uint8_t data[SIZE];
	struct perf_event_mmap_page control = {};
	struct ring ring = { &control, data, .size = SIZE };
	int count = 0;

	for (int i = 0; i < 40; i++) {
		for (size_t at = 0; at < sizeof(sample); at++)
			data[control.data_head++ % SIZE] = ((const uint8_t *)&sample)[at];
		assert_int_equal(ring_mark(&ring), SIZE - sizeof(sample));
		ring_read(&ring, expect_sample, &count);
	}
	assert_int_equal(count, 40);
}

TEST(a_line_of_maps_is_parsed)
{
	char line[] = "55d0-56d0 r-xs 00002000 fe:01 131      /opt/my app (deleted)\n";
	char broken[] = "55d0-56d0 r-xs";
	struct record_map map;

	assert_true(process_parse_mapping(line, &map));
	assert_true(map.start == 0x55d0 && map.end == 0x56d0 && map.offset == 0x2000);
	assert_true(map.id.major == 0xfe && map.id.minor == 1 && map.id.inode == 131);
	assert_int_equal(map.flags, MAPPING_READ | MAPPING_EXEC | MAPPING_SHARED);
	assert_string_equal(map.path, "/opt/my app (deleted)");
	assert_false(process_parse_mapping(broken, &map));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_is_decoded),
		cmocka_unit_test(kernel_code_has_its_time_when_the_kernel_overstates_the_size),
		cmocka_unit_test(a_record_that_overstates_its_contents_is_damage),
		cmocka_unit_test(a_record_that_wraps_comes_in_one_piece),
		cmocka_unit_test(a_line_of_maps_is_parsed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
