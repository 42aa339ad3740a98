/* The blobs of a JVM's code cache: its compiled methods, stubs and interpreter. */
#pragma once

#include "sources/symbolize/hotspot/debug_info.h"
#include "sources/symbolize/hotspot/jvm.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_NMETHOD,
	BLOB_INTERPRETER,
	BLOB_ADAPTERS,	     /* move the arguments and the return address, and jump on */
	BLOB_DISPATCH_STUBS, /* only jump on; more are added to the blob as time passes */
};

/* A piece of the interpreter. */
struct codelet {
	uint32_t start, end; /* in its blob's code */
	bool is_method_entry;
};

struct code_blob {
	struct lifetime life;
	enum blob_kind kind;
	uint64_t address, identity, loaded;
	uint64_t code_start;
	uint8_t *code;
	uint32_t code_size;
	int32_t frame_size; /* in bytes, with the return address; 0 if unknown */
	char name[64];
	ARRAY(struct codelet) codelets;

	/* Of an nmethod. */
	uint32_t compile_id;
	uint32_t stubs;	 /* where its instructions end, and its trampolines and handlers begin */
	int32_t orig_pc; /* where a deoptimized frame keeps the return address, from its sp */
	uint64_t method, deopt_handlers[2];
	struct nmethod_info info;

	ARRAY(uint64_t) sites; /* their keys in the JVM's map */
	size_t bytes;	       /* with those sites */
};

bool code_cache_contains(struct jvm *jvm, uint64_t address);
/* The blob that held the address when the sample was taken; or NULL. It may forget others. */
struct code_blob *blob_find(struct jvm *jvm, uint64_t address);
/* Whether it is still there, and so holds its methods. It may need a fetch. */
bool blob_holds_methods(struct jvm *jvm, const struct code_blob *blob);
/* Forgets those that no sample has had since that time, with their sites. */
void blobs_sweep(struct jvm *jvm, uint64_t since);
/* Of the stub at that address in the blob. */
void blob_stub_name(struct jvm *jvm, const struct code_blob *blob, uint64_t address, char *name,
		    size_t size);

/* The quick part of blob_find: true if the blob is known to hold for the sample. */
static inline bool blob_is_current(const struct jvm *jvm, struct code_blob *blob)
{
	const bool is_current =
		jvm->leaf.blob == blob->address && blob->kind == BLOB_NMETHOD
			? jvm->leaf.compile_id == blob->compile_id
			: lifetime_is_known(&blob->life, jvm->time) && !blob->life.ended;

	if (is_current)
		blob->life.used = MAX(blob->life.used, jvm->time);
	return is_current;
}
