/* The faults are made up, and the pages are this process's own. */
#include "sources/instruments/sampler/kept_memory.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

enum {
	PAGES = 400, /* they fit between the ends of a huge page */
	BUFFER = 1,
	LEAK = 2
};

struct bench {
	struct record_sink sink;
	struct page_choice choice;
	struct kept_memory kept;
	char *area, *memory;
	size_t huge_size, size;
	uint64_t now, pages[3]; /* that have stayed, by the code that is charged */
};

static void take(struct record_sink *sink, const struct record *record)
{
	struct bench *bench = CONTAINER_OF(sink, struct bench, sink);

	bench->pages[record->sample.ip] += record->sample.weight >> bench->choice.page_shift;
}

static void bench_init(struct bench *bench)
{
	*bench = (struct bench){ { take }, .now = 100 * SECOND };
	kept_memory_init(&bench->kept, &bench->choice, bench->now);
	bench->huge_size = (size_t)1 << bench->choice.huge_shift;
	bench->size = (size_t)PAGES << bench->choice.page_shift;
	bench->area = mmap(NULL, 4 * bench->huge_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(bench->area, 4 * bench->huge_size, MADV_NOHUGEPAGE);
	bench->memory = bench->area + (-(uintptr_t)bench->area & (bench->huge_size - 1));
}

static void bench_deinit(struct bench *bench)
{
	kept_memory_deinit(&bench->kept);
	munmap(bench->area, 4 * bench->huge_size);
}

#define NEW_BENCH(name)                                                                            \
	CLEANUP(bench_deinit) struct bench name; /* NOLINT */                                      \
	bench_init(&(name))

static void fault(struct bench *bench, const char *address, int code)
{
	const uint64_t page = (uintptr_t)address >> bench->choice.page_shift;

	if (page_is_chosen(page, bench->choice.sparseness) || page_place(&bench->choice, page) < 2)
		bench->kept.sink.put(
			&bench->kept.sink,
			&(struct record){
				RECORD_SAMPLE, getpid(), getpid(), .time = ++bench->now,
				.sample = { .ip = code, .data_address = (uintptr_t)address } });
}

static void fill(struct bench *bench, char *memory, int code)
{
	memset(memory, 1, bench->size);
	for (size_t i = 0; i < PAGES; i++)
		fault(bench, memory + (i << bench->choice.page_shift), code);
}

static void pass(struct bench *bench, uint64_t time)
{
	kept_memory_release(&bench->kept, bench->now += time, &bench->sink);
}

static void expect_leak_alone(const struct bench *bench)
{
	assert_int_equal(bench->pages[BUFFER], 0);
	assert_in_range(bench->pages[LEAK], PAGES * 4 / 5, PAGES * 6 / 5);
}

TEST(a_page_is_charged_to_its_last_fault_once_it_has_stayed)
{
	NEW_BENCH(bench);

	/* These pages show that nothing has moved. */
	fill(&bench, bench.memory + bench.huge_size, 0);
	pass(&bench, KEPT_TIME);
	fill(&bench, bench.memory, BUFFER);
	pass(&bench, KEPT_TIME / 2);
	fill(&bench, bench.memory, LEAK);
	pass(&bench, KEPT_TIME * 3 / 4);
	assert_int_equal(bench.pages[LEAK], 0);
	pass(&bench, KEPT_TIME / 2);
	expect_leak_alone(&bench);
}

TEST(pages_that_were_freed_or_only_read_do_not_count)
{
	NEW_BENCH(bench);

	fill(&bench, bench.memory, BUFFER);
	madvise(bench.memory, bench.size, MADV_DONTNEED);
	assert_null(memchr(bench.memory, 1, bench.size / 2));
	fill(&bench, bench.memory + bench.huge_size, LEAK);
	pass(&bench, KEPT_TIME);
	expect_leak_alone(&bench);
}

TEST(faults_from_before_a_loss_do_not_count)
{
	NEW_BENCH(bench);

	fill(&bench, bench.memory, BUFFER);
	bench.kept.sink.put(&bench.kept.sink,
			    &(struct record){ RECORD_LOST_SAMPLES, .time = bench.now });
	fill(&bench, bench.memory + bench.huge_size, LEAK);
	pass(&bench, KEPT_TIME);
	expect_leak_alone(&bench);
}

TEST(one_fault_that_fills_a_huge_page_counts_for_all_of_it)
{
	NEW_BENCH(bench);

	fill(&bench, bench.memory, BUFFER);
	pass(&bench, KEPT_TIME / 2);
	memset(bench.memory + bench.huge_size, 1, bench.huge_size);
	madvise(bench.memory, bench.size, MADV_DONTNEED);
	fault(&bench, bench.memory + bench.huge_size, LEAK);
	pass(&bench, KEPT_TIME);
	assert_int_equal(bench.pages[BUFFER], 0);
	assert_int_equal(bench.pages[LEAK], bench.huge_size >> bench.choice.page_shift);
}

TEST(pages_that_move_to_where_a_buffer_was_are_not_the_buffers)
{
	NEW_BENCH(bench);
	char *kept = bench.memory + bench.huge_size;

	fill(&bench, kept, LEAK);
	pass(&bench, KEPT_TIME);
	fill(&bench, bench.memory, BUFFER);
	fill(&bench, bench.memory, BUFFER);
	assert_ptr_equal(
		mremap(kept, bench.size, bench.size, MREMAP_MAYMOVE | MREMAP_FIXED, bench.memory),
		bench.memory);
	/* Nothing else may be mapped into the gap, which is unmapped with the rest. */
	assert_ptr_equal(
		mmap(kept, bench.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		kept);
	pass(&bench, KEPT_TIME);
	expect_leak_alone(&bench);
}

TEST(fewer_pages_are_chosen_while_faults_are_many)
{
	NEW_BENCH(bench);
	const unsigned usual = bench.choice.sparseness;

	for (int i = 0; i < 200; i++)
		fill(&bench, bench.memory, BUFFER);
	madvise(bench.memory, bench.size, MADV_DONTNEED);
	fill(&bench, bench.memory + bench.huge_size, LEAK);
	pass(&bench, 0);
	assert_int_equal(bench.choice.sparseness, usual + 1);
	pass(&bench, KEPT_TIME);
	expect_leak_alone(&bench);
	assert_int_equal(bench.choice.sparseness, usual);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_is_charged_to_its_last_fault_once_it_has_stayed),
		cmocka_unit_test(pages_that_were_freed_or_only_read_do_not_count),
		cmocka_unit_test(faults_from_before_a_loss_do_not_count),
		cmocka_unit_test(one_fault_that_fills_a_huge_page_counts_for_all_of_it),
		cmocka_unit_test(pages_that_move_to_where_a_buffer_was_are_not_the_buffers),
		cmocka_unit_test(fewer_pages_are_chosen_while_faults_are_many),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
