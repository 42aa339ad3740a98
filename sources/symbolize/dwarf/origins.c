#include "sources/symbolize/dwarf/origins.h"

#include "core/symbols/names.h"

#include <dwarf.h>

enum {
	NESTING_LIMIT = 200,
	/*
	 * Many times what any compiler needs; scopes that overlap could cost their number squared.
	 */
	MARKS_FOR_INSTRUCTION = 1000,
};

struct search {
	const struct debug_info *info;
	struct origins *origins;
	struct listing *listing;
	int64_t marks_left;
};

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* A file's number counts in the unit that states it, which under LTO or dwz is another. */
static struct source_place place_of(Dwarf_Die *die, unsigned file_name, unsigned line_name)
{
	struct source_place place = { .line = number_of(die, line_name) };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;

	/* Before DWARF 5, number 0 means no file, and libdw calls that "???". */
	if (place.line && dwarf_attr_integrate(die, file_name, &attribute) &&
	    dwarf_formudata(&attribute, &index) == 0 &&
	    dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) &&
	    (index || version >= 5) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
		place.file = dwarf_filesrc(files, index, NULL, NULL);
	return place;
}

static const char *name_of(Dwarf_Die *die, struct listing *listing)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;
	const char *name = NULL;

	for (size_t i = 0; i < COUNT_OF(names) && !name; i++) {
		name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
		/* C's linkage names are aliases, such as glibc's __GI_ ones. */
		if (name && names[i] != DW_AT_name && !strchr("ZRD", name[name[0] == '_']))
			name = NULL;
	}

	autofree char *text = name_demangle(name ?: "?");

	return stringset_intern(&listing->names, text);
}

/* Outer calls are marked first, so an inner one has the last word on the name. */
static void mark_inlined(struct search *search, Dwarf_Die *call)
{
	const struct listing *listing = search->listing;
	const char *name = name_of(call, search->listing);
	const struct source_place place = place_of(call, DW_AT_call_file, DW_AT_call_line);
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; search->marks_left-- > 0 &&
				 (next = dwarf_ranges(call, next, &base, &start, &end)) > 0;) {
		for (size_t i = listing_seek(listing, start);
		     i < listing->instructions.count &&
		     listing->instructions.items[i].address < end;
		     i++, search->marks_left--) {
			struct origin *origin = &search->origins->of[i];

			if (!origin->inlined)
				origin->call = place;
			origin->inlined = name;
		}
	}
}

static void mark_scope(struct search *search, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(scope, &child) != 0)
		return;
	do {
		const int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine)
			mark_inlined(search, &child);
		if (tag != DW_TAG_subprogram)
			mark_scope(search, &child, depth + 1);
	} while (dwarf_siblingof(&child, &child) == 0);
}

static bool holds_listing(const struct search *search, Dwarf_Die *function)
{
	const uint64_t address = search->listing->instructions.items->address;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;)
		if (start <= address && address < end)
			return debug_info_is_kept(search->info, start);
	return false;
}

/* Functions lie inside namespaces, classes and, as lambdas do, other functions. */
static bool find_function(const struct search *search, Dwarf_Die *scope, unsigned depth,
			  Dwarf_Die *found)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(scope, &child) != 0)
		return false;
	do {
		if (dwarf_tag(&child) == DW_TAG_subprogram && holds_listing(search, &child)) {
			*found = child;
			return true;
		}
		if (find_function(search, &child, depth + 1, found))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static void mark_function(void *context)
{
	struct search *search = context;
	struct origins *origins = search->origins;
	Dwarf_Die function;

	if (find_function(search, &origins->unit, 0, &function)) {
		origins->declaration = place_of(&function, DW_AT_decl_file, DW_AT_decl_line);
		mark_scope(search, &function, 0);
	}
}

bool origins_find(struct origins *origins, struct debug_info *info, struct listing *listing)
{
	const size_t count = listing->instructions.count;
	struct search search = { info, origins, listing, (int64_t)count * MARKS_FOR_INSTRUCTION };

	*origins = (struct origins){};
	if (!count ||
	    !debug_info_find_unit(info, listing->instructions.items->address, &origins->unit))
		return false;
	origins->of = mem_alloc(count, sizeof(*origins->of));
	for (size_t i = 0; i < count; i++)
		unit_find_line(&origins->unit, listing->instructions.items[i].address,
			       &origins->of[i].place);
	origins->declaration = origins->of[0].place;
	if (!debug_info_work(info, mark_function, &search))
		free(TAKE(origins->of));
	return origins->of;
}
