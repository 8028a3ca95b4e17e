/* Putting rules that have been derived into the table that lacked them. */
#pragma once

#include "base/cursor.h"
#include "unwind/code_parts.h"

/*
 * A copy of `table`, in which all underived code of these parts has the rules of `derived`, or
 * none. Any bytes are safe. The caller frees the result, which is empty if `table` is malformed.
 */
u32_vec table_patch(struct cursor table, struct cursor derived, const struct code_parts *parts);

/* Whether any of its rules is RULE_UNDERIVED. */
bool table_is_partial(struct cursor table);
