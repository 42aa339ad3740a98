/* cart [SECONDS]: all its time is in a member of a class template. */
#include "burn.h"

#include <map>
#include <string>

namespace shop
{
template <typename Items> struct Cart {
	KEPT long total(const Items &items) const
	{
		burn(1000000);
		return items.size();
	}
};
} // namespace shop

int main(int argc, char **argv)
{
	const std::map<std::string, int> items;

	while (cpu_seconds() < seconds_to_run(argc, argv))
		shop::Cart<std::map<std::string, int>>().total(items);
}
