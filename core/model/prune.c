#include "core/model/prune.h"

#include "core/symbols/builder.h"

struct pruning {
	uint64_t now;
	struct dso_list *dsos;
	struct idmap tables; /* the new ones, by serial */
	struct idmap kept;   /* the symbols in them */
};

static bool is_idle(const struct dso *dso, uint64_t now)
{
	return !dso->main.pruned && dso->main.last_time + DSO_IDLE_TIME < now && !dso->mappings &&
	       dso->main.symbols && dso->main.symbols->functions;
}

/* The collector may map a DSO again at any moment, so this is decided once, for all intervals. */
static void find_idle(struct pruning *pruning, const struct span *span)
{
	array_each(interval, &span->intervals) {
		array_each(dso, &(*interval)->dsos) {
			if (!is_idle(*dso, pruning->now))
				continue;
			(*dso)->main.pruned = true;
			array_push(&pruning->dsos->all, *dso);
			idmap_put(&pruning->tables, (*dso)->serial)->pointer =
				dso_is_generated(*dso) ? symtab_create_generated(NULL)
						       : symtab_create();
		}
	}
}

static void keep_function(struct pruning *pruning, struct symtab *table, const struct dso *dso,
			  const struct frame *frame)
{
	const struct symbols *symbols = dso->main.symbols;
	struct symbol symbol;

	if (!symtab_find(symbols->functions, symbols_address(symbols, frame->offset), frame->tick,
			 &symbol))
		return;

	const uint64_t id = hash_mix(hash_mix(dso->serial, symbol.start), symbol.end) + symbol.born;

	if (!idmap_put(&pruning->kept, id)->number++)
		symtab_add(table, &(struct new_symbol){ symbol.start, symbol.end - symbol.start,
							symbol.name, .born = symbol.born });
}

static void keep_functions(struct pruning *pruning, const struct interval *interval)
{
	autofree struct symtab **tables = mem_alloc(interval->dsos.count, sizeof(*tables));
	bool any = false;

	for (size_t i = 0; i < interval->dsos.count; i++) {
		tables[i] = idmap_pointer(&pruning->tables, interval->dsos.items[i]->serial);
		any |= tables[i] != NULL;
	}
	for (size_t i = 0; any && i < interval->frames.count; i++) {
		const struct frame *frame = &interval->frames.items[i];

		if (tables[frame->dso])
			keep_function(pruning, tables[frame->dso], interval->dsos.items[frame->dso],
				      frame);
	}
}

static struct symbols *with_functions(const struct symbols *whole, struct symtab *functions)
{
	struct symbols *symbols = symbols_create(whole->origin);

	symtab_finish(functions);
	symbols->functions = functions;
	symbols->variables = whole->variables ? symtab_hold(whole->variables) : NULL;
	array_each(segment, &whole->segments)
		array_push(&symbols->segments, *segment);
	symbols->build_id = whole->build_id;
	symbols->path = mem_strdup(whole->path);
	symbols->advice = mem_strdup(whole->advice);
	return symbols;
}

void history_prune_tables(const struct history *history, struct dso_list *pruned)
{
	const struct span *const spans[] = { &history->all, &history->replaced };
	struct pruning pruning = { span_end(&history->all), .dsos = pruned };

	for (size_t i = 0; i < COUNT_OF(spans); i++)
		find_idle(&pruning, spans[i]);
	for (size_t i = 0; pruned->all.count && i < COUNT_OF(spans); i++)
		array_each(interval, &spans[i]->intervals)
			keep_functions(&pruning, *interval);
	array_each(dso, &pruned->all)
		dso_set_symbols(*dso,
				with_functions((*dso)->main.symbols,
					       idmap_pointer(&pruning.tables, (*dso)->serial)));
	idmap_deinit(&pruning.tables);
	idmap_deinit(&pruning.kept);
}
