#define INLINE inline __attribute__((always_inline))

volatile int sink;

namespace app
{
namespace
{
struct Hidden {
	static INLINE void step()
	{
		sink = 1;
	}
};
} // namespace

INLINE void shared(int value)
{
	sink = value;
}

static INLINE void local(int value)
{
	sink = value + 1;
}
} // namespace app

void (*out_of_line[])(int) = { app::shared, app::local };

extern "C" void first(int value)
{
	app::Hidden::step();
	app::shared(value);
	app::local(value);
	[]() __attribute__((always_inline))
	{
		sink = 5;
	}
	();
}
