#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/cfi_expression.h"
#include "unwind/cfi_row.h"

#define MAX_REMEMBERED 32
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c /* arm64; older headers lack it */

struct machine {
	const struct cfi_common *common;
	struct code_map *map;
	struct cfi_frame frame;
	uint64_t vaddr;
	struct cfi_row row;
	struct unwind_rule rule; /* of the row, unless it is UNWIND_NONE */
	bool has_rebased;	 /* so the offsets in the rule depend on cfa_off */
	const struct cfi_row *initial;
	size_t nr_remembered;
	struct cfi_row *remembered;
};

static uint8_t to_reg(const struct machine *m, uint64_t number)
{
	static const uint8_t i386_regs[] = { UNWIND_AX, UNWIND_CX, UNWIND_DX, UNWIND_BX,
					     UNWIND_SP, UNWIND_FP, UNWIND_SI, UNWIND_DI };

	if (m->frame.word_size == 4)
		return number < ARRAY_SIZE(i386_regs) ? i386_regs[number] : NO_REG;
	if (!m->frame.is_arm64)
		return number < UNWIND_NR_X86_REGS ? number : NO_REG;
#define SWAP(a, b)                          \
	if (number == (a) || number == (b)) \
		return (a) + (b)-number;
	UNWIND_ARM64_SWAPS(SWAP)
#undef SWAP
	return number < UNWIND_NR_ARM64_REGS ? number : NO_REG;
}

static enum cfi_column to_column(const struct machine *m, uint64_t number)
{
	uint8_t reg = to_reg(m, number);

	if (number == m->common->ra_column)
		return COLUMN_RA;
	return reg == UNWIND_FP	  ? COLUMN_FP
	       : reg == UNWIND_BX ? COLUMN_BX
	       : reg == UNWIND_SP ? COLUMN_SP
				  : COLUMN_OTHER;
}

/* What linkers write for a lazy PLT: sp + offset + ((pc & 15) >= threshold) * word size. */
static bool match_plt(const struct machine *m, struct cursor rest, int64_t *offset,
		      int64_t *threshold)
{
	bool is_64 = m->frame.word_size == 8;
	uint8_t pattern[] = {
		is_64 ? DW_OP_breg16 : DW_OP_breg8, 0,	       DW_OP_lit15, DW_OP_and, 0, DW_OP_ge,
		is_64 ? DW_OP_lit3 : DW_OP_lit2,    DW_OP_shl, DW_OP_plus
	};
	const uint8_t *found;

	if (m->frame.is_arm64 || cursor_u8(&rest) != (is_64 ? DW_OP_breg7 : DW_OP_breg4))
		return false;
	*offset = cursor_sleb(&rest);
	found = cursor_take(&rest, sizeof(pattern));
	if (!found || cursor_left(&rest) || found[4] < DW_OP_lit0 || found[4] > DW_OP_lit15)
		return false;
	pattern[4] = found[4];
	*threshold = found[4] - DW_OP_lit0;
	return memcmp(found, pattern, sizeof(pattern)) == 0;
}

static enum unwind_kind kind_of(const struct machine *m, const struct cfi_value *cfa)
{
	if (cfa->index != CFI_NO_REG)
		return to_reg(m, cfa->base) == UNWIND_SP && cfa->scale == m->frame.word_size &&
				       cfa->nr_loads == 1
			       ? UNWIND_INDEXED
			       : UNWIND_UNSUPPORTED;
	if (cfa->nr_loads == 2)
		return cfa->offsets[1] ? UNWIND_UNSUPPORTED : UNWIND_DEREF_TWICE;
	return cfa->nr_loads ? UNWIND_DEREF : UNWIND_OFFSET;
}

static void set_cfa_expression(struct machine *m, struct cursor expression)
{
	struct cfi_row *row = &m->row;
	struct cfi_value cfa;

	if (match_plt(m, expression, &row->cfa_off, &row->cfa_add)) {
		row->cfa_kind = UNWIND_PLT;
		row->cfa_reg = UNWIND_SP;
	} else if (cfi_expression_reduce(expression, false, m->map->vector_granules, &cfa)) {
		row->cfa_kind = kind_of(m, &cfa);
		row->cfa_reg = to_reg(m, row->cfa_kind == UNWIND_INDEXED ? cfa.index : cfa.base);
		row->cfa_off = (int64_t)cfa.offsets[0];
		row->cfa_add = cfa.nr_loads ? (int64_t)cfa.offsets[cfa.nr_loads] : 0;
		/* For a frame of SVE's vectors, clang goes on to change only the register. */
		if (row->cfa_kind == UNWIND_OFFSET)
			row->last_plain_off = row->cfa_off;
	} else {
		row->cfa_kind = UNWIND_UNSUPPORTED;
	}
}

/* The expression gives the register's value if is_value, and otherwise the address of that. */
static struct cfi_location read_location(const struct machine *m, struct cursor expression,
					 bool is_value)
{
	struct cfi_value value;

	if (!cfi_expression_reduce(expression, true, m->map->vector_granules, &value) ||
	    value.index != CFI_NO_REG || value.nr_loads > is_value || value.offsets[1])
		return (struct cfi_location){ .how = AT_UNKNOWN };
	is_value &= !value.nr_loads;
	if (value.base == CFI_CFA)
		return (struct cfi_location){ is_value ? IS_CFA_PLUS : AT_CFA, NO_REG,
					      (int64_t)value.offsets[0] };
	return (struct cfi_location){ is_value ? IN_REG : AT_REG_PLUS, to_reg(m, value.base),
				      (int64_t)value.offsets[0] };
}

static void advance(struct machine *m, uint64_t delta)
{
	if (m->rule.kind == UNWIND_NONE) {
		m->rule = cfi_row_to_rule(&m->row, &m->frame);
		m->has_rebased = cfi_row_needs_rebase(&m->row);
	}
	code_map_add_row(m->map, m->vaddr, &m->rule);
	if (__builtin_mul_overflow(delta, m->common->code_align, &delta) ||
	    __builtin_add_overflow(m->vaddr, delta, &m->vaddr))
		m->vaddr = UINT64_MAX;
}

static int64_t factored(const struct machine *m, uint64_t value)
{
	return (int64_t)(value * (uint64_t)m->common->data_align);
}

static void restore(struct machine *m, uint64_t number)
{
	enum cfi_column column = to_column(m, number);

	m->row.columns[column] = m->initial->columns[column];
}

/* The instructions whose first operand is the register that they describe. */
static bool run_register_op(struct machine *m, uint8_t op, struct cursor *c)
{
	uint64_t number = op >> 6 ? op & 0x3f : cursor_uleb(c);
	enum cfi_column column = to_column(m, number);
	struct cfi_location at = { .how = AT_CFA };

	switch (op >> 6 ? op & 0xc0 : op) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		at.offset = factored(m, cursor_uleb(c));
		break;
	case DW_CFA_offset_extended_sf:
		at.offset = factored(m, cursor_sleb(c));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		at.offset = factored(m, -cursor_uleb(c));
		break;
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		restore(m, number);
		return true;
	case DW_CFA_undefined:
		at.how = AT_UNDEFINED;
		break;
	case DW_CFA_same_value:
		at.how = AT_SAME;
		break;
	case DW_CFA_register:
		at.how = IN_REG;
		at.reg = to_reg(m, cursor_uleb(c));
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		at = read_location(m, cursor_slice(c, cursor_uleb(c)), op == DW_CFA_val_expression);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		at.how = IS_CFA_PLUS;
		at.offset = factored(m, cursor_leb(c, op == DW_CFA_val_offset_sf));
		break;
	default:
		return false;
	}
	m->row.columns[column] = at;
	m->row.saves_others |= column == COLUMN_OTHER || (column == COLUMN_BX && m->frame.is_arm64);
	return true;
}

static void set_cfa_reg(struct machine *m, uint64_t number)
{
	m->row.cfa_kind = UNWIND_OFFSET;
	m->row.cfa_reg = to_reg(m, number);
	m->row.cfa_add = 0;
}

static bool run_op(struct machine *m, struct cursor *c)
{
	uint8_t op = cursor_u8(c);
	struct cfi_row *row = &m->row;

	m->rule.kind = UNWIND_NONE;
	switch (op) {
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, cursor_uint(c, 1 << (op - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_remember_state:
		if (m->nr_remembered == MAX_REMEMBERED)
			return false;
		m->remembered[m->nr_remembered++] = *row;
		return true;
	case DW_CFA_restore_state:
		if (!m->nr_remembered)
			return false;
		*row = m->remembered[--m->nr_remembered];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		set_cfa_reg(m, cursor_uleb(c));
		row->cfa_off = op == DW_CFA_def_cfa ? (int64_t)cursor_uleb(c)
						    : factored(m, cursor_sleb(c));
		row->last_plain_off = row->cfa_off;
		return true;
	case DW_CFA_def_cfa_register:
		/* After an expression this is not valid, but OpenSSL does it, and libgcc allows it.
		 */
		set_cfa_reg(m, cursor_uleb(c));
		row->cfa_off = row->last_plain_off;
		return true;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		row->last_plain_off = op == DW_CFA_def_cfa_offset ? (int64_t)cursor_uleb(c)
								  : factored(m, cursor_sleb(c));
		if (row->cfa_kind == UNWIND_OFFSET)
			row->cfa_off = row->last_plain_off;
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m, cursor_slice(c, cursor_uleb(c)));
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(c);
		return true;
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		/* A step clears the signature bits of every return address, signed or not. */
		return m->frame.is_arm64;
	default:
		return run_register_op(m, op, c);
	}
}

/*
 * Most instructions are of these few short forms, which leave the rule as it is but for its
 * offset. False, with nothing read, for any other.
 */
static bool run_common_op(struct machine *m, struct cursor *c)
{
	struct cursor ahead = *c;
	uint8_t op = cursor_u8(&ahead);

	if ((op & 0xc0) == DW_CFA_advance_loc) {
		advance(m, op & 0x3f);
	} else if (op == DW_CFA_def_cfa_offset && m->rule.kind == UNWIND_OFFSET &&
		   !m->has_rebased) {
		uint64_t offset = cursor_uleb(&ahead);

		if (offset > INT32_MAX)
			return false;
		m->row.cfa_off = m->row.last_plain_off = m->rule.cfa_off = (int32_t)offset;
	} else if ((op & 0xc0) == DW_CFA_offset && to_column(m, op & 0x3f) == COLUMN_OTHER) {
		cursor_uleb(&ahead);
		m->row.saves_others = true;
		m->rule.flags &= ~UNWIND_KEEPS_OTHERS;
	} else if (op != DW_CFA_nop) {
		return false;
	}
	*c = ahead;
	return true;
}

/* Flattened, so that the cursor stays in registers. */
__attribute__((flatten)) static bool run_all(struct machine *m, struct cursor c)
{
	while (cursor_left(&c))
		if (!run_common_op(m, &c) && !run_op(m, &c))
			return false;
	return !cursor_failed(&c);
}

void cfi_run(const struct cfi_common *common, struct cursor instructions, struct code_map *map)
{
	static const struct cfi_row blank;
	struct cfi_row remembered[MAX_REMEMBERED], initial;
	struct machine m = {
		.common = common,
		.map = map,
		.frame = { map->elf->word_size, map->elf->is_arm64, common->is_signal_frame },
		.vaddr = vec_last(&map->pieces)->start,
		.initial = &blank,
		.remembered = remembered,
	};
	bool understood;

	m.frame.ra_reg = to_reg(&m, common->ra_column);
	understood = run_all(&m, common->instructions);
	initial = m.row;
	m.initial = &initial;
	if (!understood || !run_all(&m, instructions)) {
		m.row = blank;
		m.row.cfa_kind = UNWIND_UNSUPPORTED;
		m.rule.kind = UNWIND_NONE;
	}
	advance(&m, 0);
}
