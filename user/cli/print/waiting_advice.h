/* Telling the user of a CPU profile that the target's time went elsewhere. */
#pragma once

#include "cli/record_options.h"
#include "targets/run_queue.h"

/* Prints nothing unless the target mostly waited, or stood long in the run queue. */
void waiting_advice_print(const struct record_options *options, const struct accounting *accounting,
			  const struct run_queue *queue);
