#include "history/pack/block_reader.h"

#include <errno.h>

#include "history/pack/section.h"

#define USUAL_SECONDS 64

/* What each name calls. Callers and callees are positions in the block's names, plus one. */
struct calls {
	u32_vec starts; /* by caller, with 0 for the root; and then the end */
	u32_vec callees;
};

static void calls_free(struct calls *calls)
{
	vec_free(&calls->starts);
	vec_free(&calls->callees);
}

static bool read_names(struct block *block, uint32_t nr_pack_names)
{
	struct cursor c = cursor_over(&block->streams[BLOCK_NAMES]);

	for (uint32_t next = 0; cursor_left(&c); next++) {
		uint64_t gap = stream_take(&c);

		if (gap >= nr_pack_names - next)
			return false;
		next += gap;
		vec_push(&block->names, next);
	}
	return !cursor_failed(&c);
}

static bool read_calls(const struct block *block, struct calls *calls)
{
	struct cursor counts = cursor_over(&block->streams[BLOCK_NR_CALLEES]);
	struct cursor callees = cursor_over(&block->streams[BLOCK_CALLEES]);

	for (size_t caller = 0; caller <= block->names.count; caller++) {
		uint64_t count = stream_take(&counts);
		uint32_t position = 0;

		if (count > cursor_left(&callees))
			return false;
		vec_push(&calls->starts, calls->callees.count);
		while (count--) {
			position = stream_take_step(&callees, position, block->names.count);
			vec_push(&calls->callees, position + 1);
		}
	}
	vec_push(&calls->starts, calls->callees.count);
	return !cursor_failed(&counts) && !cursor_failed(&callees);
}

/* The stack at hand. Its first frame is the root. */
struct path {
	uint32_t depth;
	struct {
		uint32_t node;
		uint32_t caller;
	} frames[PACK_MAX_DEPTH + 1];
};

static bool add_frames(struct block *block, const struct calls *calls, struct cursor *ranks,
		       struct path *path, uint32_t count)
{
	uint32_t node = path->frames[path->depth].node, caller = path->frames[path->depth].caller;
	struct block_node *added = vec_extend(&block->nodes, count);

	for (; count--; added++) {
		uint32_t start = calls->starts.items[caller];
		uint32_t nr_callees = calls->starts.items[caller + 1] - start;
		uint64_t rank = nr_callees > 1 ? stream_take(ranks) : 0;

		if (rank >= nr_callees)
			return false;
		caller = calls->callees.items[start + rank];
		*added = (struct block_node){ node, block->names.items[caller - 1] };
		node = added - block->nodes.items;
		path->frames[++path->depth].node = node;
		path->frames[path->depth].caller = caller;
	}
	vec_push(&block->stacks, node);
	return true;
}

/* So that the tree is allocated once, at its size. SIZE_MAX if a stack's depth is impossible. */
static size_t count_nodes(const struct block *block)
{
	struct cursor added = cursor_over(&block->streams[BLOCK_ADDED]);
	size_t sum = 1;

	while (cursor_left(&added)) {
		uint64_t count = stream_take(&added);

		if (!count || count > PACK_MAX_DEPTH)
			return SIZE_MAX;
		sum += count;
	}
	return sum;
}

static bool read_stacks(struct block *block, const struct calls *calls, size_t max_nodes)
{
	struct cursor kept = cursor_over(&block->streams[BLOCK_KEPT]);
	struct cursor added = cursor_over(&block->streams[BLOCK_ADDED]);
	struct cursor ranks = cursor_over(&block->streams[BLOCK_RANKS]);
	size_t nr_nodes = count_nodes(block);
	struct path path;

	if (nr_nodes > max_nodes)
		return false;
	*vec_extend(&block->nodes, nr_nodes) = (struct block_node){ 0 };
	block->nodes.count = 1;
	path.depth = path.frames[0].node = path.frames[0].caller = 0;
	while (cursor_left(&added)) {
		uint64_t nr_kept = stream_take(&kept), nr_added = stream_take(&added);

		if (nr_kept > path.depth || nr_kept + nr_added > PACK_MAX_DEPTH)
			return false;
		path.depth = nr_kept;
		if (!add_frames(block, calls, &ranks, &path, nr_added))
			return false;
	}
	return !cursor_failed(&kept) && !cursor_failed(&ranks);
}

uint32_t block_take_line(const struct block *block, struct block_member *member, uint64_t *samples)
{
	member->nr_lines--;
	member->stack = stream_take_step(&member->stacks, member->stack, block->stacks.count);
	*samples = stream_take(&member->samples);
	return block->stacks.items[member->stack];
}

void block_take_seconds(struct block_member *member, uint64_t samples, second_count_vec *seconds)
{
	uint64_t next = 0;

	seconds->count = 0;
	while (member->has_seconds && samples) {
		uint64_t gap = stream_take(&member->seconds);
		uint64_t more = samples > 1 ? stream_take(&member->second_samples) : 0;

		if (gap > UINT32_MAX || next + gap > UINT32_MAX || more >= samples)
			cursor_fail(&member->seconds);
		if (cursor_failed(&member->seconds))
			return;
		vec_push(seconds, { next + gap, more + 1 });
		next += gap + 1;
		samples -= more + 1;
	}
}

static struct block_member first_member(const byte_vec streams[NR_BLOCK_STREAMS])
{
	return (struct block_member){
		.stacks = cursor_over(&streams[BLOCK_STACKS]),
		.samples = cursor_over(&streams[BLOCK_SAMPLES]),
		.seconds = cursor_over(&streams[BLOCK_SECONDS]),
		.second_samples = cursor_over(&streams[BLOCK_SECOND_SAMPLES]),
	};
}

/* Each member begins where the lines of the one before it end. */
static bool begin_member(struct block_member *member, struct cursor *members)
{
	uint64_t nr_lines = stream_take(members);

	member->nr_lines = nr_lines;
	member->stack = 0;
	member->has_seconds = stream_take(members);
	return nr_lines <= cursor_left(&member->samples) && !cursor_failed(members);
}

static bool has_failed(const struct block_member *member)
{
	return cursor_failed(&member->stacks) || cursor_failed(&member->samples) ||
	       cursor_failed(&member->seconds) || cursor_failed(&member->second_samples);
}

static bool read_members(struct block *block)
{
	struct cursor members = cursor_over(&block->streams[BLOCK_MEMBERS]);
	struct cursor frame_files = cursor_over(&block->streams[BLOCK_FRAME_FILES]);
	struct block_member at = first_member(block->streams);
	scoped(vec_free) second_count_vec seconds = { 0 };
	uint64_t samples;

	while (cursor_left(&members)) {
		if (!begin_member(&at, &members) || (at.nr_lines && !block->stacks.count) ||
		    block->members.count == PACK_MAX_ROWS)
			return false;
		at.frame_files = cursor_string(&frame_files);
		vec_push(&block->members, at);
		while (at.nr_lines) {
			block_take_line(block, &at, &samples);
			block_take_seconds(&at, samples, &seconds);
		}
	}
	return !cursor_failed(&frame_files) && !has_failed(&at);
}

int block_parse(struct block *block, uint32_t nr_pack_names, size_t max_nodes)
{
	scoped(calls_free) struct calls calls = { 0 };

	if (!read_names(block, nr_pack_names) || !read_calls(block, &calls) ||
	    !read_stacks(block, &calls, max_nodes) || !read_members(block))
		return -EBADMSG;
	streams_free(block->streams, BLOCK_FRAME_FILES);
	return 0;
}

void block_free(struct block *block)
{
	vec_free(&block->names);
	vec_free(&block->nodes);
	vec_free(&block->stacks);
	vec_free(&block->members);
	streams_free(block->streams, NR_BLOCK_STREAMS);
	block->memo_owner = 0;
}

static void add_up_member(struct block_member *member, second_count_vec *totals)
{
	scoped(vec_free) second_count_vec line = { 0 }, later = { 0 };
	uint64_t early[USUAL_SECONDS] = { 0 }; /* these need no sorting */

	for (; member->nr_lines; member->nr_lines--) {
		block_take_seconds(member, stream_take(&member->samples), &line);
		vec_for_each(count, &line) {
			if (count->second < USUAL_SECONDS)
				early[count->second] += count->samples;
			else
				vec_push(&later, *count);
		}
	}
	for (uint32_t second = 0; second < USUAL_SECONDS; second++)
		if (early[second])
			vec_push(totals, { second, early[second] });
	seconds_sort(&later);
	vec_append(totals, later.items, later.count);
}

int block_totals_parse(struct block_totals *totals, const byte_vec streams[NR_BLOCK_STREAMS])
{
	struct cursor members = cursor_over(&streams[BLOCK_MEMBERS]);
	struct block_member at = first_member(streams);

	while (cursor_left(&members)) {
		if (!begin_member(&at, &members) || totals->ends.count == PACK_MAX_ROWS)
			return -EBADMSG;
		add_up_member(&at, &totals->counts);
		vec_push(&totals->ends, totals->counts.count);
	}
	return has_failed(&at) ? -EBADMSG : 0;
}

void block_totals_free(struct block_totals *totals)
{
	vec_free(&totals->counts);
	vec_free(&totals->ends);
}
