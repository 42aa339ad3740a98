#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "parts.h"
#include "tests/unit/unit.h"

#include <string.h>

static void assert_demangles(const char *mangled, const char *expected)
{
	autofree char *full = name_demangle(mangled);

	assert_string_equal(full, expected);
}

static void assert_shortens(const char *name, size_t columns, const char *expected)
{
	autofree char *shown = name_shorten(name, columns, "…");

	assert_string_equal(shown, expected);
}

TEST(each_language_is_demangled)
{
	assert_demangles("_ZNK4shop4CartIiE5totalEv", "shop::Cart<int>::total() const");
	assert_demangles("_Z3addii.cold", "add(int, int) [clone .cold]");
	assert_demangles("_Znwm@plt", "operator new(unsigned long)@plt");
	assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write");
	assert_demangles("_RNvNtCs1234_4shop4cart5total", "shop::cart::total");
	assert_demangles("_D4shop5totalFiZi", "shop.total(int)");
	assert_demangles("_Zfoo", "_Zfoo");
	assert_demangles("JS:*f node_modules/@a/b.js", "JS:*f node_modules/@a/b.js");
}

TEST(a_name_of_thousands_of_bytes_is_demangled)
{
	autofree char *mangled = mem_printf("_Z3000f%02999dv", 0);
	autofree char *expected = mem_printf("f%02999d()", 0);

	assert_demangles(mangled, expected);
}

/* As clang 19 and gcc 16 write them. */
TEST(concepts_and_requires_clauses_are_demangled)
{
	static const char *const names[][2] = {
		{ "_ZN4shop3co2ITkSt8integraliEENS_4taskET_", "shop::task shop::co2<int>(int)" },
		{ "_ZN4shop5valueITnDaLi300000EEEvv.cold",
		  "void shop::value<300000>() [clone .cold]" },
		{ "_ZN4shop6clauseIlEEvT_QgtstS1_Li2E@plt",
		  "void shop::clause<long>(long) requires sizeof (long) > 2@plt" },
		{ "_ZNH4shop1D4selfERS0_", "shop::D::self(this shop::D&)" },
	};
	const bool has_llvm = text_ends_with(PTOP_PARTS, "C++20 names: yes");

	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_demangles(names[i][0], names[i][has_llvm]);
}

TEST(what_libiberty_garbles_is_right_or_stays_mangled)
{
	assert_demangles("_RINvC1r2cuKo123456789abcdef012_EB2_", "r::cu::<0x123456789abcdef012>");
	assert_demangles("_RNvC1r1f.llvm.123.cold", "r::f.cold");
	assert_demangles("_Z1fIJEvEvv", "void f<void>()");
	assert_demangles("_ZN1r13gr$uf6$$udf$e17h8b5c846402833d9cE",
			 "_ZN1r13gr$uf6$$udf$e17h8b5c846402833d9cE");
}

/* Each type that follows the head is a pair of the one before it. */
static void assert_doubling_stays_mangled(const char *head, char pair, const char *tail)
{
	const char *digits = strchr("_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", pair);
	autofree char *pair_name = mem_printf(pair == '_' ? "S_" : "S%c_", pair);
	char mangled[1024], *end = stpcpy(mangled, head);

	while (*++digits)
		end += sprintf(end, "%sIS%c_S%c_E", pair_name, *digits, *digits);
	stpcpy(end, tail);
	assert_demangles(mangled, mangled);
}

TEST(a_name_that_stands_for_endless_text_or_work_stays_mangled)
{
	assert_doubling_stays_mangled("_Z1f1PIiiE", '_', "");
	/* Only LLVM's demangler takes this one. */
	assert_doubling_stays_mangled("_Z1fITnDaLi1EEv1PIiiE", '0', "");
	/* In these two, libiberty works and prints nothing. */
	assert_doubling_stays_mangled("_Z1fDp1PIS_IiiE", '_', "E");
	assert_demangles("_RNvMINtC1a1bFGzzzzzzzzz_EuEu1f", "_RNvMINtC1a1bFGzzzzzzzzz_EuEu1f");
	assert_demangles("_Z1f1PS_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_S_",
			 "f(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P)");
}

TEST(the_deepest_name_that_is_taken_overflows_no_stack)
{
	char mangled[8192] = "_Z1fITnDaLi1EEv";

	memset(mangled + strlen(mangled), 'P', 8000);
	mangled[strlen(mangled)] = 'i';

	autofree char *full = name_demangle(mangled);

	assert_true(!strcmp(full, mangled) || !strncmp(full, "void f<1>(int***", 16));
}

TEST(shortening_keeps_the_functions_own_name)
{
	const char *cart =
		"long shop::Cart<std::vector<int, std::allocator<int> > >::total<3>(int) const";

	assert_shortens(cart, 100, cart);
	assert_shortens(cart, 64, "shop::Cart<std::vector<int, std::allocator<int> > >::total<3>");
	assert_shortens(cart, 40, "shop::Cart<std::vector<…> >::total<3>");
	assert_shortens(cart, 24, "shop::Cart<…>::total<3>");
	assert_shortens(cart, 18, "…Cart<…>::total<3>");
	assert_shortens(cart, 8, "total<3>");
	assert_shortens(cart, 4, "tot…");
	assert_shortens(cart, 0, "");
}

TEST(shortening_knows_operators_lambdas_and_other_languages)
{
	assert_shortens("std::ostream& std::operator<< <char>(std::ostream&, char)", 30,
			"std::operator<< <char>");
	assert_shortens("shop::Money::operator/(shop::Money const&)", 25, "shop::Money::operator/");
	assert_shortens("shop::Money::operator unsigned long() const", 24,
			"…operator unsigned long");
	assert_shortens("(anonymous namespace)::parse(char const*) [clone .cold]", 16,
			"(…)::parse.cold");
	assert_shortens(
		"shop::run(int, long) const::{lambda(int, char)#1}::operator()(int, char) const",
		41, "…run(…) const::{lambda(…)#1}::operator()");
	assert_shortens("runtime.asyncPreempt.abi0", 19, "…asyncPreempt.abi0");
	assert_shortens("operator delete(void*, unsigned long)@plt", 24, "operator delete@plt");
	assert_shortens("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 30,
			"alloc::vec::Vec<T,A>::drop");
	assert_shortens("shop::cart::total::{{closure}}", 20, "…total::{{closure}}");
	assert_shortens("github.com/shop/cart.(*Cart).Total", 20, "cart.(*Cart).Total");
	assert_shortens("JS:*parse /srv/shop/lib/app.js:14:3", 24, "JS:*parse app.js:14:3");
	assert_shortens("py::parse:/srv/shop/app.py", 20, "py::parse:app.py");
	assert_shortens("int java.util.HashMap.hash(java.lang.Object)", 14, "…HashMap.hash");
	assert_shortens("tcp_sendmsg_locked.constprop.0", 12, "tcp_sendmsg…");
	assert_shortens("größenänderung", 6, "größe…");
}

TEST(the_functions_own_name_is_found_among_operators_and_clauses)
{
	static const char *const names[][2] = {
		{ "void a::f<long>(long) requires sizeof (long) > 2", "a::f" },
		{ "a::B<int>::get() const requires requires (T) { {fp < fp} -> c::D<T>; }",
		  "a::B<int>::get" },
		{ "std::enable_if<1 < 3, void>::type a::f<1, 0>()", "a::f" },
		{ "std::enable_if<(1)<(3), void>::type a::f<1>()", "a::f" },
		{ "std::enable_if<B::size<(3), void>::type a::f<1>()", "a::f" },
		{ "bool a::B::operator<<int>(int) const", "a::B::operator<" },
		{ "B& a::B::operator<<<int>(int*)", "a::B::operator<<" },
		{ "void a::f<B::operator<<(int)::{lambda()#1}>(int)", "a::f" },
		{ "void (*a::f<int>(int))(long)", "a::f" },
		{ "void (B::*&a::f<int>(int))(long)", "a::f" },
		{ "int (&a::f<int>(int)) [3]", "a::f" },
		{ "a::operator\"\" _k(unsigned long long)", "a::operator\"\" _k" },
		{ "a::B<int>::friend f(a::B<int>)", "a::B<int>::friend f" },
		{ "auto a::f() const &&::{lambda(auto:1)#1}::operator()<int>(int) const",
		  "a::f() const &&::{lambda(auto:1)#1}::operator()" },
		{ "void a::f<int>() requires C<T>::'lambda'()::operator()() const",
		  "a::f<int>() requires C<T>::'lambda'()::operator()" },
		{ "<a::B>::new", "a::B::new" },
		{ "<a::B as core::fmt::Debug>::fmt::<u8>", "a::B::fmt" },
		{ "<fn(u8) .> u8 as a::T>::m", "fn(u8) .> u8::m" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!name_matches(names[i][0], names[i][1]))
			fail_msg("%s is not %s", names[i][0], names[i][1]);
	assert_shortens("void a::f<long>(long) requires C<T> [clone .llvm.1.cold]", 20,
			"a::f<long>.cold");
	assert_shortens("shop::run(int, long)::'lambda'(int)::operator()(int) const", 36,
			"…run(…)::'lambda'(…)::operator()");
}

TEST(a_name_matches_whole_or_less_its_signature)
{
	const char *name = "long shop::total<int>(int, long) const";

	assert_true(name_matches(name, name));
	assert_true(name_matches(name, "shop::total<int>(int, long)"));
	assert_true(name_matches(name, "shop::total<int>"));
	assert_true(name_matches(name, "shop::total"));
	assert_true(name_matches("shop::name[abi:cxx11]()", "shop::name"));
	assert_true(name_matches("shop::Less::operator()(int)", "shop::Less::operator()"));
	assert_false(name_matches(name, "shop::tot"));
	assert_false(name_matches(name, "long"));
	assert_false(name_matches("shop::total(int)@plt", "shop::total"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_language_is_demangled),
		cmocka_unit_test(a_name_of_thousands_of_bytes_is_demangled),
		cmocka_unit_test(concepts_and_requires_clauses_are_demangled),
		cmocka_unit_test(what_libiberty_garbles_is_right_or_stays_mangled),
		cmocka_unit_test(a_name_that_stands_for_endless_text_or_work_stays_mangled),
		cmocka_unit_test(the_deepest_name_that_is_taken_overflows_no_stack),
		cmocka_unit_test(shortening_keeps_the_functions_own_name),
		cmocka_unit_test(shortening_knows_operators_lambdas_and_other_languages),
		cmocka_unit_test(the_functions_own_name_is_found_among_operators_and_clauses),
		cmocka_unit_test(a_name_matches_whole_or_less_its_signature),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
