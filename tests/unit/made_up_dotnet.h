/* A .NET process with one method, for whichever machine the including file walks. */
#pragma once

#include "runtime/dotnet_versions.h"
#include "runtime/interpreter.h"
#include "runtime/stack_walk.h"
#include "unit.h"

#define RUNTIME_ID (CODE_IS_FILE | 1)
#define PROCESS_ID (CODE_IS_FILE | 2)
#define ASSEMBLY_ID (CODE_IS_FILE | 3)
#define RUNTIME_PC 1
#define METHOD_ROW 7
#define CHANGED_AFTER_MS 100
#define METHOD_BYTES 16
#define JUMP_STUB 1 /* in place of a header */

/* A process with one heap of code. An address is an offset in this. */
struct memory {
	uint64_t unused, globals;
	uint64_t map[4]; /* every level leads to itself, and then serves as the fragment */
	uint64_t section[6], heap[6];
	uint32_t nibbles[2];
	uint64_t chunk[3], method, module[128];
	struct {
		uint64_t debug_info, unused[2], method;
		uint32_t nr_functions;
		union {
			struct dotnet_function function;
			struct dotnet_arm64_function arm64;
		};
	} header;
	uint32_t unwind_codes[4];
	struct {
		uint64_t header;
		uint8_t bytes[64];
	} code;
	/* The code has been interrupted, with a return address at the top of its stack. */
	_Alignas(16) uint64_t interrupted_pc;
	uint64_t stack[8];
};

#define AT(member) offsetof(struct memory, member)

static struct walk walk;

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	if (address > sizeof(struct memory) - size || size > sizeof(struct memory))
		return -1;
	memcpy(to, (const uint8_t *)memory + address, size);
	return 0;
}

/* The leaf is a signal handler in the runtime's file. */
static enum stop find_code(void *memory, uint64_t pc, struct found_code *ret)
{
	if (walk.depth)
		*ret = (struct found_code){ { PROCESS_ID, pc }, .is_generated = true };
	else
		*ret = (struct found_code){ { RUNTIME_ID, pc }, false, true, RULE_AT_ENTRY };
	ret->rule.flags = UNWIND_CALLER_INTERRUPTED | (UNWIND_ARM64 ? UNWIND_LR_AT_CFA : 0);
	return walk.depth < 2 ? STOP_NOT_YET : STOP_WHOLE;
}

static const struct interpreter *find_interpreter(void *memory, uint64_t code_id)
{
	static struct interpreter runtime = { .kind = INTERPRETER_DOTNET,
					      .segments = { { { 0, 2 * RUNTIME_PC } } } };

	runtime.dotnet = (struct dotnet_file){ *dotnet_layout_of(10, false), AT(globals) };
	return code_id == RUNTIME_ID ? &runtime : NULL;
}

static bool has_function(void *memory, uint64_t code_id)
{
	return true;
}

static struct mapped_file find_file(void *memory, uint64_t address)
{
	return (struct mapped_file){ ASSEMBLY_ID, CHANGED_AFTER_MS };
}

static struct memory in_method(void)
{
	struct memory m = {
		.globals = AT(map),
		.map = { AT(map), AT(code), AT(interrupted_pc), AT(section) },
		.section = { [DOTNET_SECTION_FLAGS / 8] = 2, [DOTNET_SECTION_HEAP / 8] = AT(heap) },
		.heap = { [DOTNET_HEAP_BASE / 8] = AT(code), [DOTNET_HEAP_MAP / 8] = AT(nibbles) },
		.nibbles = { 3U << 28 }, /* a start 8 bytes into the heap */
		.chunk = { AT(module) },
		.method = METHOD_ROW,
		.module = { [DOTNET_TYPE_MODULE / 8] = AT(module) },
		.header = { .method = AT(method),
			    .nr_functions = 1,
			    .function = { AT(code.bytes), AT(code.bytes) + METHOD_BYTES,
					  AT(unwind_codes) } },
		.unwind_codes = { 1 },
		.code = { AT(header), { 0x90, 0x90, 0xe8 } },
		.interrupted_pc = AT(code.bytes[1]),
		.stack = { AT(code.bytes[7]) },
	};

	m.module[dotnet_layout_of(10, false)->module_image / 8] = AT(module);
	return m;
}

static struct frame interrupted_frame(struct memory *m)
{
	static const struct stack_source_ops ops = { .read = unwind_read,
						     .find_code = find_code,
						     .find_interpreter = find_interpreter,
						     .has_function = has_function,
						     .find_file = find_file };

	walk.unwind =
		(struct unwind_state){ .pc = RUNTIME_PC, .regs[UNWIND_SP] = AT(interrupted_pc) };
#if UNWIND_ARM64
	walk.unwind.address_mask = UINT32_MAX;
	walk.unwind.regs[UNWIND_FP] = AT(stack[3]);
#endif
	unwind_begin(&walk.unwind);
	walk_reset(&walk, 1);
	stack_walk_with_runtimes(&walk, &ops, m, &(struct interpreted_settings){ 0 });
	assert_int_equal(walk.depth, 2);
	return walk_native_frame(&walk, 1);
}
