#include "tests/unit/world.h"

#include "core/base/clock.h"
#include "core/query/cpu_time.h"
#include "tests/unit/fake_symbolizer.h"
#include "tests/unit/unit.h"

const struct sampled_event clock_event = { "cpu-clock", WEIGHT_CPU_TIME, .presume_idle = true };
const struct sampled_event fault_event = { "page-faults", WEIGHT_COUNT, .has_data_address = true };

static void fill_tables(struct symbols *symbols, const struct dso_user *user)
{
	static const char *const names[] = { "alpha", "beta", "gamma" };
	const uint64_t base = user->kind == DSO_KERNEL ? KERNEL_BASE : 0;

	symbols->functions = symtab_create();
	symbols->variables = symtab_create();
	symbols->info.opaque = user->kind == DSO_UNKNOWN || user->kind == DSO_GUEST_KERNEL;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		symtab_add(symbols->functions,
			   &(struct new_symbol){ base + (i + 1) * FUNCTION_SIZE, FUNCTION_SIZE,
						 names[i], .idle = base && i == 0 });
	symtab_add(symbols->variables, &(struct new_symbol){ 0x4000, 0x1000, .name = "counter" });
	symtab_finish(symbols->functions);
	symtab_finish(symbols->variables);
}

static struct symbolizer *open_symbolizer(UNUSED struct symbolizer_factory *factory,
					  const struct dso_user *user)
{
	return fake_symbolizer_open(user, fill_tables);
}

struct world *world_create(void)
{
	struct world *world = NEW(struct world);

	world->source.live = true;
	world->symbolizers.open = open_symbolizer;
	world->requests.loader = &world->loader;
	for (int cpu = 0; cpu < 4; cpu++) {
		cpuset_add(&world->topology.cpus, cpu);
		array_push(&world->topology.places,
			   (struct cpu_place){ .socket = cpu / 2, .core = cpu % 2 });
	}
	loader_init(&world->loader);
	order_init(&world->order);
	aggregator_init(&world->aggregator, &world->source, &world->symbolizers, &world->loader,
			&world->order);
	world_put(world, (struct record){ RECORD_MMAP, KERNEL_PID,
					  .map = { KERNEL_BASE, UINT64_MAX, 0, MAPPING_EXEC,
						   .path = "[kernel]" } });
	return world;
}

void world_destroy(struct world *world)
{
	assert_true(loader_deinit(&world->loader));
	requests_deinit(&world->requests);
	span_deinit(&world->span);
	aggregator_deinit(&world->aggregator);
	order_deinit(&world->order);
	array_free(&world->topology.places);
	idmap_deinit(&world->carried_time);
	free(world);
}

void world_put(struct world *world, struct record record)
{
	record.time = ++world->time;
	record.cpu = world->cpu;
	world->order.sink.put(&world->order.sink, &record);
}

void world_map(struct world *world, int pid, uint64_t start, const char *path, uint64_t inode)
{
	world_put(world, (struct record){ RECORD_MMAP, pid, pid,
					  .map = { start,
						   start + 0x1000,
						   0,
						   MAPPING_EXEC,
						   path,
						   { .inode = inode } } });
}

void world_exec(struct world *world, int pid, const char *name)
{
	world_put(world, (struct record){ RECORD_EXEC, pid, pid, .name = name });
}

void world_fork(struct world *world, int parent, int pid, int tid)
{
	world_put(world, (struct record){ RECORD_FORK, pid, tid, .parent = { parent, parent } });
}

static struct record sample_at(int pid, uint64_t ip)
{
	return (struct record){ RECORD_SAMPLE, pid, pid,
				.sample = { &clock_event, ip, MILLISECOND, .count = 1,
					    .mode = ip >= KERNEL_BASE ? MODE_KERNEL : MODE_USER } };
}

void world_sample(struct world *world, int pid, uint64_t ip, unsigned count)
{
	while (count--)
		world_put(world, sample_at(pid, ip));
}

void world_kernel_stack(struct world *world, int pid, unsigned count, const uint64_t *offsets)
{
	struct record record = sample_at(pid, KERNEL_BASE + offsets[0]);
	uint64_t chain[16];

	for (; *offsets; offsets++)
		chain[record.sample.kernel_depth++] = KERNEL_BASE + *offsets;
	record.sample.callchain = chain;
	record.sample.has_stack = true;
	while (count--)
		world_put(world, record);
}

struct interval *world_seal(struct world *world)
{
	for (const struct record *record; (record = order_peek(&world->order, UINT64_MAX));) {
		assert_true(aggregator_apply(&world->aggregator, record, true));
		order_pop(&world->order);
	}
	world->time = world->aggregator.builder.interval->start + SECOND;

	struct interval *interval =
		aggregator_seal(&world->aggregator, world->time,
				&(struct source_report){ TAKE(world->counts), world->signals,
							 .topology = &world->topology });

	world->signals = (struct signal_table){};
	requests_settle(&world->requests, UINT64_MAX);
	cpu_time_assign(interval, &world->carried_time);
	array_push(&world->span.intervals, interval);
	return interval;
}

struct query world_query(struct world *world, unsigned keys)
{
	static const struct scope everything;

	return (struct query){ &world->span, &clock_event, &everything, .keys = keys };
}

char *table_text(const struct table *table)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	array_each(row, &table->rows) {
		const char *separator = row == table->rows.items ? "" : " ";

		for (enum key key = 0; key < KEY_COUNT; key++) {
			autofree char *value =
				table->query.keys & KEY_BIT(key) ? row_text(row, key, true) : NULL;

			if (value) {
				fprintf(out, "%s%s", separator, value);
				separator = "/";
			}
		}
		fprintf(out, "=%llu", (unsigned long long)row->self.samples);
	}
	fclose(out);
	return text;
}

void assert_rows(const struct query *query, const char *expected)
{
	struct table table;

	table_init(&table, query);

	autofree char *text = table_text(&table);

	table_deinit(&table);
	assert_string_equal(text, expected);
}

void world_expect(struct world *world, unsigned keys, const char *expected)
{
	world_seal(world);

	const struct query query = world_query(world, keys);

	assert_rows(&query, expected);
}
