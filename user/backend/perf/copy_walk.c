#include "backend/perf/copy_walk.h"

#include "base/hash.h"
#include "runtime/stack_walk.h"
#include "unwind_perf_regs.h"
#include "unwind_step.h"

#define MAX_EPILOGUE_BYTES 64

struct walking {
	const struct stack_copy *copy;
	struct walk *walk;
	uint64_t stack_start;
};

/*
 * By now the process has moved on, and only the copy holds what it held. Code is the exception:
 * it seldom changes, and some steps in generated code depend on an instruction.
 */
static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	const struct walking *w = memory;
	const struct stack_copy *copy = w->copy;
	struct cursor stack = cursor_at(&copy->stack, address - w->stack_start);
	const uint8_t *copied = cursor_take(&stack, size);
	const struct code_mapping *mapping;

	if (copied) {
		memcpy(to, copied, size);
		return 0;
	}
	mapping = space_find(copy->space, address);
	return !mapping || !copy->ops->read_code(copy->context, mapping, address, to, size);
}

/* reg is UNWIND_FP or UNWIND_BX. */
static int slot_of(const struct unwind_rule *rule, int reg)
{
	return reg == UNWIND_FP ? rule->fp_off : rule->bx_off;
}

static bool is_below_sp(const struct unwind_rule *rule, int reg)
{
	int slot = slot_of(rule, reg);

	return rule->kind == UNWIND_OFFSET && rule->cfa_reg == UNWIND_SP && slot != UNWIND_SAME &&
	       slot != UNWIND_LOST && rule->cfa_off + slot < 0 &&
	       !(rule->flags & (reg == UNWIND_FP ? UNWIND_FP_ELSEWHERE : UNWIND_BX_ELSEWHERE));
}

/*
 * After a `pop`, compilers' rules still have the register in its slot, which now lies below sp and
 * so outside the copy. A leaf may also have saved it there, in the red zone. The rules before an
 * epilogue tell the two apart: they have the slot inside the frame.
 */
static bool has_popped(const struct stored_table *table, uint64_t file_off,
		       const struct unwind_rule *rule, int reg)
{
	if (!is_below_sp(rule, reg))
		return false;
	for (uint64_t back = 1; back <= MIN(file_off, MAX_EPILOGUE_BYTES); back++) {
		struct unwind_rule earlier = stored_table_find_rule(table, file_off - back);

		if (!is_below_sp(&earlier, reg))
			return earlier.kind != UNWIND_NONE &&
			       slot_of(&earlier, reg) == slot_of(rule, reg);
	}
	return false;
}

static enum stop explain_unmapped(const struct walking *w)
{
	const struct snapshot *snapshot = w->copy->space->snapshot;

	if (snapshot && snapshot->state == SNAPSHOT_FAILED)
		return STOP_NO_MAPPINGS;
	/* In the middle of an execve, the registers are still those of the old program. */
	return !w->walk->depth && w->copy->is_in_kernel ? STOP_KERNEL_ONLY : STOP_BAD_ADDRESS;
}

/*
 * In a prologue or at a return, fp is the caller's, and would skip it. Only the instruction tells,
 * and that cannot be read if the process is gone or may not be traced. On x86, the top of the
 * stack then holds the return address or fp, which rules most samples out.
 */
static bool may_skip_caller(const struct walking *w)
{
	const struct unwind_state *state = &w->walk->unwind;
	uint8_t code;
	__u64 top = 0;

	if (!state->interrupted || !unwind_read(w, state->pc, &code, sizeof(code)))
		return false;
	return UNWIND_ARM64 ||
	       unwind_read(w, state->regs[UNWIND_SP], &top, w->copy->is_32_bit ? 4 : 8) ||
	       top == state->regs[UNWIND_FP] || space_find(w->copy->space, top);
}

/* A file's code stays as it is, so the answer serves once the process is gone, too. */
static bool calls_generated_code(void *source, struct frame frame)
{
	const struct walking *w = source;
	const struct stack_copy *copy = w->copy;
	struct frame *known = &copy->call_sites[hash_bytes(&frame, sizeof(frame)) % NR_CALL_SITES];

	if (known->code_id == frame.code_id && known->offset == frame.offset)
		return true;
	if (!unwind_guess_is_sound(&w->walk->unwind, w))
		return false;
	*known = frame;
	return true;
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	const struct walking *w = source;
	const struct stack_copy *copy = w->copy;
	struct code_mapping *mapping = space_find(copy->space, pc);
	const struct code_file *file = NULL;

	if (!mapping)
		return explain_unmapped(w);
	if (mapping->kind != MAPPING_ANONYMOUS &&
	    !(file = copy->ops->find_file(copy->context, mapping)))
		return STOP_TABLE_PENDING;
	if (!file || code_file_table_status(file) == TABLE_NOT_ELF) {
		copy->ops->on_generated_code(copy->context);
		ret->frame = (struct frame){ copy->generated_code_id, pc };
		ret->is_generated = true;
		ret->stop = may_skip_caller(w) ? STOP_BAD_FRAME : STOP_NOT_YET;
		return STOP_NOT_YET;
	}

	ret->frame = (struct frame){ file->code_id, pc - mapping->start + mapping->file_off };
	if (code_file_table_status(file) != TABLE_READY) {
		ret->stop = code_file_table_status(file) == TABLE_PENDING ? STOP_TABLE_PENDING
									  : STOP_NO_TABLE;
		return STOP_NOT_YET;
	}
	ret->rule = stored_table_find_rule(file->table, ret->frame.offset);
	if (!w->walk->depth && has_popped(file->table, ret->frame.offset, &ret->rule, UNWIND_FP))
		ret->rule.fp_off = UNWIND_SAME;
	if (!w->walk->depth && has_popped(file->table, ret->frame.offset, &ret->rule, UNWIND_BX))
		ret->rule.bx_off = UNWIND_SAME;
	return STOP_NOT_YET;
}

/* `values` are by perf's numbers. */
static void begin_with(struct unwind_state *state, const __u64 *values,
		       const struct stack_copy *copy)
{
#if UNWIND_ARM64
	memcpy(state->regs, values, sizeof(state->regs));
	unwind_begin_in_kernel_order(state);
	state->address_mask = ~0ULL >> __builtin_clzll(copy->high_address | 1);
	state->has_lr = copy->regs_mask >> UNWIND_PERF_LR & 1;
#else
	static const enum unwind_reg first[] = { UNWIND_AX, UNWIND_BX, UNWIND_CX, UNWIND_DX,
						 UNWIND_SI, UNWIND_DI, UNWIND_FP, UNWIND_SP };

	for (size_t i = 0; i < ARRAY_SIZE(first); i++)
		state->regs[first[i]] = values[i];
	memcpy(&state->regs[UNWIND_R8], &values[UNWIND_PERF_R8], 8 * sizeof(*values));
	unwind_begin(state);
#endif
	state->pc = values[UNWIND_PERF_PC];
	if ((copy->regs_mask & UNWIND_PERF_REGS_MASK) == UNWIND_PERF_REGS_MASK)
		return;
	state->fp_where = copy->regs_mask >> UNWIND_PERF_FP & 1 ? UNWIND_HERE : UNWIND_NOWHERE;
	state->bx_where = UNWIND_NOWHERE;
	state->all_regs = state->kept_others = false;
}

enum stop copy_walk(const struct stack_copy *copy, struct walked_stack *ret)
{
	static const struct stack_source_ops ops = { unwind_read, find_code, calls_generated_code };
	struct cursor regs = copy->regs;
	__u64 values[64] = { 0 };
	struct walk walk;
	enum stop stop;

	if (~copy->regs_mask & (1ULL << UNWIND_PERF_SP | 1ULL << UNWIND_PERF_PC))
		return STOP_LOST_REGISTER;
	for (uint64_t rest = copy->regs_mask; rest; rest &= rest - 1)
		values[__builtin_ctzll(rest)] = cursor_u64(&regs);
	walk.unwind = (struct unwind_state){ 0 };
	begin_with(&walk.unwind, values, copy);
	walk.is_32_bit = copy->is_32_bit;
	walk_reset(&walk, 0);

	stop = stack_walk(&walk, &ops, &(struct walking){ copy, &walk, values[UNWIND_PERF_SP] });
	ret->leaf = walk.leaf;
	ret->depth = walk.depth;
	memcpy(ret->callers, walk.callers, (MAX(walk.depth, 1) - 1) * sizeof(*walk.callers));
	return stop == STOP_UNREADABLE_STACK ? STOP_STACK_CUT : stop;
}
