/*
 * Which file of code each stored frame is in, since folded stacks have no room for that.
 *
 * The index has a list of file numbers for each cgroup. The nth is for the nth distinct frame that
 * is met in reading that cgroup's lines, not counting their root frames. So no name is stored
 * twice.
 */
#pragma once

#include "format/folded.h"
#include "format/stack_reader.h"
#include "history/interval_reader.h"

/* For one cgroup at a time. */
struct frame_files {
	/* Their texts, with endings, in the order in which they were met. */
	struct string_pool frames;
	u32_vec numbers; /* by the ID of the text; from 1, with 0 for unknown */
};

void frame_files_init(struct frame_files *files);
void frame_files_free(struct frame_files *files);

/*
 * In writing, call for each line. `nodes` are its frames below the root frames. `is_met` is by
 * node, begins as all false, and saves looking at a node twice.
 */
void frame_files_note(struct frame_files *files, const struct frame_texts *texts,
		      const uint32_t *nodes, size_t count, bool *is_met);

/* Appends the list, with commas between. The numbers are those of the profile's mappings. */
void frame_files_print(const struct frame_files *files, char_vec *text);

/* In reading, call first. */
void frame_files_parse(struct frame_files *files, const char *list);

/*
 * Then call for each line, once `reader` has read it as `stack`. Gives mappings to its nodes from
 * `first_new` on. The reader's groups must be all the root frames that `stack` has.
 */
void frame_files_apply(struct frame_files *files, const struct interval *interval,
		       const struct stack_reader *reader, const char *stack, uint32_t first_new);
