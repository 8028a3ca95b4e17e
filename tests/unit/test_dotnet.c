#include "fixture.h"
#include "runtime/dotnet_versions.h"
#include "runtime/interpreter.h"
#include "runtime/stack_walk.h"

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
		struct dotnet_function function;
	} header;
	uint8_t unwind_codes[8];
	struct {
		uint64_t header;
		uint8_t bytes[64];
	} code;
	/* The code has been interrupted, with a return address at the top of its stack. */
	_Alignas(16) uint64_t interrupted_pc;
	uint64_t stack[4];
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
	ret->rule.flags = UNWIND_CALLER_INTERRUPTED;
	return walk.depth < 2 ? STOP_NOT_YET : STOP_WHOLE;
}

static const struct interpreter *find_interpreter(void *memory, uint64_t code_id)
{
	static struct interpreter runtime = { .kind = INTERPRETER_DOTNET,
					      .segments = { { { 0, 2 * RUNTIME_PC } } } };

	runtime.dotnet = (struct dotnet_file){ *dotnet_layout_of(10), AT(globals) };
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

	m.module[dotnet_layout_of(10)->module_image / 8] = AT(module);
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
	unwind_begin(&walk.unwind);
	walk_reset(&walk, 1);
	stack_walk_with_runtimes(&walk, &ops, m, &(struct interpreted_settings){ 0 });
	assert_int_equal(walk.depth, 2);
	return walk_native_frame(&walk, 1);
}

TEST(dotnet_method_is_its_assembly_and_row)
{
	struct memory m = in_method();
	struct frame frame = interrupted_frame(&m);

	assert_int_equal(frame.code_id, ASSEMBLY_ID);
	assert_int_equal(dotnet_row_of(frame.offset), METHOD_ROW);
	assert_int_equal(dotnet_age_ms(dotnet_age_of(frame.offset)), 64);
}

TEST(dotnet_stub_is_left_by_the_return_address_at_the_top)
{
	struct memory in_heap = in_method(), elsewhere = in_method();

	in_heap.code.header = JUMP_STUB;
	elsewhere.section[DOTNET_SECTION_FLAGS / 8] = 0;
	assert_int_equal(interrupted_frame(&in_heap).code_id >> 62, CODE_IS_FUNCTION >> 62);
	assert_int_equal(interrupted_frame(&elsewhere).code_id >> 62, CODE_IS_FUNCTION >> 62);
	assert_int_equal(walk.unwind.pc, elsewhere.stack[0]);
}

/* In a method's frame, that address may be left over from a call that has returned. */
TEST(dotnet_method_that_cannot_be_read_is_no_stub)
{
	struct memory no_start = in_method(), no_codes = in_method();

	no_start.nibbles[0] = 0;
	no_codes.header.function.unwind_info = UINT32_MAX;
	assert_int_equal(interrupted_frame(&no_start).code_id, PROCESS_ID);
	assert_int_equal(interrupted_frame(&no_codes).code_id, PROCESS_ID);
}

static struct interpreter find_runtime(const char *flags, const char **problem)
{
	return interpreter_find(fixture_build(flags, FUNCTION("f", "ret"), ".data",
					      ".globl g_dacTable", ".type g_dacTable,@object",
					      "g_dacTable: .quad 0", ".size g_dacTable,8",
					      ".asciz \"@(#)Version 10.0.1\""),
				problem);
}

TEST(dotnet_on_arm64_is_declined_with_the_reason)
{
	const char *problem = NULL;

	assert_int_equal(find_runtime("", &problem).kind, INTERPRETER_DOTNET);
	assert_int_equal(find_runtime(FOR_ARM64, &problem).kind, INTERPRETER_NONE);
	assert_non_null(strstr(problem, ".NET is read only on x86-64"));
}
