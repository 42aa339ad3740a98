#include "sources/symbolize/hotspot/sites.h"

#include "sources/symbolize/hotspot/methods.h"
#include "sources/symbolize/runtime/packages.h"

enum {
	INLINE_DEPTH_LIMIT = 256,
	SITE_OVERHEAD = 48, /* in the map and in its blob's list */
	STEP_COST = 30,	    /* nanoseconds */
};

static uint64_t key_of(const struct native_frame *frame)
{
	return frame->address << 1 | frame->interrupted;
}

static uint32_t inline_depth(const struct jvm *jvm, const struct code_blob *blob, uint32_t offset)
{
	struct scope_desc scope = { .caller = offset };
	uint32_t depth = 0;

	while (scope.caller && depth < INLINE_DEPTH_LIMIT &&
	       debug_info_scope(&blob->info, jvm->structs.version, scope.caller, &scope))
		depth++;
	return MAX(depth, 1);
}

/* A prologue or an epilogue is the compiled method's own, whatever is inlined next to it. */
static void leave_inlined(const struct jvm *jvm, const struct code_blob *blob,
			  struct frame_rule *rule)
{
	struct scope_desc scope;

	if (rule->fp_slot && (rule->offset >= blob->frame_size ||
			      rule->base != abi_registers(libjvm_of(jvm)->abi)->stack_pointer))
		return;
	for (int i = 0; i < INLINE_DEPTH_LIMIT &&
			debug_info_scope(&blob->info, jvm->structs.version, rule->scope, &scope) &&
			scope.caller;
	     i++)
		rule->scope = scope.caller;
}

static struct java_site *add_site(struct jvm *jvm, struct code_blob *blob,
				  const struct native_frame *frame)
{
	const uint32_t offset = frame->address + !frame->interrupted - blob->code_start;
	struct frame_rule rule = frame_rule_find(blob, libjvm_of(jvm)->abi, jvm->structs.version,
						 offset, frame->interrupted);

	leave_inlined(jvm, blob, &rule);

	const size_t size = sizeof(struct java_site) +
			    inline_depth(jvm, blob, rule.scope) * sizeof(struct mixed_frame);
	struct java_site *site = mem_alloc(1, size);

	site->blob = blob;
	site->rule = rule;
	memory_charge(&jvm->memory, (uint64_t)STEP_COST * rule.steps + size);
	array_push(&blob->sites, key_of(frame));
	blob->bytes += size + SITE_OVERHEAD;
	jvm->bytes += size + SITE_OVERHEAD;
	return idmap_put(&jvm->sites, key_of(frame))->pointer = site;
}

struct java_site *site_find(struct jvm *jvm, const struct native_frame *frame)
{
	struct java_site *site = idmap_pointer(&jvm->sites, key_of(frame));

	if (site && blob_is_current(jvm, site->blob) &&
	    (frame->address != jvm->leaf.pc || jvm->leaf.blob == site->blob->address))
		return site;

	struct code_blob *blob = blob_find(jvm, frame->address);

	if (!blob)
		return NULL;
	site = idmap_pointer(&jvm->sites, key_of(frame));
	return site || memory_is_overworked(&jvm->memory) ? site : add_site(jvm, blob, frame);
}

static bool name_stub(struct jvm *jvm, struct java_site *site, uint64_t address)
{
	const uint64_t misses = jvm->memory.misses;
	char name[sizeof(site->blob->name)];

	blob_stub_name(jvm, site->blob, address, name, sizeof(name));
	if (jvm->memory.misses != misses && !jvm->process.gone)
		return false;
	site->frames[site->depth++].function = packages_add(
		&jvm->process, &(struct function_description){ "stubs", .name = name });
	return true;
}

/* With no scope at all, only a method of one line has a known line. */
static uint32_t line_of(const struct java_site *site, const struct java_lines *lines, int32_t bci)
{
	return site->rule.scope || lines->first_line == lines->last_line
		       ? line_table_find(lines, bci)
		       : 0;
}

/* An nmethod keeps its methods loaded, and it was there from its first look until the sample. */
static const struct java_method *method_of(struct jvm *jvm, const struct code_blob *blob,
					   uint64_t address)
{
	/* A round's reads may be far apart, so one in which classes were unloaded proves nothing.
	 */
	const uint64_t since = blob->loaded + (jvm->memory.last_unloading >= blob->loaded);
	const struct java_method *method = method_seen_since(jvm, address, since);

	if (!method && blob_holds_methods(jvm, blob))
		method = method_find_held(jvm, address, since);
	return method && method->life.seen >= since && jvm->time > method->life.sure_since ? method
											   : NULL;
}

static bool name_scopes(struct jvm *jvm, struct java_site *site)
{
	const struct code_blob *blob = site->blob;
	struct scope_desc scope = { site->rule.scope, blob->method, .bci = -1 };
	bool named = true;
	uint32_t depth = 0;

	/* It goes on after a miss, so that one fetch serves all the methods. */
	do {
		if (scope.caller &&
		    !debug_info_scope(&blob->info, jvm->structs.version, scope.caller, &scope))
			return false;

		const struct java_method *method = method_of(jvm, blob, scope.method);

		named = named && method;
		if (method)
			site->frames[depth] = (struct mixed_frame){
				method->function, .line = line_of(site, &method->lines, scope.bci)
			};
	} while (++depth < INLINE_DEPTH_LIMIT && scope.caller);
	site->depth = named ? depth : 0;
	return named;
}

bool site_name(struct jvm *jvm, struct java_site *site, uint64_t address)
{
	const struct code_blob *blob = site->blob;

	if (blob->kind == BLOB_NMETHOD && jvm->time <= blob->life.sure_since &&
	    jvm->leaf.blob != blob->address)
		return false;
	if (site->depth)
		return true;
	return blob->kind == BLOB_NMETHOD ? name_scopes(jvm, site) : name_stub(jvm, site, address);
}
