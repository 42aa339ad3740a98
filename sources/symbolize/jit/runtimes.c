#include "sources/symbolize/jit/runtimes.h"

#include "core/base/text.h"
#include "sources/procfs/process.h"

#include "core/base/memory.h"

struct runtime {
	const char *file;   /* how its name starts */
	const char *remedy; /* NULL for the JVM, which can be asked while it runs */
};

static const struct runtime runtimes[] = {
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
static const struct runtime *runtime_of(int pid)
{
	struct runtime_search search = { { consider }, COUNT_OF(runtimes) };

	process_read_mappings(pid, &search.sink);
	return search.best < COUNT_OF(runtimes) ? &runtimes[search.best] : NULL;
}

bool runtime_is_java(int pid)
{
	const struct runtime *runtime = runtime_of(pid);

	return runtime && !runtime->remedy;
}

char *runtime_advice(int pid, int inner_pid)
{
	const struct runtime *runtime = runtime_of(pid);
	autofree char *comm = process_read_comm(pid, pid);
	autofree char *lack = mem_printf("%s %d has no JIT map", comm ? comm : "process", pid);

	if (!runtime)
		return mem_printf("%s: have it write /tmp/perf-%d.map or a jitdump", lack,
				  inner_pid);
	if (!runtime->remedy)
		return mem_printf("%s: run jcmd %d Compiler.perfmap", lack, pid);
	return mem_printf("%s: %s", lack, runtime->remedy);
}
