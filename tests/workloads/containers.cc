/* Code that is nearly all inlined. A benchmark links many renamed copies into one large program. */
#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" unsigned long work(unsigned long seed)
{
	std::vector<unsigned long> numbers(20000);
	std::map<std::string, int> words;
	std::unordered_map<unsigned long, long> sums;

	for (auto &number : numbers)
		number = seed = seed * 6364136223846793005UL + 1;
	std::sort(numbers.begin(), numbers.end(), [](auto a, auto b) { return a >> 9 < b >> 9; });
	for (unsigned long i = 0; i < 2000; i++) {
		words[std::to_string(numbers[i] % 500)]++;
		sums[numbers[i] % 999] += i;
	}
	return seed + words.size() + sums.size();
}
