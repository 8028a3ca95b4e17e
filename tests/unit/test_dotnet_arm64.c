/* .NET's walker for arm64, on a machine that is not that. */
#include "runtime/other_machine.h"

#if UNWIND_ARM64
#include "made_up_dotnet.h"

#define END_CODES 0xe4e4e4e4
#define BL 0x94000000
#define LDP_FROM_SP 0xa94153f3
#define MOV_TO_X17 0xd2840211

/* Where the return address is found. The leaf leaves stack[0] in lr, and sp at stack[2]. */
enum source {
	BY_LR = 0,
	BY_SP = 3,
	BY_FP = 4
};

static struct memory at_instruction(uint32_t nth, uint32_t head, uint32_t a, uint32_t b, uint32_t c)
{
	struct memory m = in_method();

	m.header.arm64.unwind_info = AT(unwind_codes);
	memcpy(m.unwind_codes, (uint32_t[]){ head, a, b, c }, sizeof(m.unwind_codes));
	m.interrupted_pc = AT(code.bytes) + nth * sizeof(uint32_t);
	for (size_t i = 0; i < ARRAY_SIZE(m.stack); i++)
		m.stack[i] = 1000 + i;
	return m;
}

static void assert_caller(struct memory m, enum source source)
{
	assert_int_equal(interrupted_frame(&m).code_id, ASSEMBLY_ID);
	assert_int_equal(walk.unwind.pc, m.stack[source]);
}

/* The codes are for: stp fp, lr, [sp, -32]!; another; mov fp, sp. */
TEST(dotnet_arm64_finds_the_caller_at_each_instruction)
{
	static const enum source sources[] = {
		BY_LR, BY_SP, BY_SP, BY_FP,	   /* the prologue */
		BY_SP, BY_SP, BY_LR, BY_FP, BY_FP, /* an epilogue */
		BY_FP, BY_SP, BY_SP, BY_LR, BY_FP, /* one that begins by setting sp */
	};

	for (uint32_t i = 0; i < ARRAY_SIZE(sources); i++)
		assert_caller(at_instruction(i, 14 | 2 << 22 | 1 << 27, 4 | 1 << 22, 9, 0xe483e3e1),
			      sources[i]);
}

/* The codes are for: stp fp, lr, [sp, -32]! */
TEST(dotnet_arm64_finds_a_last_epilogue_that_is_not_listed)
{
	static const enum source sources[] = { BY_LR, BY_SP, BY_SP, BY_LR };

	for (uint32_t i = 0; i < ARRAY_SIZE(sources); i++)
		assert_caller(at_instruction(i, 4 | 1 << 21 | 1 << 27, 0xe4e4e483, 0, 0),
			      sources[i]);
}

TEST(dotnet_arm64_names_no_method_with_unknown_codes_or_beyond_its_end)
{
	struct memory unknown = at_instruction(2, 4 | 1 << 27, 0xe4e4e4e7, 0, 0);
	struct memory beyond = at_instruction(4, 4 | 1 << 27, END_CODES, 0, 0);

	assert_int_equal(interrupted_frame(&unknown).code_id, PROCESS_ID);
	assert_int_equal(interrupted_frame(&beyond).code_id, PROCESS_ID);
}

TEST(dotnet_arm64_without_codes_trusts_fp_only_in_the_body)
{
	struct memory m = at_instruction(13, 0, 0, 0, 0);

	m.header.arm64.unwind_info = UINT32_MAX;
	assert_caller(m, BY_FP);
	memcpy(&m.code.bytes[12 * sizeof(uint32_t)], &(uint32_t){ LDP_FROM_SP }, sizeof(uint32_t));
	assert_int_equal(interrupted_frame(&m).code_id, PROCESS_ID);
	memcpy(&m.code.bytes[12 * sizeof(uint32_t)], &(uint32_t){ MOV_TO_X17 }, sizeof(uint32_t));
	assert_int_equal(interrupted_frame(&m).code_id, PROCESS_ID);
}

TEST(dotnet_arm64_stub_is_left_by_the_link_register)
{
	struct memory m = at_instruction(0, 0, 0, 0, 0);

	m.code.header = JUMP_STUB;
	m.stack[BY_LR] = AT(code.bytes[4]);
	memcpy(m.code.bytes, &(uint32_t){ BL }, sizeof(uint32_t));
	assert_int_equal(interrupted_frame(&m).code_id >> 62, CODE_IS_FUNCTION >> 62);
	assert_int_equal(walk.unwind.pc, m.stack[BY_LR]);
}
#endif
