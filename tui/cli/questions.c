#include "tui/cli/questions.h"

#include "core/base/sort.h"
#include "core/base/text.h"
#include "tui/cli/answer.h"

#include <ctype.h>

#define NO_HOLDER UINT32_MAX

enum {
	MATCH_LIMIT = 256 /* for each of the two tables */
};

/* The symbol that holds one or more of the addresses. */
struct holder {
	struct symbol symbol;
	char *name;
	bool is_function;
};

struct holders {
	ARRAY(struct holder) all;
};

struct place {
	uint64_t address, question;
};

static struct question question_of(const struct symbols *symbols, const char *text)
{
	struct question question = { text, .holder = NO_HOLDER };
	struct symbol named;

	/* What ptop calls a function with no name. */
	if (text_after(text, "fn@0x"))
		text += strlen("fn@");
	if (!text_to_u64(text, 16, &question.address))
		return question;
	/* nm prints addresses with no 0x, but "add" and "deadbeef" are names first. */
	question.by_address =
		isdigit((uint8_t)*text) ||
		(strlen(text) % 8 == 0 && !symtab_find_name(symbols->functions, text, &named, 1) &&
		 !symtab_find_name(symbols->variables, text, &named, 1));
	return question;
}

void questions_add(struct questions *questions, const char *text)
{
	array_push(&questions->waiting, question_of(questions->symbols, text));
}

static uint32_t find_holder(const struct questions *questions, uint64_t address,
			    struct holders *holders)
{
	const struct holder *last =
		holders->all.count ? &holders->all.items[holders->all.count - 1] : NULL;
	struct holder holder;

	holder.is_function = symtab_find(questions->symbols->functions, address, 0, &holder.symbol);
	if (!holder.is_function &&
	    !symtab_find(questions->symbols->variables, address, 0, &holder.symbol))
		return NO_HOLDER;
	if (!last || last->symbol.start != holder.symbol.start ||
	    last->symbol.name != holder.symbol.name) {
		holder.name = answer_name(&holder.symbol, questions->mangled);
		array_push(&holders->all, holder);
	}
	return holders->all.count - 1;
}

/* In order of address, the table stays in the cache and each name is demangled once. */
static void place_addresses(struct questions *questions, struct holders *holders)
{
	ARRAY(struct place) places = {};

	array_each(question, &questions->waiting)
		if (question->by_address)
			array_push(&places, (struct place){ question->address,
							    question - questions->waiting.items });
	array_sort_by_key(&places);
	array_each(place, &places)
		questions->waiting.items[place->question].holder =
			find_holder(questions, place->address, holders);
	array_free(&places);
}

static void print(const struct questions *questions, const struct answer *answer)
{
	(questions->json ? answer_print_json : answer_print_text)(answer);
}

static void answer_address(const struct questions *questions, const struct question *question,
			   const struct holders *holders)
{
	struct answer answer = { question->text, true, .address = question->address };

	if (question->holder < holders->all.count) {
		const struct holder *holder = &holders->all.items[question->holder];

		answer.found = &holder->symbol;
		answer.names = &holder->name;
		answer.functions = holder->is_function;
		answer.count = 1;
	}
	print(questions, &answer);
}

static void answer_by_name(const struct questions *questions, const char *name)
{
	const struct symbols *symbols = questions->symbols;
	struct symbol found[2 * MATCH_LIMIT];
	char *names[COUNT_OF(found)];
	struct answer answer = { name, .found = found, .names = names };

	answer.functions = symtab_find_name(symbols->functions, name, found, MATCH_LIMIT);
	answer.count = answer.functions + symtab_find_name(symbols->variables, name,
							   found + answer.functions, MATCH_LIMIT);
	for (size_t i = 0; i < answer.count; i++)
		names[i] = answer_name(&found[i], questions->mangled);
	print(questions, &answer);
	for (size_t i = 0; i < answer.count; i++)
		free(names[i]);
}

void questions_answer(struct questions *questions)
{
	struct holders holders = {};

	place_addresses(questions, &holders);
	array_each(question, &questions->waiting) {
		if (question->by_address)
			answer_address(questions, question, &holders);
		else
			answer_by_name(questions, question->text);
	}
	array_each(holder, &holders.all)
		free(holder->name);
	array_free(&holders.all);
	array_free(&questions->waiting);
}
