/* Reading a source file inside a root, with a process's groups, and cutting it into lines. */
#include "core/model/record.h"
#include "sources/symbolize/dwarf/source_files.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
	USER = 54321,
	GROUP = 54322
};

static char folder[] = "/tmp/ptop-sources-XXXXXX";
static int root;

static bool can_read(const char *path, int uid, int pid)
{
	struct source_file file;
	const char *refusal =
		source_file_read(&file, &(struct source_credentials){ root, uid, pid }, path);

	free(file.bytes);
	return !refusal;
}

TEST(no_path_leads_out_of_the_root)
{
	const int uid = (int)geteuid();

	assert_true(can_read("/inside.c", uid, NO_ID));
	assert_false(can_read("/../../etc/passwd", uid, NO_ID));
	assert_false(can_read("/link.c", uid, NO_ID));
	assert_false(can_read("inside.c", uid, NO_ID));
}

/* It lasts until the descriptor is closed. */
static int start_member_of_group(int *descriptor)
{
	int ready[2], done[2];
	char byte;

	assert_int_equal(pipe(ready) | pipe(done), 0);

	const int pid = fork();

	if (!pid) {
		close(done[1]);
		if (setgroups(2, (gid_t[]){ 7, GROUP }) || setgid(USER) || setuid(USER))
			_exit(1);
		close(ready[1]);
		_exit(read(done[0], &byte, 1));
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 0);
	close(ready[0]);
	close(done[0]);
	*descriptor = done[1];
	return pid;
}

TEST(the_groups_are_those_of_the_users_process)
{
	int descriptor;

	if (geteuid() != 0)
		skip();
	assert_int_equal(fchownat(root, "inside.c", 0, GROUP, 0), 0);

	const int pid = start_member_of_group(&descriptor);

	assert_true(can_read("/inside.c", USER, pid));
	assert_false(can_read("/inside.c", USER + 5, pid));
	assert_false(can_read("/inside.c", USER, NO_ID));
	close(descriptor);
	waitpid(pid, NULL, 0);
	/* The caller's own rights were never touched. */
	assert_true(can_read("/inside.c", 0, NO_ID));
}

static void assert_line(struct source_file *file, unsigned number, const char *expected)
{
	autofree char *line = source_file_line(file, number);

	assert_string_equal(line ?: "(none)", expected);
}

TEST(lines_end_in_any_way_and_tabs_line_up)
{
	char text[] = "\xef\xbb\xbfone\r\n\n\xc3\xa9\tthree\rfour";
	struct source_file file = { .bytes = text, .size = strlen(text) };

	assert_line(&file, 4, "four");
	assert_line(&file, 5, "(none)");
	assert_line(&file, 1, "one");
	assert_line(&file, 2, "");
	assert_line(&file, 3, "\xc3\xa9       three");
	array_free(&file.marks);
}

TEST(a_long_line_is_cut)
{
	char text[3 * SOURCE_LINE_LIMIT] = {};
	struct source_file file = { .bytes = text, .size = sizeof(text) - 1 };

	memset(text, '\t', file.size);

	autofree char *line = source_file_line(&file, 1);

	assert_int_equal(strlen(line), SOURCE_LINE_LIMIT);
	array_free(&file.marks);
}

static const char *refusal_at_size(off_t size)
{
	autoclose const int fd = openat(root, "inside.c", O_WRONLY);
	CLEANUP(source_file_deinit) struct source_file file = {};

	assert_int_equal(ftruncate(fd, size), 0);
	return source_file_read(&file, &(struct source_credentials){ root, (int)geteuid(), NO_ID },
				"/inside.c");
}

TEST(a_file_past_the_limit_is_refused_unread)
{
	assert_string_equal(refusal_at_size(SOURCE_SIZE_LIMIT + 1), "is larger than 32 MiB");
	assert_string_equal(refusal_at_size(SOURCE_SIZE_LIMIT), "is not UTF-8 or ASCII text");
	assert_null(refusal_at_size(0));
}

/* If each were sought from the top, this would take many minutes. */
TEST(lines_of_the_largest_file_are_found_in_any_order)
{
	enum {
		WIDTH = 16,
		LINES = SOURCE_SIZE_LIMIT / WIDTH
	};
	CLEANUP(source_file_deinit)
	struct source_file file = { .bytes = mem_alloc(SOURCE_SIZE_LIMIT + 1, 1),
				    .size = SOURCE_SIZE_LIMIT };

	memset(file.bytes, ' ', file.size);
	for (size_t i = 0; i < LINES; i++)
		memcpy(file.bytes + (i + 1) * WIDTH - 2, (char[]){ 'a' + i % 26, '\n' }, 2);
	for (int number = LINES; number > 0; number -= 101) {
		autofree char *line = source_file_line(&file, number);

		assert_int_equal(line[WIDTH - 2], 'a' + (number - 1) % 26);
	}
	assert_line(&file, LINES + 1, "(none)");
}

static int make_folder(void **state UNUSED)
{
	root = mkdtemp(folder) ? open(folder, O_RDONLY) : -1;
	return fchmod(root, 0755) || mknodat(root, "inside.c", S_IFREG, 0) ||
	       fchmodat(root, "inside.c", 0640, 0) || symlinkat("/etc/passwd", root, "link.c");
}

static int remove_folder(void **state UNUSED)
{
	return unlinkat(root, "inside.c", 0) || unlinkat(root, "link.c", 0) || rmdir(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_leads_out_of_the_root),
		cmocka_unit_test(the_groups_are_those_of_the_users_process),
		cmocka_unit_test(lines_end_in_any_way_and_tabs_line_up),
		cmocka_unit_test(a_long_line_is_cut),
		cmocka_unit_test(a_file_past_the_limit_is_refused_unread),
		cmocka_unit_test(lines_of_the_largest_file_are_found_in_any_order),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
