/*
 * A process that exists only as memory, for stack_walk(): a stack, generated code, and up to two
 * CPythons with their objects as the table of versions lays them out. The unit tests and the
 * fuzzer share it. Calls are made outermost first.
 */
#pragma once

#include "base/cursor.h"
#include "naming/interleave.h"
#include "runtime/interpreter.h"
#include "runtime/stack_walk.h"

#define MEMORY_START 0x7f0000000000
#define MEMORY_BYTES (1 << 20)
#define FRAME_BYTES 128

/* Each file has two executable segments, which lie at different distances from their offsets. */
enum made_up_file {
	FILE_C,
	FILE_PYTHON,
	FILE_OTHER_PYTHON,
	NR_FILES
};
#define CODE_ID_OF(file) (CODE_IS_FILE | ((file) + 1))
#define CODE_ID_GENERATED CODE_ID_OF(NR_FILES)

/* What lies at each of these offsets in every file. */
enum made_up_code {
	AT_START = 0x100, /* the outermost function */
	AT_HELPER = 0x200,
	AT_SIGRETURN = 0x300,
	AT_NO_TABLE = 0x400,
	AT_LOOP = 0x1100, /* in the second segment */
};

struct made_up_python {
	struct interpreter file;
	uint64_t interpreter, thread, code_type;
	uint64_t frame, cframe; /* the innermost */
};

struct made_up_function {
	uint64_t code_id;
	byte_vec record;
};

struct made_up_process {
	uint8_t memory[MEMORY_BYTES];
	uint64_t heap; /* the next free address */
	uint64_t pc, sp, fp, r9, r10, r14;
	struct made_up_python pythons[NR_FILES];
	struct interpreted_settings settings;
	bool refuses_functions;
	bool refuses_guesses;
	bool has_runtimes; /* that name frames as they step */

	/* These come of a walk. */
	struct walk walk;
	VEC(struct made_up_function) functions;
	size_t nr_reads;
};

static int unwind_read(const void *source, __u64 address, void *to, __u32 size)
{
	struct made_up_process *p = (struct made_up_process *)source;

	p->nr_reads++;
	if (address - MEMORY_START > MEMORY_BYTES - size)
		return -1;
	memcpy(to, &p->memory[address - MEMORY_START], size);
	return 0;
}

/* It stands in AT_START of FILE_C. Both Pythons are 3.minor, and have one thread with no frames. */
struct made_up_process *made_up_new(unsigned int minor);
void made_up_free(struct made_up_process *p);
DEFINE_CLEANUP(struct made_up_process *, made_up_free)

uint64_t made_up_alloc(struct made_up_process *p, size_t size);
void made_up_put(struct made_up_process *p, uint64_t address, uint64_t word);
uint64_t made_up_get(const struct made_up_process *p, uint64_t address);
uint64_t made_up_address(enum made_up_file file, enum made_up_code code);

/* Enters a function whose frame has FRAME_BYTES. */
void made_up_call(struct made_up_process *p, enum made_up_file file, enum made_up_code code);

/* Enters generated code, which then has `frame_bytes` below its return address. */
void made_up_call_generated(struct made_up_process *p, const char *code, size_t size,
			    size_t frame_bytes);

/* Calls into Python from C. Each letter is a function, called by the one before it. */
void made_up_call_python(struct made_up_process *p, enum made_up_file file, const char *names);

/* Adds a thread state before the others. Returns its address. */
uint64_t made_up_add_thread(struct made_up_process *p, enum made_up_file file, uint64_t pthread);

/* Adds a subinterpreter, in which the calls that follow run. */
void made_up_add_interpreter(struct made_up_process *p, enum made_up_file file);

/* Most of the memory is zeros that nothing reads, so damage is aimed at the other words. */
u64_vec made_up_used_words(const struct made_up_process *p);

/*
 * For fuzzers. By each few bytes of the input, a word at or just after one that is in use gets
 * another's value, which makes circles, or any number.
 */
void made_up_damage(struct made_up_process *p, struct cursor input);

/* Walks the native frames and then the interpreters', and returns as the second does. */
int made_up_walk(struct made_up_process *p);

/* After a walk: the frames that a user sees, outermost first. */
frame_vec made_up_frames(struct made_up_process *p);

/* A frame of an interpreted function, which must have been sent. Its strings are in *storage. */
struct frame_info made_up_describe(const struct made_up_process *p, struct frame frame,
				   struct interpreted_frame *storage);

/*
 * After a walk: the stack as a user sees it, outermost first. It has functions with their lines, a
 * '.' for C, a '-' for the runtime's file, and a '?' for generated code that has no name. It is
 * valid until the next call.
 */
const char *made_up_spell(struct made_up_process *p);

/* NULL if it was not sent. */
const byte_vec *made_up_find_function(const struct made_up_process *p, uint64_t code_id);
