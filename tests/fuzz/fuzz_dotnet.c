/*
 * The walk of a .NET process whose memory is the input, repeated over all addresses, so that every
 * pointer leads somewhere. The leaf is in the runtime's file, and all other code is generated.
 */
#include "fuzz.h"
#include "runtime/dotnet_versions.h"
#include "runtime/interpreter.h"
#include "runtime/stack_walk.h"

#define RUNTIME_ID (CODE_IS_FILE | 1)
#define PROCESS_ID (CODE_IS_FILE | 2)
#define ASSEMBLY_ID (CODE_IS_FILE | 3)
#define RUNTIME_PC 1
#define MOST_READS_FOR_A_FRAME 5000 /* a walk that reads more has lost one of its bounds */
#define MOST_FRAMES 4

struct process {
	struct cursor memory;
	struct interpreter runtime;
	struct walk walk;
	size_t nr_reads;
};

static int unwind_read(const void *source, __u64 address, void *to, __u32 size)
{
	struct process *p = (struct process *)source;

	require(++p->nr_reads <= MOST_READS_FOR_A_FRAME);
	for (uint32_t i = 0; i < size; i++)
		((uint8_t *)to)[i] = p->memory.data[(address + i) % p->memory.size];
	return address >> 56 == UINT8_MAX;
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	struct process *p = source;

	p->nr_reads = 0;
	if (p->walk.depth)
		*ret = (struct found_code){ { PROCESS_ID, pc }, .is_generated = true };
	else
		*ret = (struct found_code){ { RUNTIME_ID, pc }, false, true, RULE_AT_ENTRY };
	if (p->memory.data[0] & 1)
		ret->rule.flags = UNWIND_CALLER_INTERRUPTED;
	return p->walk.depth < MOST_FRAMES ? STOP_NOT_YET : STOP_WHOLE;
}

static const struct interpreter *find_interpreter(void *source, uint64_t code_id)
{
	return code_id == RUNTIME_ID ? &((struct process *)source)->runtime : NULL;
}

static bool has_function(void *source, uint64_t code_id)
{
	return false;
}

static int add_function(void *source, const struct code_record *record, size_t size)
{
	scoped(interpreted_frame_free) struct interpreted_frame frame = { 0 };

	interpreter_describe(cursor_new(record, size), 0, true, &frame);
	require(frame.name.count > 1 && strlen(frame.name.items) == frame.name.count - 1);
	return 0;
}

static struct mapped_file find_file(void *source, uint64_t address)
{
	return (struct mapped_file){ address % 2 ? 0 : ASSEMBLY_ID, address >> 8 };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct stack_source_ops ops = { .read = unwind_read,
						     .find_code = find_code,
						     .find_interpreter = find_interpreter,
						     .has_function = has_function,
						     .add_function = add_function,
						     .find_file = find_file };
	static struct process p;

	if (!size)
		return 0;
	p.memory = cursor_new(data, size);
	p.runtime = (struct interpreter){
		.kind = INTERPRETER_DOTNET,
		.segments = { { { 0, 2 * RUNTIME_PC } } },
		.dotnet = { *dotnet_layout_of(data[0] & 2 ? 8 : 10, UNWIND_ARM64), 8 }
	};
	p.walk.unwind = (struct unwind_state){ .pc = RUNTIME_PC, .regs[UNWIND_SP] = 16 };
#if UNWIND_ARM64
	p.walk.unwind.address_mask = UINT64_MAX;
#endif
	unwind_begin(&p.walk.unwind);
	walk_reset(&p.walk, 1);
	stack_walk_with_runtimes(&p.walk, &ops, &p,
				 &(struct interpreted_settings){ .with_lines = true });
	return 0;
}
