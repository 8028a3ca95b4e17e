#include "fixture.h"
#include "made_up_dotnet.h"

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
					      ".asciz \"@(#)Version 8.0.1\""),
				problem);
}

TEST(dotnet_has_the_offsets_of_its_machine)
{
	const char *problem = NULL;
	struct interpreter x86 = find_runtime("", &problem),
			   arm = find_runtime(FOR_ARM64, &problem);

	assert_null(problem);
	assert_int_equal(arm.kind, INTERPRETER_DOTNET);
	assert_int_equal(x86.dotnet.layout.module_image, dotnet_layout_of(8, false)->module_image);
	assert_int_equal(arm.dotnet.layout.module_image, dotnet_layout_of(8, true)->module_image);
	assert_int_not_equal(arm.dotnet.layout.module_image, x86.dotnet.layout.module_image);
}
