/*
 * The stacks are written in sorted order, each as the frames in which it differs from the one
 * before. Such a frame is its rank among all that its caller is seen to call, which takes a bit or
 * two; and nothing at all where there is only one.
 */
#include "history/pack/block_writer.h"

#include "format/stack_reader.h"
#include "history/pack/section.h"

/* What a node costs: the tree's node and branch, and its entry in each array of struct layout. */
#define BYTES_FOR_NODE 44
#define BYTES_FOR_NAME 64

struct name_facts {
	uint32_t position;   /* in the block's list of names */
	uint32_t first_node; /* that has this name */
	uint32_t nr_calls;   /* from the caller at hand */
	uint32_t rank;	     /* among that one's callees */
};

struct node_facts {
	uint32_t next_namesake;
	uint32_t first_child;
	uint32_t next_sibling;
	union {
		uint32_t rank;	/* plus one; 0 if its caller calls nothing else */
		uint32_t stack; /* once that is written: the number of the stack that ends here */
	};
};

struct layout {
	struct block_writer *writer;
	struct name_facts *names;
	struct node_facts *nodes;
	uint32_t nr_names;
	u32_vec listed; /* the names, by position */
	u32_vec callees;
};

void block_writer_init(struct block_writer *writer)
{
	*writer = (struct block_writer){ .tree = profile_new(PACK_MAX_NODES) };
	string_pool_init(&writer->names);
}

void block_writer_free(struct block_writer *writer)
{
	string_pool_free(&writer->names);
	profile_free(take(writer->tree));
	vec_free(&writer->previous);
	vec_free(&writer->trail);
	vec_free(&writer->lines);
	vec_free(&writer->member_ends);
	streams_free(writer->streams, NR_BLOCK_STREAMS);
}

size_t block_writer_bytes(const struct block_writer *writer)
{
	size_t bytes = writer->tree->nodes.count * BYTES_FOR_NODE + writer->names.text.count +
		       writer->names.by_hash.count * BYTES_FOR_NAME +
		       writer->lines.count * 2 * sizeof(uint32_t);

	for (size_t i = 0; i < NR_BLOCK_STREAMS; i++)
		bytes += writer->streams[i].count;
	return bytes;
}

void block_writer_begin_member(struct block_writer *writer, bool has_seconds,
			       const char *frame_files)
{
	writer->has_seconds = has_seconds;
	stream_put_text(&writer->streams[BLOCK_FRAME_FILES], frame_files);
}

void block_writer_end_member(struct block_writer *writer)
{
	uint32_t start = writer->member_ends.count ? *vec_last(&writer->member_ends) : 0;

	stream_put(&writer->streams[BLOCK_MEMBERS], writer->lines.count - start);
	stream_put(&writer->streams[BLOCK_MEMBERS], writer->has_seconds);
	vec_push(&writer->member_ends, writer->lines.count);
}

/* Leaves in the trail the frames that this line shares with the last. */
static void follow_previous(struct block_writer *writer, const char *stack, size_t size)
{
	size_t same =
		stack_same_bytes(stack, writer->previous.items, MIN(size, writer->previous.count));

	while (writer->trail.count && vec_last(&writer->trail)->end >= same)
		writer->trail.count--;
	writer->previous.count = same;
	vec_append(&writer->previous, stack + same, size - same);
}

/* PROFILE_FULL if the format cannot hold it. */
static uint32_t add_stack(struct block_writer *writer, const char *stack, size_t size)
{
	uint32_t node = PROFILE_ROOT;
	size_t at = 0;

	follow_previous(writer, stack, size);
	if (writer->trail.count) {
		node = vec_last(&writer->trail)->node;
		at = vec_last(&writer->trail)->end + 1;
	}
	if (memchr(stack + at, '\0', size - at))
		return PROFILE_FULL;
	for (size_t end; at <= size; at = end + 1) {
		char name[PACK_MAX_NAME_BYTES + 1];

		end = (const char *)(memchr(stack + at, ';', size - at) ?: stack + size) - stack;
		if (end - at > PACK_MAX_NAME_BYTES || writer->trail.count == PACK_MAX_DEPTH)
			return PROFILE_FULL;
		*(char *)mempcpy(name, stack + at, end - at) = '\0';
		node = profile_child(writer->tree, node, string_pool_add(&writer->names, name));
		vec_push(&writer->trail, { end, node });
	}
	return node;
}

/* False unless they rise, and add up to `left`. */
static bool put_seconds(struct block_writer *writer, const second_count_vec *seconds, uint64_t left)
{
	uint64_t next = 0;

	vec_for_each(count, seconds) {
		if (count->second < next || !count->samples || count->samples > left)
			return false;
		stream_put(&writer->streams[BLOCK_SECONDS], count->second - next);
		if (left > 1)
			stream_put(&writer->streams[BLOCK_SECOND_SAMPLES], count->samples - 1);
		next = count->second + 1ULL;
		left -= count->samples;
	}
	return !left;
}

void block_writer_add_line(void *context, const char *stack, size_t size, uint64_t samples,
			   const second_count_vec *seconds)
{
	struct block_writer *writer = context;
	uint32_t node = writer->has_failed ? PROFILE_FULL : add_stack(writer, stack, size);

	if (node == PROFILE_FULL ||
	    (writer->has_seconds && !put_seconds(writer, seconds, samples))) {
		writer->has_failed = true;
		return;
	}
	profile_node_at(writer->tree, node)->samples = 1; /* some stack ends here */
	vec_push(&writer->lines, node);
	stream_put(&writer->streams[BLOCK_SAMPLES], samples);
}

static void layout_free(struct layout *layout)
{
	free(layout->names);
	free(layout->nodes);
	vec_free(&layout->listed);
	vec_free(&layout->callees);
}

static struct name_facts *name_of(const struct layout *layout, uint32_t node)
{
	return &layout->names[profile_node_at(layout->writer->tree, node)->key.frame];
}

/* In the order of folded lines, where a semicolon follows each name. */
static int compare_names(const void *a, const void *b, void *names)
{
	const uint8_t *x = (const uint8_t *)string_pool_get(names, *(const uint32_t *)a);
	const uint8_t *y = (const uint8_t *)string_pool_get(names, *(const uint32_t *)b);

	while (*x && *x == *y)
		x++, y++;
	return (*x ?: ';') - (*y ?: ';');
}

/* Children end up in the order of `listed`, with no sorting of nodes. */
static void link_nodes(struct layout *layout)
{
	const struct profile *tree = layout->writer->tree;

	for (uint32_t node = 1; node < tree->nodes.count; node++) {
		layout->nodes[node].next_namesake = name_of(layout, node)->first_node;
		name_of(layout, node)->first_node = node;
	}
	for (uint32_t i = layout->nr_names; i--;) {
		for (uint32_t node = layout->names[layout->listed.items[i]].first_node; node;
		     node = layout->nodes[node].next_namesake) {
			struct node_facts *parent =
				&layout->nodes[profile_node_at(tree, node)->key.parent];

			layout->nodes[node].next_sibling = parent->first_child;
			parent->first_child = node;
		}
	}
}

static int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* New names join the pack's in sorted order, in which they compress best. */
static void put_names(struct layout *layout, struct string_pool *pack_names)
{
	scoped(vec_free) u64_vec by_number = { 0 };
	uint32_t next = 0;

	vec_for_each(name, &layout->listed) {
		uint64_t number =
			string_pool_add(pack_names, string_pool_get(&layout->writer->names, *name));

		vec_push(&by_number, number << 32 | *name);
	}
	vec_sort(&by_number, compare_u64);
	for (uint32_t position = 0; position < by_number.count; position++) {
		uint32_t number = by_number.items[position] >> 32, name = by_number.items[position];

		stream_put(&layout->writer->streams[BLOCK_NAMES], number - next);
		next = number + 1;
		layout->listed.items[position] = name;
		layout->names[name].position = position;
	}
}

static int compare_most_called_first(const void *a, const void *b, void *names)
{
	const struct name_facts *x = (struct name_facts *)names + *(const uint32_t *)a;
	const struct name_facts *y = (struct name_facts *)names + *(const uint32_t *)b;

	return COMPARE(y->nr_calls, x->nr_calls) ?: COMPARE(x->position, y->position);
}

/* Goes through the children of a node and of its namesakes. The root has no namesakes. */
#define for_each_callee(child, layout, first)                                      \
	for (uint32_t caller_ = (first), more_ = 1; more_;                         \
	     more_ = caller_ = (layout)->nodes[caller_].next_namesake)             \
		for (uint32_t child = (layout)->nodes[caller_].first_child; child; \
		     child = (layout)->nodes[child].next_sibling)

/* Writes what the nodes of one name call, and gives each of their children its rank. */
static void put_callees(struct layout *layout, uint32_t first)
{
	byte_vec *streams = layout->writer->streams;
	u32_vec *callees = &layout->callees;
	uint32_t previous = 0;

	callees->count = 0;
	for_each_callee(child, layout, first)
	{
		if (!name_of(layout, child)->nr_calls++)
			vec_push(callees, name_of(layout, child) - layout->names);
	}
	vec_sort_with(callees, compare_most_called_first, layout->names);
	stream_put(&streams[BLOCK_NR_CALLEES], callees->count);
	for (uint32_t rank = 0; rank < callees->count; rank++) {
		struct name_facts *name = &layout->names[callees->items[rank]];

		stream_put_step(&streams[BLOCK_CALLEES], previous, name->position,
				layout->nr_names);
		previous = name->position;
		name->rank = rank;
		name->nr_calls = 0;
	}
	for_each_callee(child, layout, first)
	{
		layout->nodes[child].rank =
			callees->count > 1 ? name_of(layout, child)->rank + 1 : 0;
	}
}

/* Walks the tree in preorder. Returns the number of stacks. */
static uint32_t put_stacks(struct layout *layout)
{
	const struct profile *tree = layout->writer->tree;
	byte_vec *streams = layout->writer->streams;
	struct node_facts *nodes = layout->nodes;
	uint32_t nr_stacks = 0, depth = 1, nr_kept = 0;

	for (uint32_t node = nodes[PROFILE_ROOT].first_child; node;) {
		if (nodes[node].rank)
			stream_put(&streams[BLOCK_RANKS], nodes[node].rank - 1);
		if (profile_node_at(tree, node)->samples) {
			stream_put(&streams[BLOCK_KEPT], nr_kept);
			stream_put(&streams[BLOCK_ADDED], depth - nr_kept);
			nodes[node].stack = nr_stacks++;
			nr_kept = depth;
		}
		if (nodes[node].first_child) {
			node = nodes[node].first_child;
			depth++;
			continue;
		}
		for (; node && !nodes[node].next_sibling; depth--)
			node = profile_node_at(tree, node)->key.parent;
		node = nodes[node].next_sibling;
		nr_kept = depth - 1;
	}
	return nr_stacks;
}

static void put_lines(struct layout *layout, uint32_t nr_stacks)
{
	struct block_writer *writer = layout->writer;
	uint32_t line = 0;

	vec_for_each(end, &writer->member_ends) {
		for (uint32_t previous = 0; line < *end; line++) {
			uint32_t stack = layout->nodes[writer->lines.items[line]].stack;

			stream_put_step(&writer->streams[BLOCK_STACKS], previous, stack, nr_stacks);
			previous = stack;
		}
	}
}

void block_writer_finish(struct block_writer *writer, struct string_pool *pack_names)
{
	uint32_t nr_names = writer->names.by_hash.count;
	scoped(layout_free) struct layout layout = {
		writer, mem_zalloc(nr_names * sizeof(*layout.names)),
		mem_zalloc(writer->tree->nodes.count * sizeof(*layout.nodes)), nr_names
	};

	for (uint32_t name = 0; name < nr_names; name++)
		vec_push(&layout.listed, name);
	vec_sort_with(&layout.listed, compare_names, &writer->names);
	link_nodes(&layout);
	put_names(&layout, pack_names);
	put_callees(&layout, PROFILE_ROOT);
	vec_for_each(name, &layout.listed)
		put_callees(&layout, layout.names[*name].first_node);
	put_lines(&layout, put_stacks(&layout));
}
