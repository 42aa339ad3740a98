/* Known chains of inlined calls, for tests/unit/dwarf_test.c, which knows these line numbers. */
#define INLINE static inline __attribute__((always_inline))

extern volatile int sink;

INLINE void leaf(void)
{
	sink = 1;
}
