#include "sources/symbolize/hotspot/methods.h"

#include "core/base/text.h"
#include "sources/symbolize/runtime/packages.h"

enum {
	SYMBOL_LIMIT = 512,
	LINE_TABLE_LIMIT = 16 * 1024,
	HAS_LINE_TABLE = 1, /* among a ConstMethod's flags */
	POOL_SLOT_TAG = 1,
};

/* What the JVM's memory says of a Method. */
struct method_fields {
	uint64_t const_method, pool, klass, class_symbol;
	uint32_t words;
	uint16_t code_size;
	char class_name[SYMBOL_LIMIT], name[SYMBOL_LIMIT];
};

static void read_symbol(struct jvm *jvm, uint64_t symbol, char text[SYMBOL_LIMIT])
{
	const size_t length = memory_u16(&jvm->memory, symbol + jvm->structs.symbol.length);
	const size_t kept = MIN(length, SYMBOL_LIMIT - 1);

	memory_read(&jvm->memory, symbol + jvm->structs.symbol.body, text, kept);
	text[kept] = '\0';
}

static void read_pool_symbol(struct jvm *jvm, uint64_t pool, uint16_t index,
			     char text[SYMBOL_LIMIT])
{
	const uint64_t slot = pool + jvm->structs.pool.header_size + index * sizeof(uint64_t);

	read_symbol(jvm,
		    pool && index ? memory_u64(&jvm->memory, slot) & ~(uint64_t)POOL_SLOT_TAG : 0,
		    text);
}

/*
 * Returns its identity. Freed metadata is not cleared, and a class of the same shape takes the same
 * addresses, so nothing short of the names tells two methods apart.
 */
static uint64_t read_fields(struct jvm *jvm, uint64_t address, struct method_fields *fields)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t at = fields->const_method =
		memory_u64(memory, address + structs->method_const);

	fields->pool = memory_u64(memory, at + structs->const_method.pool);
	fields->words = memory_u32(memory, at + structs->const_method.size);
	fields->code_size = memory_u16(memory, at + structs->const_method.code_size);
	fields->klass = memory_u64(memory, fields->pool + structs->pool.holder);
	fields->class_symbol = memory_u64(memory, fields->klass + structs->klass.name);
	read_symbol(jvm, fields->class_symbol, fields->class_name);
	read_pool_symbol(jvm, fields->pool,
			 memory_u16(memory, at + structs->const_method.name_index), fields->name);

	const uint64_t shape = hash_mix(at, (uint64_t)fields->words << 16 | fields->code_size);

	return hash_text(hash_text(hash_mix(shape, fields->class_symbol), fields->class_name),
			 fields->name);
}

void class_name_normalize(char *name)
{
	static const char lambda[] = "$$Lambda";
	char *address = strrchr(name, '+'), *counter;

	/* A hidden class has its address after its name, and a lambda had a counter until JDK 21.
	 */
	if (address && address > name && text_after(address, "+0x"))
		*address = '\0';
	if ((counter = strrchr(name, '$')) && counter - name >= (ptrdiff_t)strlen(lambda) &&
	    text_after(counter - strlen(lambda), lambda) &&
	    !counter[1 + strspn(counter + 1, "0123456789")])
		*counter = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static const struct runtime_function *add_function(struct jvm *jvm, struct method_fields *fields,
						   const char *source,
						   const struct java_lines *lines)
{
	char *class_name = fields->class_name;
	const char *slash = strrchr(class_name, '/');
	const int folder_length = slash ? (int)(slash + 1 - class_name) : 0;
	autofree char *file = mem_printf("%.*s%s", folder_length, class_name, source);

	class_name_normalize(class_name);

	const size_t outer_length = *class_name ? 1 + strcspn(class_name + 1, "$") : 0;
	autofree char *package =
		mem_strndup(class_name, slash ? (size_t)folder_length - 1 : outer_length);
	autofree char *name = mem_printf("%s.%s", class_name, fields->name);

	return packages_add(&jvm->process,
			    &(struct function_description){ package, name, *source ? file : NULL,
							    lines->first_line, lines->last_line });
}

static size_t size_of(const struct java_method *method)
{
	return sizeof(*method) + array_bytes(&method->lines.entries);
}

static struct java_method *load(struct jvm *jvm, uint64_t address)
{
	const struct vm_structs *structs = &jvm->structs;
	struct jvm_memory *memory = &jvm->memory;
	const uint64_t misses = memory->misses;
	struct method_fields fields;
	const uint64_t identity = read_fields(jvm, address, &fields);
	const uint64_t used = structs->const_method.header_size + fields.code_size;
	const uint64_t size = fields.words * sizeof(uint64_t);
	const bool has_lines =
		memory_u8(memory, fields.const_method + structs->const_method.flags) &
		HAS_LINE_TABLE;
	const size_t table_size = has_lines && size > used ? MIN(size - used, LINE_TABLE_LIMIT) : 0;
	const uint16_t source_index = memory_u16(
		memory, structs->pool.source_index ? fields.pool + structs->pool.source_index
						   : fields.klass + structs->klass.source_index);
	const uint16_t class_hash = memory_u16(memory, fields.class_symbol + structs->symbol.hash);
	uint8_t table[LINE_TABLE_LIMIT];
	char source[SYMBOL_LIMIT];

	memory_read(memory, fields.const_method + used, table, table_size);
	read_pool_symbol(jvm, fields.pool, source_index, source);
	if (memory->misses != misses || !*fields.class_name || !*fields.name || size < used)
		return NULL;

	struct java_method *method = NEW(struct java_method);

	*method = (struct java_method){
		.life = lifetime_begin(memory),
		.identity = identity,
		.bytecodes = fields.const_method + structs->const_method.header_size,
		.bytecode_size = fields.code_size,
		.class_hash = class_hash,
		.lines = line_table_decode(cursor_over(table, table_size), structs->version),
	};
	method->function = add_function(jvm, &fields, source, &method->lines);
	jvm->bytes += size_of(method);
	return idmap_put(&jvm->methods, address)->pointer = method;
}

static void forget(struct jvm *jvm, uint64_t address, struct java_method *method)
{
	idmap_remove(&jvm->methods, address);
	jvm->bytes -= size_of(method);
	array_free(&method->lines.entries);
	free(method);
}

static enum verdict judge(struct jvm *jvm, uint64_t address, struct java_method *method)
{
	const uint64_t misses = jvm->memory.misses;
	struct method_fields fields;

	if (lifetime_is_known(&method->life, jvm->time))
		return method->life.ended ? VERDICT_UNKNOWN : VERDICT_VALID;
	return lifetime_judge(&method->life, &jvm->memory, jvm->time, misses,
			      read_fields(jvm, address, &fields) == method->identity);
}

static struct java_method *apply(struct jvm *jvm, uint64_t address, struct java_method *method,
				 enum verdict verdict)
{
	if (verdict == VERDICT_UNKNOWN)
		return NULL;
	if (verdict == VERDICT_REPLACED) {
		if (method)
			forget(jvm, address, method);
		method = load(jvm, address);
	}
	if (method)
		method->life.used = MAX(method->life.used, jvm->time);
	return method;
}

const struct java_method *method_find(struct jvm *jvm, uint64_t address)
{
	struct java_method *method = idmap_pointer(&jvm->methods, address);

	method = apply(jvm, address, method,
		       method ? judge(jvm, address, method) : VERDICT_REPLACED);
	if (!method)
		return NULL;
	if (jvm->leaf.method == address)
		return jvm->leaf.class_hash == method->class_hash ? method : NULL;
	return jvm->time > method->life.sure_since ? method : NULL;
}

const struct java_method *method_find_held(struct jvm *jvm, uint64_t address, uint64_t since)
{
	struct java_method *method = idmap_pointer(&jvm->methods, address);
	enum verdict verdict = VERDICT_REPLACED;

	if (method)
		verdict = !method->life.ended && method->life.seen >= since
				  ? VERDICT_VALID
				  : judge(jvm, address, method);
	return apply(jvm, address, method, verdict);
}

const struct java_method *method_seen_since(struct jvm *jvm, uint64_t address, uint64_t since)
{
	struct java_method *method = idmap_pointer(&jvm->methods, address);

	if (!method || method->life.ended || method->life.seen < since ||
	    method->life.seen > jvm->time)
		return NULL;
	return apply(jvm, address, method, VERDICT_VALID);
}

void methods_sweep(struct jvm *jvm, uint64_t since)
{
	for (size_t i = jvm->methods.entries.count; i--;) {
		const struct idmap_entry entry = jvm->methods.entries.items[i];
		struct java_method *method = entry.pointer;

		if (method->life.used < since)
			forget(jvm, entry.key, method);
	}
}
