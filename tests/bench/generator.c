#include "tests/bench/generator.h"

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "sources/perf/decode.h"
#include "tests/unit/fake_symbolizer.h"

enum {
	HERTZ = 99, /* ptop's default on a large machine */
	SYMBOLS_A_DSO = 1000,
	SYMBOL_BYTES = 256,
	DSO_BYTES = SYMBOLS_A_DSO * SYMBOL_BYTES,
	THREADS_A_PROCESS = 100,
	FIRST_TID = 1000,
	CPUS_A_SOCKET = 64,
	SAMPLES_A_DRAIN = 10, /* from each CPU */
};

struct generator {
	struct source source;
	struct machine_size size;
	struct topology topology;
	struct capture capture;
	struct perf_layout layout;
	uint64_t time, samples, sample_limit;
};

static const struct sampled_event cpu_clock = { "cpu-clock", .unit = WEIGHT_CPU_TIME };
static const struct sampled_event *const events[] = { &cpu_clock };

static void put_sample(struct generator *generator, int cpu, uint64_t time,
		       struct record_sink *sink)
{
	enum {
		STRIDE = 7919
	}; /* a prime, so that the symbols come round evenly */
	const uint64_t random = hash_mix(0, ++generator->samples);
	const uint64_t symbol = generator->samples * STRIDE % generator->size.symbols;
	const uint32_t thread = (uint32_t)random % generator->size.threads;
	const struct {
		struct perf_event_header header;
		uint64_t ip;
		uint32_t pid, tid;
		uint64_t time, cpu, period;
	} bytes = {
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(bytes) },
		DSO_BYTES + symbol * SYMBOL_BYTES + (random >> 32) % SYMBOL_BYTES,
		FIRST_TID + thread - thread % THREADS_A_PROCESS,
		FIRST_TID + thread,
		time,
		cpu,
		SECOND / HERTZ,
	};
	struct perf_decoded decoded;

	if (perf_decode(&generator->layout, &bytes, sizeof(bytes), &decoded) == DECODED_RECORD)
		sink->put(sink, &decoded.record);
}

static enum source_state drain(struct source *source, UNUSED bool closing, struct record_sink *sink,
			       uint64_t *horizon)
{
	struct generator *generator = CONTAINER_OF(source, struct generator, source);
	const uint64_t period = SECOND / HERTZ;
	const uint64_t count =
		source->live ? (clock_now() - generator->time) / period : SAMPLES_A_DRAIN;

	for (int cpu = 0; cpu < generator->size.cpus; cpu++)
		for (uint64_t i = 0; i < count; i++)
			put_sample(generator, cpu,
				   generator->time + i * period + hash_mix(1, cpu) % period, sink);
	*horizon = generator->time += count * period;
	return generator->samples >= generator->sample_limit ? SOURCE_ENDED : SOURCE_RUNNING;
}

static bool synthesize(struct source *source, int pid, int tid, bool whole,
		       struct record_sink *sink)
{
	const struct generator *generator = CONTAINER_OF(source, struct generator, source);
	autofree char *name = mem_printf("worker-%d", tid % THREADS_A_PROCESS);

	sink->put(sink, &(struct record){ RECORD_COMM, pid, tid, .name = name });
	for (uint64_t i = 1; whole && i <= (uint64_t)generator->size.symbols / SYMBOLS_A_DSO; i++) {
		autofree char *path = mem_printf("/lib/lib%d.so", (int)i);

		sink->put(sink, &(struct record){ RECORD_MMAP, pid, tid,
						  .map = { i * DSO_BYTES,
							   (i + 1) * DSO_BYTES,
							   0,
							   MAPPING_EXEC,
							   path,
							   { .inode = i } } });
	}
	return true;
}

static void report(struct source *source, struct source_report *report)
{
	*report = (struct source_report){ .topology = source->topology,
					  events,
					  .event_count = COUNT_OF(events) };
}

static const struct capture *capture(struct source *source)
{
	return &CONTAINER_OF(source, struct generator, source)->capture;
}

struct source *generator_open(struct machine_size size, bool live, uint64_t sample_limit)
{
	struct generator *generator = NEW(struct generator);

	*generator = (struct generator){
		.source = { live, "generated", .topology = &generator->topology,
			    .start_time = clock_now(), .fd = -1, .drain = drain,
			    .synthesize = synthesize, .report = report, .capture = capture },
		.size = size,
		.capture.rate.frequency = HERTZ,
		.layout = { .attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
						PERF_SAMPLE_PERIOD,
			    .event = &cpu_clock },
		.time = clock_now(),
		.sample_limit = sample_limit,
	};
	for (int cpu = 0; cpu < size.cpus; cpu++) {
		cpuset_add(&generator->topology.cpus, cpu);
		array_push(&generator->topology.places,
			   (struct cpu_place){ .socket = cpu / CPUS_A_SOCKET,
					       .core = cpu % CPUS_A_SOCKET / 2 });
	}
	return &generator->source;
}

static void fill_table(struct symbols *symbols, const struct dso_user *user)
{
	symbols->functions = symtab_create();
	for (uint64_t i = 0; i < SYMBOLS_A_DSO; i++) {
		autofree char *name =
			mem_printf("_ZN6lib%03d7work%03dEv", (int)user->map.id.inode, (int)i);

		symtab_add(symbols->functions,
			   &(struct new_symbol){ i * SYMBOL_BYTES, SYMBOL_BYTES, .name = name });
	}
	symtab_finish(symbols->functions);
}

static struct symbolizer *open_symbolizer(UNUSED struct symbolizer_factory *factory,
					  const struct dso_user *user)
{
	return fake_symbolizer_open(user, fill_table);
}

struct symbolizer_factory *generator_symbolizers(void)
{
	static struct symbolizer_factory factory = { open_symbolizer };

	return &factory;
}
