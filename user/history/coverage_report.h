/* What a query says on stderr of the part of the history that it has read. */
#pragma once

#include "history/scan.h"

/* With no samples, it also says what the history has instead. */
void history_report_coverage(const struct history_query *query, const struct coverage *coverage,
			     uint64_t nr_samples);
