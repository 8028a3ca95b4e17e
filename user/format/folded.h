/* Writes folded stacks. Stacks whose frames differ only in what text leaves out are one line. */
#pragma once

#include "format/output.h"
#include "profile/frame_text.h"
#include "profile/recording.h"

/* One line for each stack, in the order of `LC_ALL=C sort`. */
void folded_write(const struct profile *profile, struct output *output);

/* A difference has two counts on each line, before and after, as flamegraph.pl takes them. */
void folded_write_recording(const struct recording *recording, struct output *output);

/* A child of the node at hand, together with its siblings that are written alike. */
struct folded_child {
	uint32_t node;
	uint32_t frame;
	uint64_t samples;
	double before;
};

/* For writing parts of one profile, which must outlive it, unchanged. */
struct folded_writer {
	const struct profile *profile;
	uint32_t *first_child; /* by node; 0 for none */
	uint32_t *next_sibling;
	struct frame_texts frames;
	uint32_t *alike; /* see frame_texts_find_alike() */
	uint32_t *slots; /* by frame: where it is among the children at hand, plus one; or 0 */
	/* By node: another that its line counts too, or 0. NULL where `alike` is. */
	uint32_t *next_alike;
	VEC(struct folded_child) children;
	char_vec line;
	VEC(struct run) runs; /* that are being written, at each level */
	char_vec texts;	      /* theirs */
	u32_vec path;	      /* the nodes of the line at hand, below the one that was asked for */
	void (*on_line)(void *context, const struct folded_writer *writer); /* may be NULL */
	void *context;
	const struct baseline *baseline;
	struct rounding rounding;
};

void folded_writer_init(struct folded_writer *writer, const struct profile *profile);
void folded_writer_free(struct folded_writer *writer);

/* The stacks below a node, without the frames down to it. Once for each node. */
void folded_write_below(struct folded_writer *writer, uint32_t parent, struct output *output);
