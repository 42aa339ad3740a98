#include "sources/symbolize/jit/java.h"

#include "core/base/text.h"
#include "sources/symbolize/jit/runtimes.h"

#define FLAG "-XX:+PreserveFramePointer"

struct jvm_options {
	bool preserved, interpreted;
	bool in_files; /* some are in files, which are not read */
};

static void read_option(struct jvm_options *options, const char *word)
{
	const char *option = text_after(word, "-J") ?: word; /* as javac and the like take them */

	if (text_equal(option, FLAG) || text_equal(option, "-XX:-PreserveFramePointer"))
		options->preserved = text_equal(option, FLAG);
	options->interpreted |= text_equal(option, "-Xint");
	options->in_files |= *option == '@' || text_after(option, "-XX:Flags=") ||
			     text_after(option, "-XX:VMOptionsFile=");
}

static void read_variable(struct jvm_options *options, const char *variable)
{
	autofree char *value = mem_strdup(text_after(variable, "JAVA_TOOL_OPTIONS=")
					  ?: text_after(variable, "JDK_JAVA_OPTIONS=")
					  ?: text_after(variable, "_JAVA_OPTIONS="));

	for (char *rest = value; rest;)
		read_option(options, strsep(&rest, " \t\n\"'"));
}

static bool read_list(struct jvm_options *options, int pid, const char *name,
		      void (*read_item)(struct jvm_options *options, const char *item))
{
	autofree char *path = mem_printf("/proc/%d/%s", pid, name), *item = NULL;
	autofclose FILE *file = fopen(path, "re");
	size_t size = 0;

	while (file && getdelim(&item, &size, '\0', file) > 0)
		read_item(options, item);
	return file;
}

/* A row with no operations leaves the caller unknown. */
static void read_dead_end(struct cfi_table *table UNUSED, uint64_t offset UNUSED,
			  struct cfi_row_builder *rule)
{
	rule->kind = FRAME_PLAIN;
}

static void destroy(struct cfi_table *table)
{
	free(table);
}

struct cfi_table *java_open_cfi(int pid, struct notices *notices)
{
	struct jvm_options options = {};

	if (pid == NO_ID || !runtime_is_java(pid) ||
	    !read_list(&options, pid, "environ", read_variable) ||
	    !read_list(&options, pid, "cmdline", read_option) || options.preserved ||
	    options.interpreted)
		return NULL;
	if (options.in_files) {
		notices_post(
			notices, NOTICE_HINT, "java options",
			"java %d has stacks that skip callers, unless its option files have " FLAG,
			pid);
		return NULL;
	}
	notices_post(notices, NOTICE_WARNING, "java stacks",
		     "java %d has its stacks cut at Java code: start it with " FLAG, pid);

	struct cfi_table *table = NEW(struct cfi_table);

	*table = (struct cfi_table){ .read = read_dead_end, .destroy = destroy };
	return table;
}
