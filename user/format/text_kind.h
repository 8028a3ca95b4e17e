/* Telling the formats that are not pprof apart, by how they begin. */
#pragma once

#include "base/vec.h"

enum text_kind {
	TEXT_FOLDED, /* as is all that is not known to be something else */
	TEXT_PERF_SCRIPT,
	TEXT_BPFTRACE,
	TEXT_INDENTED, /* DTrace's and bcc's */
	TEXT_STRANGER, /* it cannot be read */
};

/* For a stranger, sets *ret_what to what it is and what to do, as a static phrase. */
enum text_kind text_kind_of(const char_vec *start, const char **ret_what);
