/* What a trace has learnt of whether the functions that are called return. */
#pragma once

#include "base/map.h"

/* Either kind of vote can come about by chance. */
#define VOTE_CALLER_GOES_ON 1
#define VOTE_HAS_RETURN 4
#define VOTE_CALLER_FAILS (-8)
#define VOTES_TO_BELIEVE 2
#define VOTES_TO_GIVE_UP (4 * VOTE_CALLER_FAILS)

/* A callee is the address of a function, or of the slot that holds that; or 0 if it is computed. */
struct x86_callees {
	struct map tallies;
	u64_vec doubted; /* those of unaligned calls, for which a trial failed */
};

struct x86_callees x86_callees_new(void);
void x86_callees_free(struct x86_callees *callees);

void x86_callees_vote(struct x86_callees *callees, uint64_t callee, int votes);

/* One that is computed is believed to return. */
int64_t x86_callees_votes(const struct x86_callees *callees, uint64_t callee);

/* Whether it is code without rules that has been seen to return. */
bool x86_callees_is_subroutine(const struct x86_callees *callees, uint64_t callee);

/* Whether one that was doubted has since proved to be a subroutine. */
bool x86_callees_doubt_was_wrong(const struct x86_callees *callees);
