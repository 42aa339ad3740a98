#include "core/pmu/metrics/expr.h"
#include "tests/unit/unit.h"

#include <math.h>

static const char *const id_names[] = { "a", "b-c", "pmu/d,e=1/" };
static const char *const id_spellings[] = { "a", "b\\-c", "pmu@d\\,e\\=1@" };
static double id_values[COUNT_OF(id_names)] = { 6, 0, NAN };

/* Gives values to the gathered ids only, so an id that is wrongly left out changes the result. */
static double evaluate(const char *text)
{
	CLEANUP(expr_deinit) struct expr expr = {};
	CLEANUP(expr_ids_deinit) struct expr_ids ids = {};
	struct error error;
	uint32_t number;

	if (!expr_parse(&expr, text, &error))
		fail_msg("%s", error.text);
	expr_gather(&expr, &ids);
	assert_null(ids.values);
	for (size_t i = 0; i < COUNT_OF(id_names); i++)
		if (stringset_find(&ids.names, id_names[i], &number))
			expr_ids_set(&ids, number, id_values[i]);
	return expr_evaluate(&expr, &ids);
}

static void assert_value(const char *text, double expected)
{
	const double value = evaluate(text);

	if (isnan(expected) ? !isnan(value) : value != expected)
		fail_msg("%s is %g, not %g", text, value, expected);
}

static void assert_refused(const char *text, const char *message)
{
	CLEANUP(expr_deinit) struct expr expr = {};
	struct error error;

	assert_false(expr_parse(&expr, text, &error));
	if (!error.usage || !strstr(error.text, message))
		fail_msg("'%s' lacks '%s'", error.text, message);
}

static void assert_needs(const char *text, const char *expected)
{
	CLEANUP(expr_deinit) struct expr expr = {};
	CLEANUP(expr_ids_deinit) struct expr_ids ids = {};
	struct error error;
	char found[100] = "", *end = found;

	assert_true(expr_parse(&expr, text, &error));
	expr_gather(&expr, &ids);
	array_each(name, &ids.names.texts)
		end += sprintf(end, "%s ", *name);
	assert_string_equal(found, expected);
}

TEST(operators_mean_what_they_do_in_perf)
{
	assert_value("1 + 2 * 3 - 4 / 8", 6.5);
	assert_value("8 - 2 - 1", 5);
	assert_value("-a * -2", 12);
	assert_value("7.9 % 2.9", 1);
	assert_value("-7 % 4", -3);
	assert_value("2 | 4", 1);
	assert_value("2 & 4", 1);
	assert_value("2 ^ 4", 0);
	assert_value("1 | 1 ^ 1 & 0", 1);
	assert_value("3 > 2 > 1", 0);
	assert_value("1 if 0 else 2 if 0 else 3", 3);
	assert_value("min(a, 2) + max(a, 2)", 8);
	assert_value("1e3 + .5 + 2. + 25e-2", 1002.75);
}

TEST(zero_is_a_value_and_missing_is_not)
{
	assert_value("b\\-c + 1", 1);
	assert_value("a / b\\-c", NAN);
	assert_value("a % 0.5", NAN);
	assert_value("d_ratio(a, b\\-c)", 0);
	assert_value("unset * 0", NAN);
	assert_value("d_ratio(a, unset)", NAN);
	assert_value("max(unset, 1)", NAN);
	assert_value("unset > 1", NAN);
	assert_value("1 if unset else 2", NAN);
	assert_value("unset if b\\-c else 2", 2);
	assert_value("1e308 * 10", NAN);
	assert_false(signbit(evaluate("-b\\-c")));
}

TEST(only_the_ids_that_matter_are_gathered)
{
	assert_needs("y / x + y", "y x ");
	assert_needs("page-faults", "page faults ");
	assert_needs("msr@tsc\\,cpu=cpu_core@ * 1st.x:k", "msr/tsc,cpu=cpu_core/ 1st.x:k ");
	assert_needs("x if 2 > 1 else y", "x ");
	assert_needs("x if 0 else y if z else 1", "y z ");
	assert_needs("(x | 1) + (0 & y)", "");
}

TEST(a_bad_expression_is_reported_with_its_text_and_the_place)
{
	assert_refused("a >= 1", "'a >= 1' at column 4: there is no '='");
	assert_refused("!a", "column 1");
	assert_refused("a + $b", "column 5: '$' has no meaning");
	assert_refused("a \xc3\x97 2", "'\xc3\x97' has no meaning");
	assert_refused("a\\+b", "backslash");
	assert_refused("", "before the end");
	assert_refused("(a", "column 3: expected ')'");
	assert_refused("a b", "column 3: expected an operator");
	assert_refused("a if b", "expected 'else'");
	assert_refused("min(a)", "expected ','");
	assert_refused("min(a if 1 else 2, 3)", "needs parentheses");
	assert_refused("has_event(1)", "expected a name");
	assert_refused("2 * sqrt(a)", "column 5: there is no function 'sqrt'");
	assert_refused("1e+6", "1e6");
	assert_refused("1e999", "too large");
	assert_refused("msr/tsc/ * 2", "msr@tsc@");
}

static char *repeat(const char *before, size_t times, const char *after)
{
	char *text = mem_alloc(times * (strlen(before) + strlen(after)) + 2, 1), *end = text;

	for (size_t i = 0; i < times; i++)
		end = stpcpy(end, before);
	*end++ = '1';
	for (size_t i = 0; i < times; i++)
		end = stpcpy(end, after);
	return text;
}

TEST(limits_are_exact)
{
	static const char *const shapes[][2] = {
		{ "(", ")" }, { "-", "" }, { "min(1,", ")" }, { "0 if 0 else ", "" }
	};

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		autofree char *deepest = repeat(shapes[i][0], EXPR_NESTING_LIMIT, shapes[i][1]);
		autofree char *too_deep =
			repeat(shapes[i][0], EXPR_NESTING_LIMIT + 1, shapes[i][1]);

		assert_value(deepest, 1);
		assert_refused(too_deep, "nests more than 128 deep");
	}
	autofree char *longest = repeat("1+", EXPR_LENGTH_LIMIT / 2 - 1, "");
	autofree char *too_long = repeat("1+", EXPR_LENGTH_LIMIT / 2, "");

	assert_value(longest, 32768);
	assert_refused(too_long, "longer than 65536");
}

/* A random expression, with its value worked out as it is built. */
struct sample {
	char *text;
	double value;
	int binding; /* of its outermost operator */
};

enum {
	CHOICE = 0,
	OPERAND = 7
};

static double apply(char sign, double a, double b)
{
	const bool missing = isnan(a) || isnan(b);

	switch (sign) {
	case '|':
		return fabs(a) > 0 || fabs(b) > 0 ? 1 : missing ? NAN : 0;
	case '&':
		return a == 0 || b == 0 ? 0 : missing ? NAN : 1;
	case '^':
		return missing ? NAN : (double)(!a != !b);
	case '<':
		return missing ? NAN : (double)(a < b);
	case '>':
		return missing ? NAN : (double)(a > b);
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '/':
		return b == 0 ? NAN : a / b;
	default:
		return missing || !(long long)b ? NAN : (double)((long long)a % (long long)b);
	}
}

static struct sample generate(unsigned *seed, int depth);

/* In parentheses only if it would otherwise be read differently. */
static char *generate_operand(unsigned *seed, int depth, int binding, double *value)
{
	const struct sample sample = generate(seed, depth - 1);
	autofree char *text = sample.text;

	*value = sample.value;
	return mem_printf(sample.binding < binding ? "(%s)" : "%s", text);
}

static struct sample generate(unsigned *seed, int depth)
{
	static const char signs[] = "|^&<>+-*/%";
	static const int bindings[] = { 1, 2, 3, 4, 4, 5, 5, 6, 6, 6 };
	const unsigned pick = rand_r(seed), kind = pick % 14, id = pick / 14 % 6;
	double a, b, c;

	if (!depth && id < COUNT_OF(id_names))
		return (struct sample){ mem_strdup(id_spellings[id]), id_values[id], OPERAND };
	if (!depth)
		return (struct sample){ mem_printf("%g", kind / 2.0), kind / 2.0, OPERAND };
	depth -= depth > 1 && id == 0;
	const int binding = kind < 10 ? bindings[kind] : kind == 10 ? OPERAND : 1;
	autofree char *left = generate_operand(seed, depth, binding, &a);

	if (kind == 10)
		return (struct sample){ mem_printf("-%s", left), -a, OPERAND };
	autofree char *right = generate_operand(seed, depth, binding + (kind < 10), &b);

	if (kind < 10)
		return (struct sample){ mem_printf("%s%c%s", left, signs[kind], right),
					apply(signs[kind], a, b), binding };
	if (kind == 11)
		return (struct sample){ mem_printf("max(%s, %s)", left, right),
					isnan(a + b) ? NAN : fmax(a, b), OPERAND };
	autofree char *other = generate_operand(seed, depth, CHOICE, &c);

	return (struct sample){ mem_printf("%s if %s else %s", left, right, other),
				isnan(b) ? NAN
				: b != 0 ? a
					 : c,
				CHOICE };
}

TEST(random_expressions_have_the_values_that_they_were_built_with)
{
	static const double choices[] = { 0, 0, 1, 2.5, -3, 7, NAN };
	unsigned seed = 1, valued = 0;

	for (int round = 0; round < 5000; round++) {
		for (size_t i = 0; i < COUNT_OF(id_values); i++)
			id_values[i] = choices[rand_r(&seed) % COUNT_OF(choices)];
		const struct sample sample = generate(&seed, 1 + round % 4);

		assert_value(sample.text, sample.value);
		valued += !isnan(sample.value);
		free(sample.text);
	}
	assert_in_range(valued, 2500, 4900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operators_mean_what_they_do_in_perf),
		cmocka_unit_test(zero_is_a_value_and_missing_is_not),
		cmocka_unit_test(only_the_ids_that_matter_are_gathered),
		cmocka_unit_test(a_bad_expression_is_reported_with_its_text_and_the_place),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(random_expressions_have_the_values_that_they_were_built_with),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
