/* The words around the panes: the system's line, cut sentences, and the glossary. */
#include "core/base/text.h"
#include "tests/unit/unit.h"
#include "tui/reports/columns.h"
#include "tui/reports/system.h"
#include "tui/screen/glossary.h"
#include "tui/screen/widgets/sentence.h"

#include <math.h>

#define GB (1024.0 * 1024 * 1024)

static void assert_line(const struct system_state *now, const struct system_state *before,
			const char *expected)
{
	const struct system_phrases phrases = system_phrases(now, before);
	char line[400] = "";

	for (size_t i = 0; i < phrases.count; i++)
		snprintf(line + strlen(line), sizeof(line) - strlen(line), "%s%s", i ? "  " : "",
			 phrases.all[i].text);
	assert_string_equal(line, expected);
}

TEST(the_system_line_has_what_is_known_and_what_matters)
{
	const struct system_state calm = { 14.2, 51 * GB, 64 * GB, .swap_total = 2 * GB,
					   .stalls = { 9, 0, 31, 1, 0, 2 } };
	struct system_state now = calm;

	assert_line(&calm, NULL, "load 14.2  mem 51/64 G  stalled: cpu 9% mem 0% io 31%");
	now.load = 10;
	now.swap = GB / 2;
	now.swapped = GB / 100;
	now.stalls[STALL_STEAL] = 20;
	assert_line(&now, &calm,
		    "load 10.0 (-4.2)  mem 51/64 G  swap 0.5/2.0 G (+0.5)  "
		    "stalled: cpu 9% mem 0% io 31%  steal 20% (+20)");
	now = (struct system_state){ NAN, NAN, NAN, NAN, NAN, NAN, { NAN, NAN, NAN, 3, NAN, 0 } };
	assert_line(&now, NULL, "load -  mem -  iowait 3%  steal -  irq 0%");
}

static void assert_fit(const char *text, int columns, const char *expected)
{
	autofree char *fitted = sentence_fit(text, columns);

	assert_string_equal(fitted, expected);
}

TEST(a_sentence_is_cut_at_a_clause_or_else_at_a_word)
{
	const char *text = "api is throttled 80% of the time, in 9 of 10 periods; java uses most";

	assert_fit(text, 80, text);
	assert_fit(text, 60, "api is throttled 80% of the time, in 9 of 10 periods..");
	assert_fit(text, 44, "api is throttled 80% of the time..");
	assert_fit(text, 24, "api is throttled 80%..");
	assert_fit(text, 30, "api is throttled 80%..");
	assert_fit("std::vector<int>::push_back", 10, "std::vec..");
	assert_fit("a\033[2Jb", 20, "a\\x1b[2Jb");
	assert_fit(text, 0, "..");
}

TEST(a_cure_is_the_last_clause_with_its_alternatives)
{
	assert_string_equal(sentence_cure("no names: it is hidden; run this, or that"),
			    "; run this, or that");
	assert_string_equal(sentence_cure("refused: run `a; b: c`; or that"),
			    ": run `a; b: c`; or that");
	assert_string_equal(sentence_cure("it skips callers, unless it has -X"),
			    ", unless it has -X");
	assert_string_equal(sentence_cure("no cure"), "");
}

static void assert_explained(const char *title)
{
	if (!column_meaning(&(struct screen_options){}, title))
		fail_msg("tui/screen/glossary.c lacks the column '%s'", title);
}

TEST(every_key_grouping_and_reason_is_explained)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (!key_table[key].internal)
			assert_explained(key_table[key].title);
	for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
		assert_explained(grouping_name(grouping));
	for (enum wait_reason reason = WAIT_NONE + 1; reason <= WAIT_GIL; reason++)
		if (!term_meaning(reason_terms, wait_reason_name(reason)))
			fail_msg("tui/screen/glossary.c lacks '%s'", wait_reason_name(reason));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_system_line_has_what_is_known_and_what_matters),
		cmocka_unit_test(a_sentence_is_cut_at_a_clause_or_else_at_a_word),
		cmocka_unit_test(a_cure_is_the_last_clause_with_its_alternatives),
		cmocka_unit_test(every_key_grouping_and_reason_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
