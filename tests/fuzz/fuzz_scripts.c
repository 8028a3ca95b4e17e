/*
 * The walk of a Ruby or Perl whose memory is the input, repeated over all addresses, so that every
 * pointer leads somewhere. The first byte picks the version, the next seven say where the native
 * frames lie, and the second word is the thread-local variable.
 */
#include "fuzz.h"
#include "naming/interleave.h"
#include "runtime/interpreter.h"
#include "runtime/perl_versions.h"
#include "runtime/ruby_versions.h"
#include "runtime/stack_walk.h"

#define MEMORY 0x10000
#define RUNTIME_ID (CODE_IS_FILE | 1)
#define OTHER_ID (CODE_IS_FILE | 2)
#define NR_FRAMES 7
#define MOST_READS 150000 /* a walk that reads more has lost one of its bounds */

enum place {
	IN_LOOP = 1,
	IN_CALLER, /* of the loop */
	IN_HELPER,
	IN_OTHER_FILE,
	IN_GENERATED_CODE,
	NR_PLACES
};

struct process {
	struct cursor memory;
	struct interpreter runtime;
	struct walk walk;
	size_t nr_reads;
};

static int unwind_read(const void *source, __u64 address, void *to, __u32 size)
{
	struct process *p = (struct process *)source;

	require(++p->nr_reads <= MOST_READS);
	for (uint32_t i = 0; i < size; i++)
		((uint8_t *)to)[i] = p->memory.data[(address - MEMORY + i) % p->memory.size];
	return address < MEMORY;
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	struct process *p = source;
	enum place place = p->memory.data[1 + p->walk.depth % NR_FRAMES] % NR_PLACES;
	bool is_own = place < IN_OTHER_FILE;

	*ret = (struct found_code){ { is_own ? RUNTIME_ID : OTHER_ID, place },
				    place == IN_GENERATED_CODE,
				    is_own,
				    RULE_AT_ENTRY };
	return p->walk.depth < NR_FRAMES ? STOP_NOT_YET : STOP_WHOLE;
}

static bool calls_generated_code(void *source, struct frame frame)
{
	return true;
}

static const struct interpreter *find_interpreter(void *source, uint64_t code_id)
{
	return code_id == RUNTIME_ID ? &((struct process *)source)->runtime : NULL;
}

static bool has_function(void *source, uint64_t code_id)
{
	return code_id % 4;
}

static int add_function(void *source, const struct code_record *record, size_t size)
{
	scoped(interpreted_frame_free) struct interpreted_frame frame = { 0 };

	interpreter_describe(cursor_new(record, size), 1, true, &frame);
	require(strlen(frame.name.items) == frame.name.count - 1);
	require(strlen(frame.source_path.items) == frame.source_path.count - 1);
	return 0;
}

static struct interpreter make_runtime(uint8_t mode)
{
	static const unsigned int rubies[] = { 301, 302, 303, 304, 400 };
	const struct thread_local_route variable = { .model = THREAD_LOCAL_FIXED };
	struct interpreter runtime = { .segments = { { { 0, NR_PLACES } } },
				       .loop = { { IN_LOOP, 1 }, { RUBY_JIT_OFFSET, 1 } } };

	if (mode & 0x80) {
		runtime.kind = INTERPRETER_PERL;
		runtime.perl = (struct perl_file){ *perl_layout_of(36, mode & 1),
						   variable,
						   MEMORY + 8,
						   MEMORY + 16,
						   { { IN_CALLER, 1 } } };
	} else {
		runtime.kind = INTERPRETER_RUBY;
		runtime.ruby =
			(struct ruby_file){ *ruby_layout_of(rubies[mode % ARRAY_SIZE(rubies)]),
					    { variable, 2 },
					    MEMORY + 16,
					    IN_CALLER,
					    1 };
	}
	return runtime;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct stack_source_ops ops = { unwind_read,	   find_code,
						     calls_generated_code, find_interpreter,
						     has_function,	   add_function };
	const struct interpreted_settings settings = { .thread_pointer = MEMORY + 8,
						       .budget_ns = UINT32_MAX,
						       .with_lines = true };
	scoped(vec_free) frame_vec callers = { 0 };
	static struct process p;

	if (size <= NR_FRAMES)
		return 0;
	p.memory = cursor_new(data, size);
	p.runtime = make_runtime(data[0]);
	p.nr_reads = 0;
	/* This pc gives the file a load bias of 0, if the leaf is in its loop. */
	p.walk.unwind = (struct unwind_state){ .pc = IN_LOOP, .regs[UNWIND_SP] = MEMORY };
	unwind_begin(&p.walk.unwind);
	walk_reset(&p.walk, 1);
	stack_walk_with_runtimes(&p.walk, &ops, &p, &settings);
	require(stack_walk_interpreters(&p.walk, &ops, &p, &settings) == 0);
	require(p.walk.nr_interpreted <= MAX_INTERPRETER_ENTRIES);
	if (p.walk.depth)
		interleave(p.walk.callers, p.walk.depth - 1 + p.walk.nr_interpreted, &callers);
	return 0;
}
