/* One row of the table that call frame instructions describe, and the rule that it comes to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwind_rule.h"

#define NO_REG 0xff

/* Where the caller's value of a register is. */
struct cfi_location {
	enum {
		AT_SAME,
		AT_UNDEFINED,
		AT_CFA,
		AT_REG_PLUS,
		IN_REG, /* its value is that of reg, plus offset */
		IS_CFA_PLUS,
		AT_UNKNOWN
	} how;
	uint8_t reg;
	int64_t offset;
};

enum cfi_column {
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_BX,
	COLUMN_SP,
	COLUMN_OTHER,
	NR_COLUMNS
};

struct cfi_row {
	enum unwind_kind cfa_kind;
	uint8_t cfa_reg;
	bool saves_others; /* a register of COLUMN_OTHER has been described */
	int64_t cfa_off;
	int64_t cfa_add;
	int64_t last_plain_off; /* the latest cfa_off that came from no expression */
	struct cfi_location columns[NR_COLUMNS];
};

/* What holds for all rows of one function. */
struct cfi_frame {
	unsigned int word_size;
	bool is_arm64;
	bool is_signal_frame;
	uint8_t ra_reg; /* on arm64, where the return address is until it is saved */
};

/* What a rule cannot hold is UNWIND_UNSUPPORTED. */
struct unwind_rule cfi_row_to_rule(const struct cfi_row *row, const struct cfi_frame *frame);

/* Whether other offsets in its rule than cfa_off would change with the row's cfa_off. */
bool cfi_row_needs_rebase(const struct cfi_row *row);
