#include "history/pack/merger.h"

/* Nodes lie far apart in memory. So many lines are prefetched at once, to overlap the misses. */
#define BATCH_LINES 32
/* A node's nearest callers mostly lie just before it. */
#define NODES_IN_CACHE_LINE (64 / sizeof(struct block_node))

struct name_memo {
	uint32_t frame; /* plus one; 0 if it is not known */
	bool is_dropped;
};

struct merger {
	struct pack *pack;
	struct block_node *nodes;
	const struct merge_target *target;
};

static void forget_other_targets(struct pack *pack, struct block *block, uint64_t id)
{
	if (pack->memo_owner != id) {
		free(pack->name_memos);
		pack->name_memos = mem_zalloc(pack->index.nr_names * sizeof(*pack->name_memos));
	}
	if (block->memo_owner && block->memo_owner != id)
		vec_for_each(node, &block->nodes)
			node->memo = 0;
	pack->memo_owner = block->memo_owner = id;
}

static uint32_t find_child(const struct merger *merger, uint32_t parent, uint32_t name)
{
	struct name_memo *memo = &merger->pack->name_memos[name];
	struct stack_reader *reader = merger->target->reader;

	if (!memo->frame)
		memo->frame =
			stack_reader_frame(reader, merger->pack->names[name], &memo->is_dropped) +
			1;
	return memo->is_dropped ? parent : profile_child(reader->profile, parent, memo->frame - 1);
}

/* The cgroup's frame, or the process's. */
static bool is_root_frame(const struct block_node *nodes, uint32_t node)
{
	return nodes[nodes[node].parent].parent == BLOCK_ROOT;
}

/* A node's memo is its node in the profile, plus one. */
static uint32_t find_node(const struct merger *merger, uint32_t node)
{
	struct block_node *nodes = merger->nodes;
	uint32_t unknown[PACK_MAX_DEPTH], nr_unknown = 0, found;

	if (is_root_frame(nodes, node))
		return PROFILE_FULL;
	for (; !nodes[node].memo && !is_root_frame(nodes, node); node = nodes[node].parent)
		unknown[nr_unknown++] = node;
	if (!nodes[node].memo)
		nodes[node].memo =
			merger->target->find_base(merger->target->context,
						  merger->pack->names[nodes[node].name]) +
			1;
	found = nodes[node].memo - 1;
	while (nr_unknown--) {
		struct block_node *next = &nodes[unknown[nr_unknown]];

		found = find_child(merger, found, next->name);
		next->memo = found + 1;
	}
	return found;
}

/* How far up a stack has been fetched. */
struct climber {
	uint32_t node;
	uint32_t child; /* on the way, or BLOCK_ROOT at the start */
};

/* Goes up through the nodes that lie together. Returns whether more remain to be fetched. */
static bool climb(const struct merger *merger, struct climber *climber)
{
	const struct profile *profile = merger->target->reader->profile;
	const struct name_memo *names = merger->pack->name_memos;
	const struct block_node *nodes = merger->nodes;
	uint32_t node = climber->node, child = climber->child;

	while (!nodes[node].memo) {
		if (node == BLOCK_ROOT)
			return false;
		__builtin_prefetch(&names[nodes[node].name]);
		child = node;
		node = nodes[node].parent;
		if (node != child - 1) {
			__builtin_prefetch(&nodes[node]);
			*climber = (struct climber){ node, child };
			return true;
		}
	}
	if (child == BLOCK_ROOT)
		__builtin_prefetch(profile_node_at(profile, nodes[node].memo - 1));
	else
		profile_prefetch_child(profile, nodes[node].memo - 1,
				       names[nodes[child].name].frame - 1);
	return false;
}

/* Fetches what find_node() will need. The stacks take turns, so that none waits for the cache. */
static void prefetch_stacks(const struct merger *merger, const uint32_t *ends, uint32_t count)
{
	struct climber climbers[BATCH_LINES];

	for (uint32_t i = 0; i < count; i++)
		climbers[i] = (struct climber){ ends[i], BLOCK_ROOT };
	while (count) {
		uint32_t nr_left = 0;

		for (uint32_t i = 0; i < count; i++)
			if (climb(merger, &climbers[i]))
				climbers[nr_left++] = climbers[i];
		count = nr_left;
	}
}

uint64_t pack_merge(struct pack *pack, const struct stored_cgroup *cgroup,
		    const struct merge_target *target)
{
	const struct indexed_row *row = pack_row_of(pack, cgroup);
	struct block *block = &pack->blocks[row->block].block;
	struct block_member member = block->members.items[row->member];
	struct merger merger = { pack, block->nodes.items, target };
	uint64_t nr_unfit = 0;

	forget_other_targets(pack, block, target->id);
	while (member.nr_lines) {
		uint32_t ends[BATCH_LINES], count = MIN(member.nr_lines, BATCH_LINES);
		uint64_t samples[BATCH_LINES];

		for (uint32_t i = 0; i < count; i++) {
			ends[i] = block_take_line(block, &member, &samples[i]);
			__builtin_prefetch(&merger.nodes[ends[i]]);
			__builtin_prefetch(
				&merger.nodes[ends[i] - MIN(ends[i], NODES_IN_CACHE_LINE)]);
		}
		prefetch_stacks(&merger, ends, count);
		for (uint32_t i = 0; i < count; i++) {
			uint32_t node = find_node(&merger, ends[i]);

			if (node == PROFILE_FULL || node == PROFILE_ROOT)
				nr_unfit += samples[i];
			else
				profile_count(target->reader->profile, node, samples[i]);
		}
	}
	return nr_unfit;
}
