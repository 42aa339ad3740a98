#include "sources/symbolize/jit/runtimes.h"

#include "core/base/text.h"
#include "sources/procfs/process.h"

struct jit_runtime {
	const char *file;   /* how its name starts */
	const char *remedy; /* NULL for the JVM, which can be asked while it runs */
};

static const struct jit_runtime runtimes[] = {
	{ "libjvm.so", NULL },
	{ "node", "start it with --perf-basic-prof (NODE_OPTIONS takes it too)" },
	{ "libnode.so", "start it with --perf-basic-prof (NODE_OPTIONS takes it too)" },
	{ "deno", "start it with --v8-flags=--perf-basic-prof" },
	{ "chrom", "start it with --no-sandbox --js-flags=--perf-basic-prof" },
	{ "libcoreclr.so", "start it with DOTNET_PerfMapEnabled=1" },
	{ "mono", "start it with --jitmap" },
	{ "python3", "start it with -X perf (Python 3.12 and later)" },
	{ "libpython3", "start it with PYTHONPERFSUPPORT=1 (Python 3.12 and later)" },
	{ "ruby", "start it with --yjit-perf" },
	{ "libruby", "start it with --yjit-perf" },
	{ "beam.smp", "start it with +JPperf true" },
	{ "opcache.so", "set opcache.jit_debug=0x10" },
	{ "libjulia", "start it with ENABLE_JITPROFILING=1" },
	{ "wasmtime", "start it with --profile=perfmap" },
	{ "llvmjit.so", "set jit_profiling_support=on" },
};

struct runtime_search {
	struct record_sink sink;
	size_t best;
};

static void consider(struct record_sink *sink, const struct record *record)
{
	struct runtime_search *search = CONTAINER_OF(sink, struct runtime_search, sink);
	const char *slash = strrchr(record->map.path, '/');

	for (size_t i = 0; slash && record->map.flags & MAPPING_EXEC && i < search->best; i++)
		if (text_after(slash + 1, runtimes[i].file))
			search->best = i;
}

/* NULL if it is none of those. */
static const struct jit_runtime *runtime_of(int pid)
{
	struct runtime_search search = { { consider }, COUNT_OF(runtimes) };

	process_read_mappings(pid, &search.sink);
	return search.best < COUNT_OF(runtimes) ? &runtimes[search.best] : NULL;
}

static bool runtime_is_java(int pid)
{
	const struct jit_runtime *runtime = runtime_of(pid);

	return runtime && !runtime->remedy;
}

char *runtime_advice(int pid, int inner_pid)
{
	const struct jit_runtime *runtime = runtime_of(pid);
	autofree char *comm = process_read_comm(pid, pid);
	autofree char *lack = mem_printf("%s %d has no JIT map", comm ? comm : "process", pid);

	if (!runtime)
		return mem_printf("%s: have it write /tmp/perf-%d.map or a jitdump", lack,
				  inner_pid);
	if (!runtime->remedy)
		return mem_printf("%s: run jcmd %d Compiler.perfmap", lack, pid);
	return mem_printf("%s: %s", lack, runtime->remedy);
}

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
			  struct cfi_row_builder *row)
{
	row->kind = FRAME_PLAIN;
}

static void destroy(struct cfi_table *table)
{
	free(table);
}

static void read_trampoline(struct cfi_table *table UNUSED, uint64_t offset UNUSED,
			    struct cfi_row_builder *row)
{
	row->kind = FRAME_TRAMPOLINE;
}

struct cfi_table *trampolines_open_cfi(void)
{
	struct cfi_table *table = NEW(struct cfi_table);

	*table = (struct cfi_table){ .read = read_trampoline, .destroy = destroy };
	return table;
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
