/*
 * Hides a file's call frame information, derives rules from its instructions, and compares
 * them with the compiler's at each instruction.
 */
#include <inttypes.h>

#include "elf/elf_symbols.h"
#include "elf/x86_decode.h"
#include "inspect.h"
#include "table.h"
#include "unwind/code_gaps.h"
#include "unwind/code_parts.h"
#include "unwind/x86_flow.h"

enum verdict {
	UNCOVERED,
	NOT_COMPARED,
	RIGHT,
	WRONG_CFA,
	WRONG_FP,
	WRONG_BX,
	NR_VERDICTS
};

struct comparison {
	struct elf_file *elf;
	u32_vec compiled;
	u32_vec derived;
	uint32_t restored; /* the registers that were reloaded since the last jump */
	bool is_misdescribed;
	uint32_t part; /* that `derived` is of, plus one; 0 if it is of the whole file */
	size_t counts[NR_VERDICTS];
	size_t call_counts[NR_VERDICTS];
};

/*
 * Compilers describe a save late, and a restore late or never. In between, the register and
 * its slot hold the same value.
 */
static bool slots_agree(int16_t ours, int16_t theirs, const struct unwind_rule *compiled,
			bool was_restored)
{
	if (compiled->flags & (UNWIND_FP_ELSEWHERE | UNWIND_BX_ELSEWHERE))
		return true;
	if (ours == theirs || ours == UNWIND_LOST || theirs == UNWIND_LOST || theirs == UNWIND_SAME)
		return true;
	return ours == UNWIND_SAME &&
	       (was_restored || (compiled->cfa_reg == UNWIND_SP && theirs < -compiled->cfa_off));
}

static bool cfas_agree(const struct unwind_rule *ours, const struct unwind_rule *theirs,
		       uint64_t vaddr)
{
	int32_t offset = theirs->cfa_off;

	if (theirs->kind == UNWIND_PLT)
		offset += (int)(vaddr % 16) >= theirs->cfa_add ? 8 : 0;
	else if ((theirs->kind == UNWIND_OFFSET) != (ours->kind != UNWIND_DEREF) ||
		 theirs->cfa_add != ours->cfa_add)
		return false;
	return ours->cfa_reg == theirs->cfa_reg && ours->cfa_off == offset &&
	       ours->ra_off == theirs->ra_off;
}

static bool has_frame(const struct unwind_rule *rule)
{
	return rule->cfa_reg == UNWIND_FP && rule->cfa_off == 16;
}

static bool is_usual(const struct unwind_rule *rule)
{
	return (rule->kind == UNWIND_OFFSET || rule->kind == UNWIND_PLT) &&
	       (rule->cfa_reg == UNWIND_SP || has_frame(rule));
}

static bool have_one_base(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return a->kind == b->kind && a->cfa_reg == b->cfa_reg;
}

static enum verdict judge(const struct comparison *c, const struct unwind_rule *ours,
			  const struct unwind_rule *theirs, uint64_t vaddr)
{
	if (ours->kind == UNWIND_NONE)
		return UNCOVERED;
	if (ours->kind == UNWIND_END || ours->kind == UNWIND_SIGNAL)
		return ours->kind == theirs->kind ? RIGHT : WRONG_CFA;
	/* Assembly may keep its CFA in any register, while it can still be told from sp. */
	if (!is_usual(theirs) && !have_one_base(ours, theirs))
		return NOT_COMPARED;
	if (!cfas_agree(ours, theirs, vaddr))
		return WRONG_CFA;
	if (!slots_agree(ours->fp_off, theirs->fp_off, theirs, c->restored & 1 << X86_BP))
		return WRONG_FP;
	if (!slots_agree(ours->bx_off, theirs->bx_off, theirs, c->restored & 1 << X86_BX))
		return WRONG_BX;
	return RIGHT;
}

static struct unwind_rule find_derived(struct comparison *c, uint64_t vaddr)
{
	const struct elf_segment *segment = elf_segment_at(c->elf, vaddr, PF_X);
	uint32_t part = code_part_of(vaddr - segment->vaddr + segment->file_off);

	if (c->part && c->part != part + 1) {
		scoped(code_map_free) struct code_map map;

		code_map_init(&map, c->elf, true);
		code_parts_derive(&map, &(struct code_parts){ 1, { part } });
		vec_free(&c->derived);
		c->derived = code_map_to_table(&map);
		c->part = part + 1;
	}
	return table_find(&c->derived, c->elf, vaddr);
}

static void compare_at(struct comparison *c, uint64_t vaddr, const struct x86_instruction *in)
{
	struct unwind_rule theirs = table_find(&c->compiled, c->elf, vaddr);
	struct unwind_rule ours = find_derived(c, vaddr);
	enum verdict verdict = judge(c, &ours, &theirs, vaddr);

	/* Padding that never runs has the rule of whatever precedes it. */
	if (theirs.kind == UNWIND_NONE || in->effect == X86_PADDING || in->effect == X86_TRAP)
		return;
	if (c->is_misdescribed && verdict != UNCOVERED)
		verdict = NOT_COMPARED;
	c->counts[verdict]++;
	c->call_counts[verdict] += in->effect == X86_CALL;
	if (verdict > RIGHT)
		show_example("%" PRIx64 ": %d compiled %s; derived %s", vaddr, verdict,
			     rule_to_text(&theirs).text, rule_to_text(&ours).text);
}

/* Hand-written rules may overlook a push. Such a function is no reference. */
static bool is_misdescribed(const struct comparison *c, uint64_t vaddr, const byte_vec *code)
{
	struct x86_instruction in;

	for (size_t at = 0; x86_decode(code->items + at, code->count - at, &in); at += in.length) {
		struct unwind_rule before, after;

		if (in.effect != X86_PUSH && (in.effect != X86_ADD_SP || in.value >= 0))
			continue;
		before = table_find(&c->compiled, c->elf, vaddr + at);
		after = table_find(&c->compiled, c->elf, vaddr + at + in.length);
		if (before.kind == UNWIND_OFFSET && before.cfa_reg == UNWIND_SP &&
		    after.kind == UNWIND_OFFSET && after.cfa_reg == UNWIND_SP &&
		    after.cfa_off == before.cfa_off)
			return true;
	}
	return false;
}

static void compare_function(struct comparison *c, const struct code_piece *piece)
{
	scoped(vec_free) byte_vec code = { 0 };
	struct x86_instruction in;

	elf_read_vaddr(c->elf, piece->start, piece->end - piece->start, &code);
	c->restored = 0;
	c->is_misdescribed = is_misdescribed(c, piece->start, &code);
	for (size_t at = 0; x86_decode(code.items + at, code.count - at, &in); at += in.length) {
		compare_at(c, piece->start + at, &in);
		if (in.effect == X86_POP)
			c->restored |= 1 << in.reg;
		else if (in.effect == X86_LEAVE)
			c->restored = UINT32_MAX;
		else if (in.effect >= X86_JUMP)
			c->restored = 0;
	}
}

/* No more is followed at once. */
static uint64_t end_of_reading(const struct code_map *empty)
{
	scoped(vec_free) code_range_vec gaps = code_map_gaps(empty);
	uint64_t left = FLOW_MAX_CODE_BYTES;

	vec_for_each(gap, &gaps) {
		if (gap->end - gap->start >= left)
			return gap->start + left;
		left -= gap->end - gap->start;
	}
	return UINT64_MAX;
}

void check_flow(struct elf_file *given, char **arguments)
{
	scoped(elf_file_free_p) struct elf_file *elf = given;
	scoped(code_map_free) struct code_map compiled, derived;
	scoped(symbols_free) struct symbols symbols = { 0 };
	struct comparison c = { .elf = elf, .compiled = table_from_cfi(&compiled, elf) };
	uint64_t end = UINT64_MAX;

	if (strcmp(arguments[0], "symbols") == 0)
		elf_symbols_add(&symbols, elf);
	code_map_init(&derived, elf, true);
	if (strcmp(arguments[0], "parts") == 0) {
		c.part = UINT32_MAX;
	} else {
		end = end_of_reading(&derived);
		x86_flow_add_within(&derived, &symbols, (struct code_range){ 0, end });
		c.derived = code_map_to_table(&derived);
	}

	vec_for_each(piece, &compiled.pieces)
		if (piece->end <= end && elf->word_size == 8)
			compare_function(&c, piece);
	printf("uncovered %zu\nnot_compared %zu\nright %zu\nwrong_cfa %zu\nwrong_fp %zu\nwrong_bx %zu\n",
	       c.counts[UNCOVERED], c.counts[NOT_COMPARED], c.counts[RIGHT], c.counts[WRONG_CFA],
	       c.counts[WRONG_FP], c.counts[WRONG_BX]);
	printf("calls_uncovered %zu\ncalls_right %zu\ncalls_wrong %zu\n", c.call_counts[UNCOVERED],
	       c.call_counts[RIGHT], c.call_counts[WRONG_CFA] + c.call_counts[WRONG_FP]);
	vec_free(&c.compiled);
	vec_free(&c.derived);
}
