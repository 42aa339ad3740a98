#include "core/findings/collectors.h"

#include "core/base/text.h"

// clang-format off
/* Starts of names. G1's refinement threads are left out: a larger heap saves them no work. */
static const char *const hotspot_threads[] = {
	"GC Thread#", "ParGC Thread#", "G1 Conc#", "G1 Main Marker", "CMS ", "Shenandoah ",
	"ZWorker", "ZDriver", "XWorker", "XDriver", NULL
};

/* Parts of mangled names. These need only cover the serial collector, which has no threads. */
static const char *const hotspot_functions[] = {
	"MarkSweep", "SerialFullGC", "DefNew", "OopOopIterate", "oop_iterate", "Scan", "Scaveng",
	"Compact", "compact", "ContiguousSpace", "Tenured", "CardTableRS", "MarkAndPush",
	"AdjustPointer", NULL
};

static const char *const v8_functions[] = {
	"Marking", "MarkCompact", "Scaveng", "Sweep", "Evacuat", "LiveObject", "LiveBytes",
	"BodyDescriptor", "UpdatingItem", "PointersUpdating", "RecordMigratedSlot", "SizeFromMap",
	"4heap4base8Worklist", "ActiveSystemPages", NULL
};

/* Starts of what follows "runtime.". Assists run the same functions as the workers. */
static const char *const go_functions[] = {
	"gc", "scan", "greyobject", "findObject", "mark", "sweep", "bgsweep", "wbBuf", "trygetfull",
	"getempty", "putempty", "putfull", "spanOf", "pageIndexOf", "tryDeferToSpanScan",
	"typePointers.", "heapBits.next", "(*gcWork)", "(*gcBits)", "(*sweepLocke", "(*activeSweep)",
	"(*spanQueue)", "(*mspan).sweep", "(*mspan).markBits", "(*mspan).typePointersOf",
	"(*mspan).objIndex", "(*mspan).divideByElemSize", NULL
};
// clang-format on

static bool starts_with_any(const char *name, const char *const *starts)
{
	while (*starts && !text_after(name, *starts))
		starts++;
	return *starts;
}

static bool has_any(const char *name, const char *const *parts)
{
	while (*parts && !strstr(name, *parts))
		parts++;
	return *parts;
}

bool is_hotspot(const struct dso *dso)
{
	return text_equal(dso->name, "libjvm.so");
}

bool is_hotspot_collector(const char *comm)
{
	return comm && starts_with_any(comm, hotspot_threads);
}

/* Go has a package before a dot. In C and C++, a dot starts a compiler's suffix. */
static bool looks_like_go(const char *name)
{
	static const char *const others[] = { "_", "internal/", NULL };
	static const char *const suffixes[] = { ".cold",      ".part.", ".isra.", ".constprop.",
						".lto_priv.", ".llvm.", NULL };

	return strchr(name, '.') && !starts_with_any(name, others) && !has_any(name, suffixes);
}

enum gc_role function_gc_role(const struct function *function)
{
	const enum dso_kind kind = function->dso ? function->dso->kind : DSO_UNKNOWN;
	const char *name = function->name;

	if (kind == DSO_PACKAGE || kind == DSO_JIT)
		return ROLE_PROGRAM;
	if (kind != DSO_FILE || function->kind != FUNCTION_NAMED)
		return ROLE_OTHER;
	if (is_hotspot(function->dso))
		return has_any(name, hotspot_functions) ? ROLE_COLLECTOR : ROLE_OTHER;
	if (text_after(name, "_Z") && (strstr(name, "2v88internal") || strstr(name, "4heap4base")))
		return has_any(name, v8_functions) ? ROLE_COLLECTOR : ROLE_OTHER;

	const char *in_go_runtime = text_after(name, "runtime.");

	if (in_go_runtime)
		return starts_with_any(in_go_runtime, go_functions) ? ROLE_COLLECTOR : ROLE_OTHER;
	return looks_like_go(name) ? ROLE_PROGRAM : ROLE_OTHER;
}
