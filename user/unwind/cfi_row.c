#include "unwind/cfi_row.h"

static bool fits_16_bits(int64_t offset)
{
	return offset >= INT16_MIN && offset < UNWIND_LOST;
}

/* Returns the rule's fp_off or bx_off. The flags that go with it are those for fp. */
static int16_t saved_offset(const struct cfi_location *at, uint16_t *flags)
{
	*flags = 0;
	if (at->how == AT_SAME)
		return UNWIND_SAME;
	if (!fits_16_bits(at->offset))
		return UNWIND_LOST;
	if (at->how == IN_REG && at->reg != NO_REG && !at->offset) {
		*flags = UNWIND_FP_IN_REG;
		return at->reg;
	}
	if (at->how == AT_REG_PLUS && (at->reg == UNWIND_FP || at->reg == UNWIND_SP))
		*flags = at->reg == UNWIND_FP ? UNWIND_FP_AT_FP : UNWIND_FP_AT_SP;
	else if (at->how != AT_CFA)
		return UNWIND_LOST;
	return (int16_t)at->offset;
}

/* The offset from sp of the sp that the kernel saved, or -1 if this is no signal context. */
static int64_t find_signal_context(const struct cfi_row *row, const struct cfi_frame *frame)
{
	const struct cfi_location *ra = &row->columns[COLUMN_RA], *sp = &row->columns[COLUMN_SP];
	int64_t sp_to_pc = frame->word_size == 8 ? 8 : 28;

	if (!frame->is_signal_frame || frame->is_arm64 || row->cfa_reg != UNWIND_SP ||
	    !fits_16_bits(row->cfa_off) || !fits_16_bits(ra->offset))
		return -1;
	if (row->cfa_kind == UNWIND_DEREF && ra->how == AT_REG_PLUS && ra->reg == UNWIND_SP &&
	    ra->offset == row->cfa_off + sp_to_pc)
		return row->cfa_off;
	/* As newer kernels describe their 32-bit vDSO */
	if (row->cfa_kind == UNWIND_OFFSET && ra->how == AT_CFA && sp->how == AT_CFA &&
	    sp->offset == ra->offset - sp_to_pc)
		return row->cfa_off + sp->offset;
	return -1;
}

static int64_t wrapping_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/*
 * A rule takes the CFA for the caller's sp, and finds the return address from it. In longjmp, GHC's
 * runtime and SVE code, rows say otherwise. So this makes the caller's sp the CFA, and expresses by
 * it each slot that has the same base register. A slot too far from it stays on that register: on
 * arm64, gcc saves fp and the return address at the bottom of a frame, however large it is.
 * False if the caller's sp is not a register plus a number.
 */
static bool rebase(struct cfi_row *row)
{
	const struct cfi_location *sp = &row->columns[COLUMN_SP];
	bool is_plain = row->cfa_kind == UNWIND_OFFSET;
	uint8_t old_reg = is_plain ? row->cfa_reg : NO_REG;
	int64_t old_off = row->cfa_off;

	if (sp->how == IN_REG) {
		row->cfa_kind = UNWIND_OFFSET;
		row->cfa_reg = sp->reg;
		row->cfa_off = sp->offset;
		row->cfa_add = 0;
	} else if (sp->how == IS_CFA_PLUS && is_plain) {
		row->cfa_off = wrapping_sum(old_off, sp->offset);
	} else {
		if (sp->how != AT_SAME && (sp->how != IS_CFA_PLUS || sp->offset))
			return false;
		if (!is_plain)
			return true;
	}
	for (struct cfi_location *at = row->columns; at < row->columns + COLUMN_SP; at++) {
		int64_t from_cfa;

		if (at->how == AT_CFA)
			*at = (struct cfi_location){ AT_REG_PLUS, old_reg,
						     wrapping_sum(old_off, at->offset) };
		from_cfa = (int64_t)((uint64_t)at->offset - (uint64_t)row->cfa_off);
		if (at->how == AT_REG_PLUS && at->reg == row->cfa_reg && fits_16_bits(from_cfa))
			*at = (struct cfi_location){ AT_CFA, NO_REG, from_cfa };
	}
	return true;
}

bool cfi_row_needs_rebase(const struct cfi_row *row)
{
	for (const struct cfi_location *at = row->columns; at < row->columns + COLUMN_SP; at++)
		if (at->how == AT_REG_PLUS || (at->how == AT_CFA && !fits_16_bits(at->offset)))
			return true;
	return row->columns[COLUMN_SP].how != AT_SAME;
}

static bool set_return_address(const struct cfi_row *row, const struct cfi_frame *frame,
			       struct unwind_rule *rule)
{
	struct cfi_location ra = row->columns[COLUMN_RA];
	bool is_at_base = frame->is_arm64 && row->cfa_kind == UNWIND_OFFSET &&
			  ra.how == AT_REG_PLUS && ra.reg == row->cfa_reg;

	if (ra.how == AT_SAME && frame->is_arm64)
		ra = (struct cfi_location){ IN_REG, frame->ra_reg, 0 };
	if (ra.how == IN_REG) {
		rule->ra_off = ra.reg;
		rule->flags |= UNWIND_RA_IN_REG;
		return ra.reg != NO_REG && !ra.offset;
	}
	rule->ra_off = (int16_t)ra.offset;
	if (is_at_base)
		rule->flags |= UNWIND_RA_AT_BASE;
	return (is_at_base || ra.how == AT_CFA) && fits_16_bits(ra.offset);
}

struct unwind_rule cfi_row_to_rule(const struct cfi_row *row, const struct cfi_frame *frame)
{
	const struct unwind_rule unsupported = { .kind = UNWIND_UNSUPPORTED };
	struct unwind_rule rule = { .flags = frame->word_size == 4 ? UNWIND_32_BIT : 0 };
	int64_t context = find_signal_context(row, frame);
	struct cfi_row rebased;
	uint16_t flags;

	if (row->columns[COLUMN_RA].how == AT_UNDEFINED)
		return (struct unwind_rule){ .kind = UNWIND_END };
	if (context >= 0)
		return (struct unwind_rule){ .kind = UNWIND_SIGNAL,
					     .cfa_reg = UNWIND_SP,
					     .cfa_off = (int32_t)context,
					     .flags = rule.flags };
	if (cfi_row_needs_rebase(row)) {
		rebased = *row;
		row = &rebased;
		if (!rebase(&rebased))
			return unsupported;
	}
	if (row->cfa_kind <= UNWIND_UNSUPPORTED)
		return (struct unwind_rule){ .kind = row->cfa_kind };
	if (row->cfa_reg == NO_REG || (int32_t)row->cfa_off != row->cfa_off ||
	    !fits_16_bits(row->cfa_add) || !set_return_address(row, frame, &rule))
		return unsupported;

	rule.kind = row->cfa_kind;
	rule.cfa_reg = row->cfa_reg;
	rule.cfa_off = (int32_t)row->cfa_off;
	rule.cfa_add = (int16_t)row->cfa_add;
	rule.fp_off = saved_offset(&row->columns[COLUMN_FP], &flags);
	rule.flags |= flags;
	rule.bx_off = UNWIND_LOST;
	if (!frame->is_arm64) {
		rule.bx_off = saved_offset(&row->columns[COLUMN_BX], &flags);
		rule.flags |= flags << 1;
	}
	/* Code that keeps its CFA outside sp may have switched stacks. */
	if ((rule.kind != UNWIND_OFFSET && rule.kind != UNWIND_PLT) || rule.cfa_reg != UNWIND_SP)
		rule.flags |= UNWIND_NEW_STACK;
	if (frame->is_signal_frame)
		rule.flags |= UNWIND_CALLER_INTERRUPTED;
	else if (!row->saves_others)
		rule.flags |= UNWIND_KEEPS_OTHERS;
	return rule;
}
