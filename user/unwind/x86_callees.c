#include "unwind/x86_callees.h"

struct tally {
	uint64_t callee;
	int64_t votes;
	bool has_return;
};

struct x86_callees x86_callees_new(void)
{
	return (struct x86_callees){ MAP_OF(struct tally, callee) };
}

void x86_callees_free(struct x86_callees *callees)
{
	map_free(&callees->tallies);
	vec_free(&callees->doubted);
}

void x86_callees_vote(struct x86_callees *callees, uint64_t callee, int votes)
{
	struct tally *tally = map_insert(&callees->tallies, &callee, NULL);

	tally->votes += votes;
	tally->has_return |= votes == VOTE_HAS_RETURN;
}

int64_t x86_callees_votes(const struct x86_callees *callees, uint64_t callee)
{
	const struct tally *tally = map_find(&callees->tallies, &callee);

	return !callee ? VOTES_TO_BELIEVE : tally ? tally->votes : 0;
}

bool x86_callees_is_subroutine(const struct x86_callees *callees, uint64_t callee)
{
	const struct tally *tally = map_find(&callees->tallies, &callee);

	return tally && tally->has_return && tally->votes >= VOTES_TO_BELIEVE;
}

bool x86_callees_doubt_was_wrong(const struct x86_callees *callees)
{
	vec_for_each(callee, &callees->doubted)
		if (x86_callees_is_subroutine(callees, *callee))
			return true;
	return false;
}
