/* The step for arm64, compiled for whatever machine runs the tests. */
#define UNWIND_ARM64 1

#include "unit.h"
#include "unwind/arm64_frame.h"
#include "unwind_step.h"

#define BASE 0x10000
#define LINK 0x4000
#define SIGNATURE 0x002a000000000000

/* A target that has one page of memory, with sp at its start. */
struct target {
	struct unwind_state state;
	uint64_t words[512];
};

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	const struct target *t = memory;

	if (address - BASE > sizeof(t->words) - size)
		return -1;
	memcpy(to, (const char *)t->words + (address - BASE), size);
	return 0;
}

static struct target new_target(uint64_t fp)
{
	struct target t = { .state = { .pc = 0x500, .address_mask = (1ULL << 48) - 1 } };

	t.state.regs[ARM64_FP] = fp;
	t.state.regs[ARM64_LR] = LINK | SIGNATURE;
	t.state.regs[ARM64_SP] = BASE;
	for (size_t i = 0; i < ARRAY_SIZE(t.words); i++)
		t.words[i] = 1000 + i;
	unwind_begin_in_kernel_order(&t.state);
	return t;
}

static enum stop step(struct target *t, struct arm64_frame frame)
{
	struct unwind_rule rule = arm64_frame_to_rule(&frame);

	return unwind_step(&t->state, t, &rule);
}

static enum stop guess(struct target *t, bool is_32_bit)
{
	struct unwind_rule rule;

	unwind_guess_rule(&t->state, t, is_32_bit, &rule);
	return unwind_step(&t->state, t, &rule);
}

static const struct arm64_frame leaf, record = { .height = 32, .ra_slot = 24, .fp_slot = 32 };

TEST(arm64_link_register_serves_once_and_loses_its_signature)
{
	struct target t = new_target(0);

	assert_int_equal(step(&t, leaf), STOP_NOT_YET);
	assert_int_equal(t.state.pc, LINK);
	assert_int_equal(step(&t, leaf), STOP_LOST_REGISTER);
}

TEST(arm64_only_a_cleared_frame_record_is_a_root)
{
	struct target t = new_target(0), other;

	t.words[1] = 0;
	other = t;
	t.words[0] = 0;
	assert_int_equal(step(&t, record), STOP_WHOLE);
	assert_int_equal(step(&other, record), STOP_NOT_YET);
}

TEST(arm64_guessed_sp_counts_only_if_fp_confirms_it)
{
	struct target on_top = new_target(BASE), lower = on_top;

	on_top.words[0] = BASE + 16;
	lower.words[0] = BASE + 64;
	assert_int_equal(guess(&on_top, false), STOP_NOT_YET);
	assert_int_equal(step(&on_top, record), STOP_NOT_YET);
	assert_int_equal(on_top.state.pc, 1003);
	assert_int_equal(guess(&lower, false), STOP_NOT_YET);
	assert_int_equal(step(&lower, record), STOP_BAD_FRAME);
}

TEST(arm64_guess_skips_no_caller_in_a_prologue_or_at_a_return)
{
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; ret; paciasp */
	static const uint32_t instructions[] = { 0xa9bf7bfd, 0x910003fd, 0xd65f03c0, 0xd503233f };

	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		struct target t = new_target(BASE + 64);

		t.words[100] = instructions[i];
		t.state.pc = BASE + 800;
		assert_int_equal(guess(&t, false), STOP_NOT_YET);
		assert_int_equal(t.state.pc, LINK);
	}
}

TEST(arm64_guess_passes_the_registers_that_a_regular_expression_has_saved)
{
	const uint64_t object = 0x7f0000001001, frame_type = 58;
	const uint64_t arguments[] = { object, 4, 1, 0x550000002000 };

	for (size_t i = 0; i < 4; i++) {
		bool has_type = i & 1, is_regexp = i & 2;
		struct target t = new_target(BASE + 64);

		t.words[7] = frame_type;
		memcpy(&t.words[has_type ? 2 : 4], arguments, sizeof(arguments));
		t.words[8] = BASE + 160; /* the caller's record, at the bottom of its frame */
		t.words[20] = is_regexp ? object : 0;
		assert_int_equal(guess(&t, false), STOP_NOT_YET);
		assert_int_equal(t.state.pc, t.words[9]);
		assert_int_equal(step(&t, record), is_regexp ? STOP_NOT_YET : STOP_BAD_FRAME);
	}
}

TEST(arm64_does_not_guess_in_32_bit_code)
{
	struct target t = new_target(BASE);

	assert_int_equal(guess(&t, true), STOP_NO_RULE);
}

TEST(arm64_generated_code_is_called_by_blr_or_through_a_stub_with_no_frame)
{
	const uint64_t nop = 0xd503201f, bl_back_by_60 = 0x97fffff1;
	/* stp x29, x30, [sp, #-16]!; sub sp, sp, #32; str x30, [sp, #-32]! */
	const uint32_t prologues[] = { 0xa9bf7bfd, 0xd10083ff, 0xf81e0ffe };
	struct target t = new_target(0);

	t.state.pc = BASE + 64;
	t.words[0] = t.words[1] = t.words[7] = nop << 32 | nop;
	assert_false(unwind_guess_is_sound(&t.state, &t));
	t.words[7] = 0xd63f0040ULL << 32; /* blr x2 */
	assert_true(unwind_guess_is_sound(&t.state, &t));
	t.words[7] = 0xccccccccULL << 32; /* before a builtin of V8 */
	assert_true(unwind_guess_is_sound(&t.state, &t));
	t.words[7] = bl_back_by_60 << 32;
	assert_true(unwind_guess_is_sound(&t.state, &t));
	for (size_t i = 0; i < ARRAY_SIZE(prologues); i++) {
		t.words[1] = prologues[i];
		assert_false(unwind_guess_is_sound(&t.state, &t));
	}
}
