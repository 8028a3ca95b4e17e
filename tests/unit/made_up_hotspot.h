/*
 * A JVM that exists only as memory: the tables of its libjvm.so, one heap of code, methods, and a
 * stack. The unit tests and the fuzzer share it. Calls are made outermost first.
 */
#pragma once

#include "runtime/hotspot_layout.h"
#include "runtime/stack_walk.h"

#define JVM_START 0x7f0000000000 /* where libjvm.so is loaded */
#define JVM_BYTES (256 << 10)
#define JVM_FRAME_BYTES 48 /* of each compiled frame */

/* Offsets in the code of each compiled method. */
enum {
	JVM_AT_ENTRY = 0,	/* push %rbp */
	JVM_AT_SUB = 1,		/* sub $n,%rsp */
	JVM_AT_FIRST_CALL = 16, /* after a call in all of the methods */
	JVM_AT_BETWEEN = 20,
	JVM_AT_SECOND_CALL = 32, /* after one in all but the innermost */
	JVM_AT_POP = 44,	 /* pop %rbp */
	JVM_AT_RET = 45,
	JVM_AT_DEOPT_HANDLER = 64,
};

struct made_up_jvm {
	uint8_t memory[JVM_BYTES];
	struct interpreter file;
	uint64_t data, code; /* the next free addresses */
	uint64_t pc, sp, fp;
	uint64_t method, blob; /* the last that were made */
	uint64_t thread, call_stub;
	int read_error; /* that hotspot_read_layout() meets */
	bool with_lines;
	struct walk_cache *cache; /* NULL, or freed with the JVM */

	VEC(byte_vec) records;
	size_t nr_reads;
	struct walk walk; /* last, as its size differs in a file for the other machine */
};

static int unwind_read(const void *source, __u64 address, void *to, __u32 size)
{
	struct made_up_jvm *jvm = (struct made_up_jvm *)source;

	jvm->nr_reads++;
	if (size > JVM_BYTES || address - JVM_START > JVM_BYTES - size)
		return -1;
	memcpy(to, &jvm->memory[address - JVM_START], size);
	return 0;
}

/* The version is 17 or 21. It stands in the outermost native frame. */
struct made_up_jvm *jvm_new(unsigned int version);
void jvm_free(struct made_up_jvm *jvm);
DEFINE_CLEANUP(struct made_up_jvm *, jvm_free)

/* Fills jvm->file from the tables as they now are, and returns as hotspot_read_layout() does. */
int jvm_read_layout(struct made_up_jvm *jvm, const char **problem);

void jvm_put(struct made_up_jvm *jvm, uint64_t address, uint64_t value, size_t size);
uint64_t jvm_get(const struct made_up_jvm *jvm, uint64_t address);

/* Makes or remakes jvm->method. Its line is 7 from bytecode 0, and 300 from bytecode 5. */
void jvm_define(struct made_up_jvm *jvm, const char *class, const char *name);

void jvm_call_native(struct made_up_jvm *jvm);
void jvm_enter_java(struct made_up_jvm *jvm);

/* Each letter is a method of the class p/C. A compiled one has the others inlined into it. */
void jvm_call_interpreted(struct made_up_jvm *jvm, char name);
void jvm_call_compiled(struct made_up_jvm *jvm, const char *names);

/* Enters a stub that has no frame. */
void jvm_call_stub(struct made_up_jvm *jvm, const char *name);

/* Where an offset in the code of jvm->blob is. */
uint64_t jvm_code_address(const struct made_up_jvm *jvm, uint64_t offset);

extern const struct stack_source_ops jvm_ops;

/*
 * Spells a stack outermost first, with spaces between: '.' for a native frame, '?' for generated
 * code with no name, and the others' names. The caller frees it.
 */
char *jvm_spell(const struct made_up_jvm *jvm, struct frame leaf, const struct frame *callers,
		uint32_t depth);

/* Walks the stack, and spells it. */
char *jvm_walk(struct made_up_jvm *jvm);
