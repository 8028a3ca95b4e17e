/* The checks of check_rules.c and check_flow.c for arm64. */
#include <inttypes.h>

#include "elf/arm64_decode.h"
#include "elf/elf_symbols.h"
#include "inspect.h"
#include "machine.h"
#include "readelf.h"
#include "table.h"
#include "unwind/arm64_flow.h"

/* readelf's name. This spells out the translation anew, to check it. */
static void name_register(char *text, size_t size, int reg)
{
	static const char *const names[UNWIND_NR_ARM64_REGS] = {
		[UNWIND_FP] = "x29", [UNWIND_SP] = "sp", [UNWIND_R14] = "x28",
		[28] = "x14",	     [29] = "x6",	 [31] = "x7",
	};

	if (names[reg])
		snprintf(text, size, "%s", names[reg]);
	else
		snprintf(text, size, "x%d", reg);
}

static bool is_unchanged(const char *cell)
{
	return !*cell || strcmp(cell, "u") == 0 || strcmp(cell, "s") == 0;
}

static bool is_slot(const char *cell, int offset)
{
	return *cell == 'c' && atoi(cell + 1) == offset;
}

/* The return address's slot, from the CFA. */
static int ra_offset(const struct unwind_rule *rule)
{
	return rule->ra_off - (rule->flags & UNWIND_RA_AT_BASE ? rule->cfa_off : 0);
}

static bool matches(const struct unwind_rule *rule, const struct readelf_row *row)
{
	const char *ra = row->cells[COLUMN_RA], *fp = row->cells[COLUMN_FP];
	int at_base = rule->cfa_reg == UNWIND_SP ? UNWIND_FP_AT_SP : UNWIND_FP_AT_FP;
	int fp_base = rule->flags & at_base ? -rule->cfa_off : 0;
	char name[8], cfa[32];

	if (rule->kind == UNWIND_END)
		return strcmp(ra, "u") == 0;
	name_register(name, sizeof(name), rule->cfa_reg);
	snprintf(cfa, sizeof(cfa), "%s%+d", name, rule->cfa_off);
	if (rule->kind != UNWIND_OFFSET || strcmp(cfa, row->cells[COLUMN_CFA]) != 0)
		return false;
	if (rule->fp_off == UNWIND_SAME
		    ? !is_unchanged(fp)
		    : rule->fp_off != UNWIND_LOST && !is_slot(fp, fp_base + rule->fp_off))
		return false;
	if (!(rule->flags & UNWIND_RA_IN_REG))
		return is_slot(ra, ra_offset(rule));
	name_register(name, sizeof(name), rule->ra_off);
	return is_unchanged(ra) || strcmp(ra, name) == 0;
}

static struct value value_of(const struct machine *m, int reg, int64_t offset)
{
	char name[8];

	name_register(name, sizeof(name), reg);
	return KNOWN(machine_register(m, name).number + offset);
}

static bool is_same(struct value a, struct value b)
{
	return a.is_known && b.is_known && a.number == b.number;
}

/* The CFA, or the address of a column's slot. Unknown if it has none. */
static struct value their_address(const struct machine *m, struct readelf *readelf,
				  const struct readelf_row *row, enum column column,
				  struct value cfa)
{
	const char *cell = row->cells[column];

	if (strcmp(cell, "exp") == 0)
		return machine_evaluate(m, readelf_expression(readelf, row->start, column) ?: "",
					cfa);
	if (column == COLUMN_CFA)
		return KNOWN(machine_register(m, cell).number + atoll(cell + strcspn(cell, "+-")));
	return *cell == 'c' ? KNOWN(cfa.number + atoll(cell + 1)) : UNKNOWN;
}

/* For a row with an expression: both must give the same addresses in a made-up thread. */
static bool matches_by_value(const struct machine *m, struct readelf *readelf,
			     const struct unwind_rule *rule, const struct readelf_row *row)
{
	struct value cfa = value_of(m, rule->cfa_reg, rule->cfa_off), ra, fp, our_fp;

	if (rule->kind == UNWIND_DEREF_TWICE)
		cfa = machine_load(m, cfa);
	if (rule->kind != UNWIND_OFFSET)
		cfa = KNOWN(machine_load(m, cfa).number + rule->cfa_add);
	our_fp = rule->flags & UNWIND_FP_AT_SP ? value_of(m, UNWIND_SP, rule->fp_off)
					       : KNOWN(cfa.number + rule->fp_off);
	ra = their_address(m, readelf, row, COLUMN_RA, cfa);
	fp = their_address(m, readelf, row, COLUMN_FP, cfa);
	return is_same(cfa, their_address(m, readelf, row, COLUMN_CFA, UNKNOWN)) &&
	       (rule->flags & UNWIND_RA_IN_REG
			? !ra.is_known
			: is_same(ra, KNOWN(cfa.number + ra_offset(rule)))) &&
	       (rule->fp_off == UNWIND_SAME ? !fp.is_known : is_same(fp, our_fp));
}

void check_arm64_rules(struct elf_file *given, char **arguments)
{
	scoped(elf_file_free_p) struct elf_file *elf = given;
	scoped(readelf_free_p) struct readelf *readelf = readelf_open(arguments[0], arguments[1]);
	scoped(code_map_free) struct code_map map;
	scoped(vec_free) u32_vec table = table_from_cfi(&map, elf);
	size_t nr_rows = 0, nr_expressions = 0, nr_amended = 0, nr_missing = 0, nr_wrong = 0;
	const struct machine machine = { .word_size = 8, .vector_granules = map.vector_granules };
	const struct readelf_fde *fde;

	while ((fde = readelf_next(readelf))) {
		if (!fde->start || !elf_segment_at(elf, fde->start, PF_X))
			continue;
		nr_rows += fde->rows.count;
		vec_for_each(row, &fde->rows) {
			struct unwind_rule first = table_find(&table, elf, row->start);
			struct unwind_rule last = table_find(&table, elf, row->end - 1);

			nr_expressions += readelf_has_expression(row);
			if (first.kind <= UNWIND_UNSUPPORTED) {
				nr_missing++;
			} else if (memcmp(&first, &last, sizeof(first)) != 0 ||
				   !(readelf_has_expression(row)
					     ? matches_by_value(&machine, readelf, &first, row)
					     : matches(&first, row))) {
				if (readelf_amends_expression(readelf, row->start)) {
					nr_amended++;
					continue;
				}
				nr_wrong++;
				show_example(
					"%" PRIx64 ": readelf has cfa %s ra %s fp %s; we have %s",
					row->start, row->cells[COLUMN_CFA], row->cells[COLUMN_RA],
					row->cells[COLUMN_FP], rule_to_text(&first).text);
			}
		}
	}
	printf("expressions %zu\namended %zu\n", nr_expressions, nr_amended);
	printf("rows %zu\nnot_expressible %zu\nwrong %zu\ndamaged %d\n", nr_rows, nr_missing,
	       nr_wrong, !!elf->damage);
}

enum verdict {
	UNCOVERED,
	NOT_COMPARED,
	RIGHT,
	WRONG_CFA,
	WRONG_FP,
	NR_VERDICTS
};

/* Compilers describe saves and restores late, when register and slot hold the same. Not at calls.
 */
static enum verdict judge(const struct unwind_rule *ours, const struct unwind_rule *theirs,
			  bool is_call)
{
	bool ours_saved = !(ours->flags & UNWIND_RA_IN_REG);
	bool theirs_saved = !(theirs->flags & UNWIND_RA_IN_REG);

	if (ours->kind == UNWIND_NONE)
		return UNCOVERED;
	if (ours->kind == UNWIND_END || theirs->kind == UNWIND_END)
		return ours->kind == theirs->kind ? RIGHT : WRONG_CFA;
	if (ours->cfa_reg == theirs->cfa_reg) {
		if (ours->cfa_off != theirs->cfa_off)
			return WRONG_CFA;
	} else if (ours->cfa_reg != UNWIND_FP || theirs->fp_off >= 0) {
		return NOT_COMPARED;
	} else if (ours->cfa_off != -theirs->fp_off) { /* fp points at its own slot */
		return WRONG_CFA;
	}
	if ((is_call || (ours_saved && theirs_saved)) && ra_offset(ours) != ra_offset(theirs))
		return WRONG_CFA;
	if ((is_call || (ours->fp_off < 0 && theirs->fp_off < 0)) && ours->fp_off != UNWIND_LOST &&
	    ours->fp_off != theirs->fp_off)
		return WRONG_FP;
	return RIGHT;
}

void check_arm64_flow(struct elf_file *given, char **arguments)
{
	scoped(elf_file_free_p) struct elf_file *elf = given;
	scoped(code_map_free) struct code_map compiled, derived;
	scoped(vec_free) u32_vec table = table_from_cfi(&compiled, elf);
	scoped(symbols_free) struct symbols symbols = { 0 };
	scoped(vec_free) byte_vec code = { 0 };
	size_t counts[NR_VERDICTS] = { 0 };

	if (strcmp(arguments[0], "symbols") == 0)
		elf_symbols_add(&symbols, elf);
	code_map_init(&derived, elf, true);
	arm64_flow_add(&derived, &symbols);

	vec_for_each(piece, &compiled.pieces) {
		elf_read_vaddr(elf, piece->start, piece->end - piece->start, &code);
		for (struct cursor c = cursor_over(&code); cursor_left(&c);) {
			uint64_t vaddr = piece->start + c.at;
			uint32_t word = cursor_u32(&c);
			enum arm64_effect effect = arm64_decode(word).effect;
			struct unwind_rule theirs = table_find(&table, elf, vaddr);
			struct unwind_rule ours = code_map_rule_at(&derived, vaddr);
			enum verdict verdict =
				judge(&ours, &theirs,
				      effect == ARM64_CALL || effect == ARM64_CALL_BY_REG);

			/* Padding that never runs has the rule of whatever precedes it. */
			if (theirs.kind == UNWIND_NONE || word == ARM64_NOP)
				continue;
			counts[verdict]++;
			if (verdict > RIGHT)
				show_example("%" PRIx64 ": compiled %s; derived %s", vaddr,
					     rule_to_text(&theirs).text, rule_to_text(&ours).text);
		}
	}
	printf("uncovered %zu\nnot_compared %zu\nright %zu\nwrong_cfa %zu\nwrong_fp %zu\n",
	       counts[UNCOVERED], counts[NOT_COMPARED], counts[RIGHT], counts[WRONG_CFA],
	       counts[WRONG_FP]);
}
