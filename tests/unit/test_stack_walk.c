#include "made_up_process.h"
#include "unit.h"

#define PROCESS scoped(made_up_free_p) struct made_up_process *p = made_up_new(12)
#define STUB "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"

static enum stop walk(struct made_up_process *p)
{
	assert_int_equal(made_up_walk(p), 0);
	return p->walk.stop;
}

static void assert_frame(const struct made_up_process *p, uint32_t index, uint64_t code_id,
			 uint64_t offset)
{
	assert_true(index < p->walk.depth);
	assert_int_equal(walk_native_frame(&p->walk, index).code_id, code_id);
	assert_int_equal(walk_native_frame(&p->walk, index).offset, offset);
}

static void call_with_frame_pointer(struct made_up_process *p)
{
	made_up_call_generated(p, BYTES("\x90"), 40);
	made_up_put(p, p->sp + 32, p->fp);
	p->fp = p->sp + 32;
}

TEST(walk_gives_the_leaf_and_then_each_call_with_its_stack_pointer)
{
	PROCESS;

	made_up_call(p, FILE_C, AT_HELPER);
	made_up_call(p, FILE_C, AT_LOOP);
	assert_int_equal(walk(p), STOP_WHOLE);
	assert_int_equal(p->walk.depth, 3);
	assert_frame(p, 0, CODE_ID_OF(FILE_C), AT_LOOP);
	assert_frame(p, 1, CODE_ID_OF(FILE_C), AT_HELPER - 1);
	assert_frame(p, 2, CODE_ID_OF(FILE_C), AT_START - 1);
	assert_int_equal(p->walk.stack_pointers[2], p->sp + 2 * FRAME_BYTES);
}

TEST(walk_keeps_a_frame_without_a_table_and_its_registers)
{
	PROCESS;

	made_up_call(p, FILE_C, AT_NO_TABLE);
	made_up_call(p, FILE_C, AT_HELPER);
	assert_int_equal(walk(p), STOP_NO_TABLE);
	assert_int_equal(p->walk.depth, 2);
	assert_int_equal(p->walk.unwind.pc, made_up_address(FILE_C, AT_NO_TABLE));
	assert_int_equal(p->walk.unwind.regs[UNWIND_SP], p->sp + FRAME_BYTES);
}

TEST(walk_records_no_frame_for_an_address_that_is_not_code)
{
	PROCESS;

	p->pc = 0x10;
	made_up_call(p, FILE_C, AT_HELPER);
	assert_int_equal(walk(p), STOP_BAD_ADDRESS);
	assert_int_equal(p->walk.depth, 1);
	p->sp = MEMORY_START + MEMORY_BYTES;
	assert_int_equal(walk(p), STOP_UNREADABLE_STACK);
}

TEST(walk_is_whole_at_the_greatest_depth_and_too_deep_beyond)
{
	PROCESS;

	for (int i = 1; i < MAX_USER_FRAMES; i++)
		made_up_call(p, FILE_C, AT_HELPER);
	assert_int_equal(walk(p), STOP_WHOLE);
	made_up_call(p, FILE_C, AT_HELPER);
	assert_int_equal(walk(p), STOP_TOO_DEEP);
	assert_int_equal(p->walk.depth, MAX_USER_FRAMES);
}

TEST(walk_moves_neither_a_signal_trampoline_nor_the_frame_it_interrupted)
{
	PROCESS;
	uint64_t pc, sp;

	made_up_call(p, FILE_C, AT_HELPER);
	pc = p->pc;
	sp = p->sp;
	p->sp -= 1024;
	p->pc = made_up_address(FILE_C, AT_SIGRETURN);
	made_up_put(p, p->sp + 160, sp);
	made_up_put(p, p->sp + 168, pc);
	made_up_call(p, FILE_C, AT_LOOP);
	assert_int_equal(walk(p), STOP_WHOLE);
	assert_frame(p, 1, CODE_ID_OF(FILE_C), AT_SIGRETURN);
	assert_frame(p, 2, CODE_ID_OF(FILE_C), AT_HELPER);
}

TEST(walk_follows_the_frame_pointers_of_generated_code_if_the_source_agrees)
{
	PROCESS;

	made_up_call(p, FILE_C, AT_HELPER);
	call_with_frame_pointer(p);
	call_with_frame_pointer(p);
	assert_int_equal(walk(p), STOP_WHOLE);
	assert_frame(p, 0, CODE_ID_GENERATED, p->pc);
	assert_frame(p, 2, CODE_ID_OF(FILE_C), AT_HELPER - 1);
	p->refuses_guesses = true;
	assert_int_equal(walk(p), STOP_BAD_FRAME);
	assert_int_equal(p->walk.depth, 2);
}

/* The frame pointer is that of an outer function, and would skip AT_HELPER. */
TEST(walk_lets_a_runtime_step_out_of_its_own_code_first)
{
	static const struct {
		size_t at, frame_bytes;
	} instructions[] = { { 0, 0 }, { 4, 8 }, { 6, 8 }, { 10, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		PROCESS;

		call_with_frame_pointer(p);
		made_up_call(p, FILE_C, AT_HELPER);
		made_up_call_generated(p, BYTES(STUB), instructions[i].frame_bytes);
		p->pc += instructions[i].at;
		assert_int_equal(walk(p), STOP_WHOLE);
		assert_int_equal(p->walk.depth, 4);
		assert_frame(p, 1, CODE_ID_OF(FILE_C), AT_HELPER - 1);
	}
}

#define V8_BUILDS "\x55\x48\x89\xe5"
#define NODE_18_ENTRY "\x48\x8b\x59\xa0\xf6\x43\x0f\x01\x74\x05\xe9\xb1\x09\x40\xfc" V8_BUILDS
#define NODE_20_ENTRY "\x48\x8b\x59\xf8\xf6\x43\x35\x01\x0f\x85\xf2\x85\xe3\x1f" V8_BUILDS
#define TURBOFAN_EXIT "\x48\x83\xf9\x03\x7f\x03\xc2\x18\x00\x41\x5a\x48\x8d\x24\xcc\x41\x52\xc3"
#define MAGLEV_EXIT \
	"\x49\x83\xf8\x02\x0f\x8f\x03\x00\x00\x00\xc2\x10\x00\x41\x59\x4a\x8d\x24\xc4\x41\x51\xc3"

/* The frame pointer is that of the caller, and would skip it. */
TEST(walk_keeps_the_caller_at_each_instruction_of_v8_that_has_no_frame)
{
	static const struct {
		const char *code;
		size_t size, nr_starts, starts[7];
		size_t popped_from, popped_to; /* where the return address is in a register */
		bool is_in_r9;
	} codes[] = {
		{ BYTES(NODE_18_ENTRY), 4, { 0, 4, 8, 15 } },
		{ BYTES(NODE_20_ENTRY), 4, { 0, 4, 8, 14 } },
		{ BYTES(TURBOFAN_EXIT), 7, { 0, 4, 6, 9, 11, 15, 17 }, 11, 17 },
		{ BYTES(MAGLEV_EXIT), 7, { 0, 4, 10, 13, 15, 19, 21 }, 15, 21, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		for (size_t n = 0; n < codes[i].nr_starts; n++) {
			PROCESS;
			size_t at = codes[i].starts[n];

			call_with_frame_pointer(p);
			made_up_call(p, FILE_C, AT_HELPER);
			call_with_frame_pointer(p);
			made_up_call_generated(p, codes[i].code, codes[i].size, 0);
			p->pc += at;
			if (at >= codes[i].popped_from && at < codes[i].popped_to) {
				*(codes[i].is_in_r9 ? &p->r9 : &p->r10) = made_up_get(p, p->sp);
				p->sp += 8;
			}
			assert_int_equal(walk(p), STOP_WHOLE);
			assert_int_equal(p->walk.depth, 5);
			assert_frame(p, 2, CODE_ID_OF(FILE_C), AT_HELPER - 1);
		}
	}
}

TEST(walk_follows_the_frame_pointer_at_a_comparison_that_leads_to_no_return)
{
	PROCESS;

	made_up_call(p, FILE_C, AT_HELPER);
	made_up_call_generated(p, BYTES("\x48\x83\xf9\x03\x7f\x03\x5d\xc2\x18\x00"), 40);
	made_up_put(p, p->sp + 32, p->fp);
	p->fp = p->sp + 32;
	assert_int_equal(walk(p), STOP_WHOLE);
	assert_frame(p, 1, CODE_ID_OF(FILE_C), AT_HELPER - 1);
}
