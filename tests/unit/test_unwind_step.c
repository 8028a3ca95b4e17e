#include <ucontext.h>

#include "unit.h"
#include "unwind/code_map.h"
#include "unwind_step.h"

#define BASE 0x10000

/* A target that has one page of memory, with sp at its start. */
struct target {
	struct unwind_state state;
	union {
		uint64_t words[512];
		uint32_t words_32[1024];
		uint8_t bytes[4096];
	};
};

static int nr_reads;

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	const struct target *t = memory;

	nr_reads++;
	if (address - BASE > sizeof(t->bytes) - size)
		return -1;
	memcpy(to, t->bytes + (address - BASE), size);
	return 0;
}

static struct target new_target(void)
{
	struct target t = { .state = { .pc = 0x500, .regs[UNWIND_SP] = BASE } };

	for (size_t i = 0; i < ARRAY_SIZE(t.words); i++)
		t.words[i] = 1000 + i;
	unwind_begin(&t.state);
	nr_reads = 0;
	return t;
}

static struct unwind_rule cfa(enum unwind_kind kind, enum unwind_reg reg, int offset)
{
	struct unwind_rule rule = RULE_AT_ENTRY;

	rule.kind = kind;
	rule.cfa_reg = reg;
	rule.cfa_off = offset;
	return rule;
}

static enum stop step(struct target *t, struct unwind_rule rule)
{
	return unwind_step(&t->state, t, &rule);
}

static enum stop guess(struct target *t)
{
	struct unwind_rule rule;

	unwind_guess_rule(&t->state, t, false, &rule);
	return step(t, rule);
}

#define assert_caller(t, stop, caller_pc, caller_sp)                    \
	do {                                                            \
		assert_int_equal(stop, STOP_NOT_YET);                   \
		assert_int_equal((t).state.pc, caller_pc);              \
		assert_int_equal((t).state.regs[UNWIND_SP], caller_sp); \
	} while (0)

TEST(offset_rule_leads_to_the_call_before_the_return_address)
{
	struct target t = new_target();

	assert_int_equal(unwind_lookup_pc(&t.state), 0x500);
	assert_caller(t, step(&t, cfa(UNWIND_OFFSET, UNWIND_SP, 24)), 1002, BASE + 24);
	assert_int_equal(unwind_lookup_pc(&t.state), 1001);
}

TEST(walk_that_cannot_go_on_says_why)
{
	struct target t = new_target();

	assert_int_equal(step(&t, cfa(UNWIND_NONE, UNWIND_SP, 8)), STOP_NO_RULE);
	assert_int_equal(step(&t, cfa(UNWIND_END, UNWIND_SP, 8)), STOP_WHOLE);
	assert_int_equal(step(&t, cfa(UNWIND_OFFSET, UNWIND_SP, 0)), STOP_BAD_FRAME);
	assert_int_equal(step(&t, cfa(UNWIND_OFFSET, UNWIND_SP, -8)), STOP_BAD_FRAME);
	assert_int_equal(step(&t, cfa(UNWIND_OFFSET, UNWIND_SP, 8192)), STOP_UNREADABLE_STACK);
	assert_int_equal(step(&t, cfa(UNWIND_DEREF, UNWIND_SP, 8192)), STOP_UNREADABLE_STACK);
	assert_int_equal(step(&t, cfa(UNWIND_SIGNAL, UNWIND_SP, 8192)), STOP_UNREADABLE_STACK);
}

TEST(saved_registers_are_read_only_when_needed)
{
	struct unwind_rule saves = cfa(UNWIND_OFFSET, UNWIND_SP, 24);
	struct target t = new_target();

	saves.fp_off = -16;
	saves.bx_off = -24;
	t.words[0] = BASE + 160;
	t.words[1] = BASE + 80;
	assert_caller(t, step(&t, saves), 1002, BASE + 24);
	assert_caller(t, step(&t, RULE_AT_ENTRY), 1003, BASE + 32);
	assert_int_equal(nr_reads, 2);
	assert_caller(t, step(&t, cfa(UNWIND_OFFSET, UNWIND_FP, 16)), 1011, BASE + 96);
	assert_caller(t, step(&t, cfa(UNWIND_OFFSET, UNWIND_BX, 16)), 1021, BASE + 176);
}

TEST(lost_register_is_not_used)
{
	struct unwind_rule loses_fp = cfa(UNWIND_OFFSET, UNWIND_CX, 8);
	struct target t = new_target();

	loses_fp.fp_off = UNWIND_LOST;
	t.state.regs[UNWIND_CX] = t.state.regs[UNWIND_FP] = BASE + 80;
	assert_caller(t, step(&t, loses_fp), 1010, BASE + 88);
	assert_int_equal(step(&t, cfa(UNWIND_OFFSET, UNWIND_FP, 64)), STOP_LOST_REGISTER);
	assert_int_equal(step(&t, cfa(UNWIND_OFFSET, UNWIND_CX, 64)), STOP_LOST_REGISTER);
}

TEST(register_outlives_only_frames_that_save_no_other)
{
	struct unwind_rule leaf = RULE_AT_ENTRY, by_r14 = cfa(UNWIND_OFFSET, UNWIND_R14, 8);
	struct target t = new_target(), other;

	leaf.flags = UNWIND_KEEPS_OTHERS;
	t.state.regs[UNWIND_R14] = BASE + 80;
	step(&t, leaf);
	other = t;
	assert_caller(t, step(&t, by_r14), 1010, BASE + 88);
	step(&other, RULE_AT_ENTRY);
	step(&other, leaf);
	assert_int_equal(step(&other, by_r14), STOP_LOST_REGISTER);
}

TEST(realigned_frame_is_found_through_memory)
{
	struct unwind_rule rule = cfa(UNWIND_DEREF, UNWIND_FP, -8);
	struct target t = new_target();

	rule.cfa_add = 8;
	rule.fp_off = 0;
	rule.flags = UNWIND_FP_AT_FP;
	t.state.regs[UNWIND_FP] = BASE + 16;
	t.words[1] = BASE + 80;
	t.words[2] = BASE + 160;
	assert_caller(t, step(&t, rule), 1010, BASE + 88);
	assert_caller(t, step(&t, cfa(UNWIND_OFFSET, UNWIND_FP, 16)), 1021, BASE + 176);
}

TEST(plt_rule_counts_the_push)
{
	struct unwind_rule rule = cfa(UNWIND_PLT, UNWIND_SP, 8);
	struct target before = new_target(), after = new_target();

	rule.cfa_add = 11;
	before.state.pc += 10;
	after.state.pc += 11;
	assert_caller(before, step(&before, rule), 1000, BASE + 8);
	assert_caller(after, step(&after, rule), 1001, BASE + 16);
}

TEST(return_address_may_be_in_a_register)
{
	struct unwind_rule as_in_vfork = cfa(UNWIND_OFFSET, UNWIND_SP, 0);
	struct target t = new_target();

	as_in_vfork.flags = UNWIND_RA_IN_REG;
	as_in_vfork.ra_off = UNWIND_DI;
	t.state.regs[UNWIND_DI] = 77;
	assert_caller(t, step(&t, as_in_vfork), 77, BASE);
	assert_int_equal(step(&t, as_in_vfork), STOP_LOST_REGISTER);
}

TEST(caller_may_lie_lower_only_on_a_new_stack)
{
	struct unwind_rule rule = cfa(UNWIND_OFFSET, UNWIND_FP, 16);
	struct target t = new_target();

	t.state.regs[UNWIND_SP] = BASE + 800;
	t.state.regs[UNWIND_FP] = BASE;
	assert_int_equal(step(&t, rule), STOP_BAD_FRAME);
	rule.flags = UNWIND_NEW_STACK | UNWIND_CALLER_INTERRUPTED;
	assert_caller(t, step(&t, rule), 1001, BASE + 16);
	assert_int_equal(unwind_lookup_pc(&t.state), 1001);
}

TEST(clone_ends_the_stack_in_the_child_alone)
{
	struct target t = new_target();

	assert_int_equal(step(&t, cfa(UNWIND_CLONE, UNWIND_SP, 8)), STOP_WHOLE);
	t.state.regs[UNWIND_AX] = 4242;
	assert_caller(t, step(&t, cfa(UNWIND_CLONE, UNWIND_SP, 8)), 1000, BASE + 8);
}

TEST(signal_frame_restores_every_register)
{
	static const int context_slots[UNWIND_NR_REGS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};
	const uint64_t first = 1001 + offsetof(ucontext_t, uc_mcontext) / 8;
	struct target t = new_target();

	step(&t, RULE_AT_ENTRY);
	assert_int_equal(step(&t, RULE_AT_SIGRETURN), STOP_NOT_YET);
	assert_int_equal(unwind_lookup_pc(&t.state), first + REG_RIP);
	assert_true(t.state.all_regs);
	for (int reg = 0; reg < UNWIND_NR_REGS; reg++)
		assert_int_equal(t.state.regs[reg], first + context_slots[reg]);
}

TEST(frames_of_32_bits_have_words_of_4_bytes)
{
	struct unwind_rule call = cfa(UNWIND_OFFSET, UNWIND_SP, 4);
	struct unwind_rule signal = cfa(UNWIND_SIGNAL, UNWIND_SP, 28);
	struct target t = new_target();

	call.ra_off = -4;
	call.flags = signal.flags = UNWIND_32_BIT;
	for (int i = 0; i < 20; i++)
		t.words_32[i] = 99 + i;
	assert_caller(t, step(&t, call), 99, BASE + 4);
	/* In struct sigcontext_32, bp is word 6, sp word 7 and ip word 14. */
	assert_caller(t, step(&t, signal), 114, 107);
	assert_int_equal(t.state.regs[UNWIND_FP], 106);
}

TEST(guess_skips_no_caller_in_a_prologue_or_at_a_return)
{
	static const struct {
		char code[5];
		int ra_word;
	} cases[] = { { "\x90", 11 },
		      { "\x55", 0 },
		      { "\xc3", 0 },
		      { "\x48\x89\xe5", 1 },
		      { "\x48\x83\xc4\x08\xc3", 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct target t = new_target();

		memcpy(t.bytes + 2048, cases[i].code, sizeof(cases[i].code));
		t.state.pc = BASE + 2048;
		t.state.regs[UNWIND_FP] = BASE + 80;
		assert_caller(t, guess(&t), 1000 + cases[i].ra_word,
			      BASE + 8 + 8 * cases[i].ra_word);
		assert_true(t.state.guessed);
	}
}

TEST(guess_refuses_an_unlikely_frame_pointer)
{
	static const uint64_t bad[] = { 0, BASE + 81, BASE + UNWIND_MAX_GUESSED_FRAME };
	struct target t = new_target();

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		t.state.regs[UNWIND_FP] = bad[i];
		assert_int_equal(guess(&t), STOP_BAD_FRAME);
	}
}

static bool is_sound_after(const char *code, size_t size)
{
	struct target t = new_target();

	memcpy(t.bytes + 64 - size, code, size);
	t.state.pc = BASE + 64;
	return unwind_guess_is_sound(&t.state, &t);
}

TEST(guessed_caller_must_have_called_indirectly)
{
	assert_true(is_sound_after(BYTES("\xff\xd0")));		    /* call *%rax */
	assert_true(is_sound_after(BYTES("\xff\x53\x08")));	    /* call *8(%rbx) */
	assert_true(is_sound_after(BYTES("\xff\x54\x24\x08")));	    /* call *8(%rsp) */
	assert_true(is_sound_after(BYTES("\xff\x15\1\2\3\4")));	    /* call *x(%rip) */
	assert_true(is_sound_after(BYTES("\xff\x14\xc5\1\2\3\4"))); /* call *x(,%rax,8) */
	assert_false(is_sound_after(BYTES("\xe8\1\2\3\4")));	    /* call x */
	assert_false(is_sound_after(BYTES("\xff\xe0")));	    /* jmp *%rax */
}

TEST(guessed_caller_may_have_called_a_stub_with_no_frame)
{
	assert_true(is_sound_after(BYTES("\x48\x85\xff\xff\xe1\0\0\0\xe8\xf3\xff\xff\xff")));
	assert_false(is_sound_after(BYTES("\xf3\x0f\x1e\xfa\x55\0\0\0\xe8\xf3\xff\xff\xff")));
}

TEST(guessed_caller_may_be_a_frame_that_v8_has_written)
{
	static const struct {
		char code[5];
		bool is_sound;
	} starts[] = {
		{ "\xcc\x48\x8b\x5d", true },  /* mov n(%rbp),%rbx */
		{ "\xcc\x4c\x8b\x65", true },  /* mov n(%rbp),%r12 */
		{ "\xcc\x48\x89\x84", true },  /* mov %rax,n(%rsp) */
		{ "\xcc\x4c\x8b\xd0", true },  /* mov %rax,%r10 */
		{ "\x90\x48\x8b\x5d", false }, /* with no padding of V8's */
		{ "\xcc\x48\x8b\x47", false }, /* mov n(%rdi),%rax: a function */
		{ "\xcc\x55\x48\x89", false }, /* push %rbp */
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		struct target t = new_target();

		memcpy(t.bytes + 63, starts[i].code, 4);
		t.state.pc = BASE + 64;
		assert_int_equal(unwind_guess_is_sound(&t.state, &t), starts[i].is_sound);
		memmove(t.bytes + 79, t.bytes + 63, 4);
		t.state.pc += 16; /* builtins are aligned to 32 bytes or more */
		assert_false(unwind_guess_is_sound(&t.state, &t));
	}
}

/* A thread at word 100 runs on its system stack, the page's first half, for a goroutine. */
static struct target new_go_target(int current_word)
{
	const struct unwind_goroutine system = { BASE, BASE + 2048, .thread = BASE + 800 };
	const struct unwind_goroutine user = { BASE + 2048, BASE + 4096, .thread = BASE + 800,
					       .sp = BASE + 2400, .pc = 77 };
	struct target t = new_target();

	memcpy(&t.words[200], &system, sizeof(system));
	memcpy(&t.words[220], &user, sizeof(user));
	t.words[100] = t.state.regs[UNWIND_R14] = BASE + 1600;
	t.words[100 + current_word] = BASE + 1760;
	return t;
}

TEST(go_system_stack_leads_back_to_its_goroutine)
{
	for (int current_word = 23; current_word <= 24; current_word++) {
		struct target t = new_go_target(current_word), grown = t;

		assert_caller(t, step(&t, cfa(UNWIND_GO_SYSTEM, UNWIND_SP, 8)), 1300, BASE + 2408);
		assert_caller(grown, step(&grown, cfa(UNWIND_GO_GROWTH, UNWIND_SP, 8)), 77,
			      BASE + 2400);
	}
}

TEST(go_register_that_leads_to_another_stack_is_not_trusted)
{
	struct target t = new_go_target(23);

	t.state.regs[UNWIND_SP] = BASE + 2048;
	assert_int_equal(step(&t, cfa(UNWIND_GO_SYSTEM, UNWIND_SP, 8)), STOP_LOST_REGISTER);
}

TEST(cgo_call_finds_its_goroutine_by_depth)
{
	struct target t = new_go_target(23);

	t.words[0] = 96;
	t.words[1] = BASE + 1760;
	assert_caller(t, step(&t, cfa(UNWIND_GO_CGO, UNWIND_SP, 8)), 1500, BASE + 4008);
}
