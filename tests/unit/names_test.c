#include "core/base/memory.h"
#include "core/symbols/names.h"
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

/* Each parameter is a pair of the one before it. */
TEST(a_name_that_doubles_again_and_again_stays_mangled)
{
	char mangled[512] = "_Z1f1PIiiE", *end = mangled + strlen(mangled);

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		end += sprintf(end, "S_IS%c_S%c_E", *digit, *digit);
	assert_demangles(mangled, mangled);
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
		cmocka_unit_test(a_name_that_doubles_again_and_again_stays_mangled),
		cmocka_unit_test(shortening_keeps_the_functions_own_name),
		cmocka_unit_test(shortening_knows_operators_lambdas_and_other_languages),
		cmocka_unit_test(a_name_matches_whole_or_less_its_signature),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
