/*
 * On arm64 a Go function that has a frame keeps its return address at sp, and one that has none
 * keeps it in the link register. Assembly may do otherwise, so it is read instruction by
 * instruction.
 */
#include "unwind/arm64_frame.h"
#include "unwind/go_rules.h"

#define MAX_ASSEMBLY_BYTES (64 << 10)
#define NO_RULE ((struct unwind_rule){ .kind = UNWIND_NONE })
#define OUTERMOST ((struct unwind_rule){ .kind = UNWIND_END })

struct instruction {
	struct arm64_instruction arm64;
	int32_t frame_size;
	bool changes_stack;
	bool returns_straight; /* with no call, and no further change of stack */
};
typedef VEC(struct instruction) instruction_vec;

/* What the instructions so far have done, in the order of their addresses. */
struct history {
	int32_t ra_slot; /* below the CFA; 0 if it is where the assembler puts it */
	int32_t fp_slot;
	bool has_switched;
	bool lr_is_stale;
	bool is_leaving; /* the frame is popped, by an instruction that Go's table misses */
};

static struct unwind_rule plain_rule(const struct go_rules *f, int32_t frame_size)
{
	struct unwind_rule rule =
		arm64_frame_to_rule(&(struct arm64_frame){ .height = frame_size });

	if (frame_size < 0)
		return NO_RULE;
	if (frame_size) {
		rule.flags = UNWIND_RA_AT_BASE;
		rule.ra_off = 0;
		rule.fp_off = (int16_t)(frame_size < INT16_MAX - 8 ? -frame_size - 8 : UNWIND_LOST);
	}
	/* The signal handler makes these look called from the instruction that it interrupted. */
	if (is_runtime(f, "asyncPreempt") || is_runtime(f, "sigpanic"))
		rule.flags |= UNWIND_CALLER_INTERRUPTED | UNWIND_LR_AT_CFA;
	if (is_runtime(f, "schedule"))
		rule.flags |= UNWIND_GO_SCHEDULER;
	return rule;
}

static instruction_vec decode(const struct go_rules *f)
{
	struct go_runs runs = go_runs_begin(f->table, &f->go, f->go.sp_runs);
	scoped(vec_free) byte_vec code = { 0 };
	instruction_vec list = { 0 };

	elf_read_vaddr(f->map->elf, f->go.start, MIN(f->go.end - f->go.start, MAX_ASSEMBLY_BYTES),
		       &code);
	for (struct cursor c = cursor_over(&code); cursor_left(&c) >= 4;) {
		if (f->go.start + c.at >= runs.end && !go_runs_next(&runs))
			break;
		vec_push(&list, { arm64_decode(cursor_u32(&c)), runs.value });
	}
	for (size_t i = list.count; i--;) {
		struct instruction *in = &list.items[i];
		bool has_next = i + 1 < list.count;

		in->changes_stack =
			f->go.flags & GO_WRITES_SP && has_next && in->arm64.effect != ARM64_LOAD &&
			arm64_writes(&in->arm64, ARM64_SP) && in[1].frame_size == in->frame_size;
		in->returns_straight = in->arm64.effect == ARM64_RETURN ||
				       (has_next && in[1].returns_straight &&
					in->arm64.effect < ARM64_BRANCH && !in->changes_stack);
	}
	return list;
}

/* The rule for an instruction that runs on the other stack. */
static struct unwind_rule switched_rule(const struct go_rules *f, const struct instruction *in)
{
	struct unwind_rule rule = plain_rule(f, in->frame_size);

	/* mcall never comes back, as the goroutine is put aside. */
	if (is_runtime(f, "mcall"))
		return OUTERMOST;
	if (rule.kind == UNWIND_NONE || in->frame_size > INT16_MAX)
		return NO_RULE;
	rule.flags |= UNWIND_NEW_STACK;
	rule.fp_off = UNWIND_LOST;
	if (is_runtime(f, "morestack")) {
		rule.kind = UNWIND_GO_GROWTH;
		rule.flags = UNWIND_NEW_STACK;
	} else if (is_runtime(f, "systemstack")) {
		rule.kind = UNWIND_GO_SYSTEM;
	} else if (is_runtime(f, "asmcgocall") && in->arm64.effect == ARM64_CALL_BY_REG) {
		rule.kind = UNWIND_GO_CGO;
	} else if (is_runtime(f, "nanotime1") || is_runtime(f, "walltime") ||
		   is_runtime(f, "vgetrandom1") || is_runtime(f, "cgocallback")) {
		/* These leave fp a word below their own frame, on the old stack. */
		rule.cfa_reg = UNWIND_FP;
		rule.cfa_off = in->frame_size + 8;
		rule.ra_off = (int16_t)-in->frame_size;
		rule.fp_off = plain_rule(f, in->frame_size).fp_off;
		rule.flags = UNWIND_NEW_STACK;
	} else {
		return NO_RULE;
	}
	return rule;
}

static struct unwind_rule assembly_rule(const struct go_rules *f, const struct instruction *in,
					const struct history *past)
{
	struct unwind_rule rule = plain_rule(f, in->frame_size);

	/* Without a frame, a return from the other stack is by another link register. */
	if (past->has_switched && !(in->returns_straight && in->frame_size) &&
	    !(in->arm64.effect == ARM64_RETURN && !past->lr_is_stale))
		return switched_rule(f, in);
	if (rule.kind == UNWIND_NONE || past->is_leaving || (!in->frame_size && past->lr_is_stale))
		return NO_RULE;
	if (!in->frame_size)
		return rule;
	/* Code that C calls, such as crosscall2, makes its own frame, and saves them when it likes.
	 */
	if (past->ra_slot < 0) {
		rule.flags = UNWIND_RA_IN_REG;
		rule.ra_off = UNWIND_LR;
		rule.fp_off = UNWIND_LOST;
		return past->lr_is_stale ? NO_RULE : rule;
	}
	if (past->ra_slot && past->ra_slot != in->frame_size) {
		rule.flags &= ~UNWIND_RA_AT_BASE;
		rule.ra_off = (int16_t)-past->ra_slot;
	}
	rule.fp_off = (int16_t)(past->fp_slot ? -past->fp_slot : UNWIND_LOST);
	return rule;
}

static void note_stores(const struct instruction *in, struct history *past)
{
	for (int i = 0; i < 2 && in->arm64.effect == ARM64_STORE && !past->has_switched; i++) {
		int64_t slot = (int64_t)in->frame_size - in->arm64.value - 8 * i;
		bool is_on_stack = in->arm64.base == ARM64_SP && slot > 0 && slot < UNWIND_LOST;

		/* For a big frame, the assembler stores it through x20, which then becomes sp. */
		if (in->arm64.regs[i] == ARM64_LR && past->ra_slot < 0 && !past->lr_is_stale &&
		    (is_on_stack || in->arm64.base == 20))
			past->ra_slot = is_on_stack ? (int32_t)slot : 0;
		if (in->arm64.regs[i] == ARM64_FP && !past->fp_slot && is_on_stack)
			past->fp_slot = (int32_t)slot;
	}
}

static void note(const struct instruction *in, struct history *past)
{
	enum arm64_effect effect = in->arm64.effect;

	note_stores(in, past);
	past->has_switched |= in->changes_stack;
	if (effect == ARM64_CALL || effect == ARM64_CALL_BY_REG)
		past->lr_is_stale = true;
	else if (arm64_writes(&in->arm64, ARM64_LR))
		past->lr_is_stale =
			!(effect == ARM64_LOAD && in->arm64.base == ARM64_SP && in->frame_size);
	past->is_leaving |= effect == ARM64_LOAD && arm64_writes(&in->arm64, ARM64_SP);
	if (effect == ARM64_RETURN)
		past->has_switched = false;
}

static void add_assembly_rows(const struct go_rules *f)
{
	scoped(vec_free) instruction_vec list = decode(f);
	struct history past = { .ra_slot = -1 };
	bool is_clone = is_runtime(f, "clone"), has_cloned = false, is_child = false;
	uint64_t vaddr = f->go.start;

	vec_for_each(in, &list) {
		struct unwind_rule rule;

		if (in > list.items &&
		    (in->frame_size != in[-1].frame_size || in[-1].arm64.effect >= ARM64_JUMP))
			past.is_leaving = false;
		rule = is_child ? OUTERMOST : assembly_rule(f, in, &past);
		if (has_cloned && rule.kind == UNWIND_OFFSET)
			rule.kind = UNWIND_CLONE;
		code_map_add_row(f->map, vaddr, &rule);
		vaddr += 4;

		note(in, &past);
		has_cloned |= is_clone && in->arm64.effect == ARM64_SYSCALL;
		is_child |= has_cloned && in->arm64.effect == ARM64_RETURN;
	}
	code_map_add_row(f->map, vaddr, &NO_RULE);
}

void go_arm64_add_rows(const struct go_rules *f)
{
	struct go_runs runs = go_runs_begin(f->table, &f->go, f->go.sp_runs);
	bool has_frame = false;

	if (f->go.flags & (GO_ASSEMBLY | GO_WRITES_SP)) {
		add_assembly_rows(f);
		return;
	}
	while (runs.end < f->go.end && go_runs_next(&runs)) {
		struct unwind_rule rule = plain_rule(f, runs.value);
		uint64_t start = runs.start;

		/* fp is saved below sp by the instruction after the one that makes the frame. */
		if (runs.value > 0 && !has_frame) {
			struct unwind_rule early = rule;

			early.fp_off = UNWIND_SAME;
			code_map_add_row(f->map, start, &early);
			start += 4;
			has_frame = true;
		}
		code_map_add_row(f->map, start, &rule);
	}
}
