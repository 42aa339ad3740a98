#include "tui/reports/output.h"

#include "core/base/memory.h"
#include "sources/procfs/files.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
	STRANGER = 54321
};

static struct error error;

static int enter_folder(void **state)
{
	*state = mem_printf("%s/ptop-output-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	unsetenv("SUDO_UID");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static size_t each_entry(int (*act)(const char *name))
{
	glob_t found = {};
	size_t count = 0;

	glob("{*,.ptop*}", GLOB_BRACE, NULL, &found);
	for (; count < found.gl_pathc; count++)
		if (act)
			act(found.gl_pathv[count]);
	globfree(&found);
	return count;
}

static int remove_folder(void **state)
{
	autofree char *folder = *state;

	each_entry(remove);
	return rmdir(folder);
}

static bool save(const char *path, bool overwrite, const char *text)
{
	struct output *output = output_open(path, overwrite, &error);
	const bool saved =
		output && fputs(text, output_stream(output)) >= 0 && output_commit(output, &error);

	output_close(output);
	return saved;
}

static void assert_holds(const char *path, const char *expected)
{
	autofree char *text = file_read("%s", path);

	assert_non_null(text);
	assert_string_equal(text, expected);
}

static void need_root(void)
{
	if (geteuid() != 0)
		skip();
}

TEST(only_committed_reports_show)
{
	assert_true(save("out", true, "old"));

	struct output *output = output_open("out", true, &error);
	struct stat first, last;

	fputs("one ", output_stream(output));
	fflush(output_stream(output));
	assert_holds("out", "old");
	assert_true(output_commit(output, &error));
	stat("out", &first);
	fputs("two", output_stream(output));
	fflush(output_stream(output));
	assert_holds("out", "one ");
	assert_true(output_commit(output, &error));
	fputs("half", output_stream(output));
	output_close(output);
	assert_holds("out", "one two");
	stat("out", &last);
	assert_int_equal(first.st_ino, last.st_ino);
	assert_int_equal(last.st_mode & ALLPERMS, 0600);
	assert_int_equal(each_entry(NULL), 1);
}

TEST(without_overwrite_a_file_is_safe_even_if_it_comes_late)
{
	struct output *output = output_open("out", false, &error);

	assert_true(save("out", false, "theirs"));
	assert_false(save("out", false, "mine"));
	assert_false(output_commit(output, &error));
	assert_string_equal(error.text, "cannot write out: File exists");
	output_close(output);
	assert_holds("out", "theirs");
	assert_int_equal(each_entry(NULL), 1);
}

TEST(a_report_that_does_not_fit_leaves_no_part_of_itself)
{
	struct output *output = output_open("out", true, &error);
	struct rlimit usual;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 6, usual.rlim_max });
	fputs("fits", output_stream(output));

	const bool first = output_commit(output, &error);

	fputs("does not", output_stream(output));

	const bool second = output_commit(output, &error), other = save("other", true, "too long");

	setrlimit(RLIMIT_FSIZE, &usual);
	output_close(output);
	assert_true(first && !second && !other);
	assert_holds("out", "fits");
	assert_int_equal(each_entry(NULL), 1);
}

TEST(a_fifo_is_written_and_stays_a_fifo)
{
	char text[8] = "";

	mkfifo("fifo", 0600);

	autoclose int reader = open("fifo", O_RDONLY | O_NONBLOCK);

	assert_true(save("fifo", true, "report"));
	assert_int_equal(read(reader, text, sizeof(text)), 6);
	assert_string_equal(text, "report");
}

TEST(a_descriptor_is_written_where_it_stands)
{
	autoclose int given = open("log", O_WRONLY | O_CREAT, 0600);
	autofree char *path = mem_printf("/dev/fd/%d", given);

	dprintf(given, "before ");
	assert_true(save(path, true, "report "));
	dprintf(given, "after");
	assert_holds("log", "before report after");
	fcntl(given, F_SETFD, FD_CLOEXEC);
	assert_false(save(path, true, "into one of ptop's own"));
}

TEST(our_own_links_are_followed)
{
	assert_int_equal(symlink(".", "here") | symlink("here//real", "link"), 0);
	assert_true(save("link", true, "report"));
	assert_holds("real", "report");
	assert_int_equal(symlink("loop", "loop"), 0);
	assert_false(save("loop", true, ""));
}

TEST(what_another_user_planted_is_refused)
{
	need_root();
	assert_true(save("precious", true, "kept"));
	assert_int_equal(symlink("precious", "link") | symlink(".", "folder"), 0);
	assert_int_equal(mkfifo("fifo", 0666) | chmod(".", 01777), 0);
	assert_int_equal(lchown("link", STRANGER, -1) | lchown("folder", STRANGER, -1) |
				 lchown("fifo", STRANGER, -1),
			 0);
	assert_false(save("link", true, "lost"));
	assert_false(save("folder/precious", true, "lost"));
	assert_false(save("fifo", true, "leaked"));
	assert_non_null(strstr(error.text, "another user's"));
	assert_holds("precious", "kept");
}

TEST(under_sudo_the_file_is_the_invoking_users)
{
	struct stat status;

	need_root();
	setenv("SUDO_UID", "54321", 1);
	setenv("SUDO_GID", "54322", 1);
	assert_true(save("out", true, "report"));
	stat("out", &status);
	assert_int_equal(status.st_uid, STRANGER);
	assert_int_equal(status.st_gid, STRANGER + 1);
}

TEST(a_path_that_cannot_work_fails_at_once)
{
	static const char *const paths[] = { "", ".", "/", "./", "missing/out", "out/" };

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		assert_null(output_open(paths[i], true, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_committed_reports_show, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(
			without_overwrite_a_file_is_safe_even_if_it_comes_late, enter_folder,
			remove_folder),
		cmocka_unit_test_setup_teardown(a_report_that_does_not_fit_leaves_no_part_of_itself,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(a_fifo_is_written_and_stays_a_fifo, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(a_descriptor_is_written_where_it_stands,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(our_own_links_are_followed, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(what_another_user_planted_is_refused, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(under_sudo_the_file_is_the_invoking_users,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(a_path_that_cannot_work_fails_at_once, enter_folder,
						remove_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
