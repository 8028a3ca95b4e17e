/*
 * From the text of folded stacks to the nodes of a profile. Files and the history are both read
 * through this. After the last stack, call frame_guess_scripts().
 */
#pragma once

#include "profile/profile.h"

/* The most frames that one line may have. */
#define STACK_READER_MAX_DEPTH 4096

struct stack_reader {
	struct profile *profile;
	bool drops_inlined;
	/* So many frames at the start of a line are labels. Its last frame never is. */
	size_t nr_groups;
	/*
	 * Frames by a hash of their text. This is no struct map, so that slots can be prefetched.
	 */
	struct known_frame *slots;
	size_t nr_slots;
	size_t nr_known;
	VEC(struct piece {
		uint64_t hash;
		uint32_t end;
	})
	pieces; /* of the line at hand */
	/* Sorted lines mostly begin as the one before did. */
	char_vec previous;
	uint32_t previous_base;
	VEC(struct read_frame {
		uint32_t end; /* in the text */
		uint32_t node;
	})
	trail;
};

void stack_reader_init(struct stack_reader *reader, struct profile *profile);
void stack_reader_free(struct stack_reader *reader);

/*
 * The node below `base` for frames that semicolons separate, with the kinds that their endings
 * give. PROFILE_FULL if there is no room, or there are too many.
 */
uint32_t stack_reader_find(struct stack_reader *reader, uint32_t base, const char *text,
			   size_t size);

/* One frame that is no label, or PROFILE_FULL; and whether stacks are to go without it. */
uint32_t stack_reader_frame(struct stack_reader *reader, const char *text, bool *is_dropped);

/* How far two texts begin alike, within their first `size` bytes. */
size_t stack_same_bytes(const char *a, const char *b, size_t size);
