#include "format/stack_reader.h"

#include "base/hash.h"
#include "format/frame_guess.h"

#define FIRST_SLOTS 64

struct known_frame {
	uint64_t hash; /* 0 in an empty slot */
	uint32_t frame;
	bool is_inlined;
};

void stack_reader_init(struct stack_reader *reader, struct profile *profile)
{
	*reader = (struct stack_reader){ .profile = profile };
}

void stack_reader_free(struct stack_reader *reader)
{
	free(take(reader->slots));
	reader->nr_slots = reader->nr_known = 0;
	vec_free(&reader->pieces);
	vec_free(&reader->previous);
	vec_free(&reader->trail);
}

static struct known_frame *find_slot(const struct stack_reader *reader, uint64_t hash)
{
	size_t mask = reader->nr_slots - 1, at = hash & mask;

	while (reader->slots[at].hash && reader->slots[at].hash != hash)
		at = (at + 1) & mask;
	return &reader->slots[at];
}

static void grow_slots(struct stack_reader *reader)
{
	scoped(free_p) struct known_frame *old = reader->slots;
	size_t nr_old = reader->nr_slots;

	reader->nr_slots = MAX(2 * nr_old, FIRST_SLOTS);
	reader->slots = mem_zalloc(reader->nr_slots * sizeof(*reader->slots));
	for (size_t i = 0; i < nr_old; i++)
		if (old[i].hash)
			*find_slot(reader, old[i].hash) = old[i];
}

static struct known_frame find_frame(struct stack_reader *reader, uint64_t hash, const char *text,
				     size_t size, bool is_group)
{
	struct known_frame *slot = find_slot(reader, hash), frame = { hash };
	char name[PROFILE_MAX_NAME_BYTES + 8];
	struct frame_info info = { name, .kind = is_group ? FRAME_GROUP : FRAME_NATIVE };

	if (slot->hash)
		return *slot;
	frame_guess_ending(text, &size, &info);
	size = MIN(size, sizeof(name) - 1);
	memcpy(name, text, size);
	name[size] = '\0';
	frame.frame = frame_guess(reader->profile, &info);
	frame.is_inlined = info.is_inlined;
	if (frame.frame == PROFILE_FULL)
		return frame;
	*slot = frame;
	if (++reader->nr_known * 4 > reader->nr_slots * 3)
		grow_slots(reader);
	return frame;
}

/* Hashes the frames from `at` on, so that the waits for their slots overlap. */
static void cut_into_pieces(struct stack_reader *reader, const char *text, size_t at, size_t size)
{
	if (!reader->nr_slots)
		grow_slots(reader);
	reader->pieces.count = 0;
	for (size_t depth = reader->trail.count; at <= size && depth <= STACK_READER_MAX_DEPTH;
	     depth++) {
		size_t end =
			(const char *)(memchr(text + at, ';', size - at) ?: text + size) - text;
		uint64_t hash =
			hash_bytes(text + at, end - at) + (depth < reader->nr_groups && end < size);

		__builtin_prefetch(&reader->slots[hash & (reader->nr_slots - 1)]);
		vec_push(&reader->pieces, { hash ?: 1, end });
		at = end + 1;
	}
}

uint32_t stack_reader_frame(struct stack_reader *reader, const char *text, bool *is_dropped)
{
	size_t size = strlen(text);
	struct known_frame frame;

	if (!reader->nr_slots)
		grow_slots(reader);
	frame = find_frame(reader, hash_bytes(text, size) ?: 1, text, size, false);
	*is_dropped = frame.is_inlined && reader->drops_inlined;
	return frame.frame;
}

size_t stack_same_bytes(const char *a, const char *b, size_t size)
{
	size_t same = 0;

	while (same + 8 <= size && memcmp(a + same, b + same, 8) == 0)
		same += 8;
	while (same < size && a[same] == b[same])
		same++;
	return same;
}

uint32_t stack_reader_find(struct stack_reader *reader, uint32_t base, const char *text,
			   size_t size)
{
	size_t same = base == reader->previous_base
			      ? stack_same_bytes(text, reader->previous.items,
						 MIN(size, reader->previous.count))
			      : 0;
	uint32_t node = base;
	size_t at = 0;

	/* A frame is the same if the semicolon after it is. */
	while (reader->trail.count && vec_last(&reader->trail)->end >= same)
		reader->trail.count--;
	if (reader->trail.count) {
		node = vec_last(&reader->trail)->node;
		at = vec_last(&reader->trail)->end + 1;
	}
	reader->previous_base = base;
	reader->previous.count = same;
	vec_append(&reader->previous, text + same, size - same);

	cut_into_pieces(reader, text, at, size);
	vec_for_each(piece, &reader->pieces) {
		bool is_group = reader->trail.count < reader->nr_groups && piece->end < size;
		struct known_frame frame =
			find_frame(reader, piece->hash, text + at, piece->end - at, is_group);

		if (reader->trail.count == STACK_READER_MAX_DEPTH)
			return PROFILE_FULL;
		if (!frame.is_inlined || !reader->drops_inlined)
			node = profile_child(reader->profile, node, frame.frame);
		vec_push(&reader->trail, { piece->end, node });
		at = piece->end + 1;
	}
	return node;
}
