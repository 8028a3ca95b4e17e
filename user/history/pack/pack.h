/*
 * An open pack. It gives each of its intervals as if that were loose, and reads a block, and the
 * names in it, only when a cgroup is loaded. Every call gives -EBADMSG for damage.
 */
#pragma once

#include "history/interval_reader.h"
#include "history/pack/block_reader.h"
#include "history/pack/index.h"

#define PACK_NR_COPIES 2

struct held_block {
	struct block block;
	struct block_totals totals;
	bool is_loaded;
	int error; /* of loading either, which is tried once */
	/* For the caller, to match its owner with the targets once, and not in each interval. */
	bool is_judged;
	bool is_selected;
};

struct pack {
	int fd;
	struct pack_label label;
	uint64_t copies[PACK_NR_COPIES]; /* where the index begins, which the names follow */
	bool has_bad_copy;		 /* one is damaged, and the other has served */
	bool is_reported;		 /* for the caller: it has warned of that */
	bool holds_one_block; /* the caller may set it, to save memory at a cost in time */
	struct pack_index index;
	struct section_coder coder;
	struct held_block *blocks; /* by number */
	struct held_block *last_loaded;
	size_t nr_nodes;    /* of those that are loaded */
	byte_vec *chunks;   /* by number; empty until it is needed */
	const char **names; /* by number; NULL likewise */
	char_vec line;
	second_count_vec seconds;
	/* For pack/merger.c */
	struct name_memo *name_memos;
	uint64_t memo_owner;
};

/* Whether it begins or ends as a pack does. */
bool pack_is_ours(int fd);

/* Takes the descriptor in any case. -EPROTONOSUPPORT if it is of a later format. */
int pack_open(int fd, struct pack **ret);
void pack_free(struct pack *pack);
DEFINE_CLEANUP(struct pack *, pack_free)

/* Tests every checksum, of both copies. */
int pack_verify(struct pack *pack);

/*
 * Does what interval_read_index() does for a loose one; -ENOENT if it has none such. The interval's
 * cgroups and stacks are valid while the pack is open.
 */
int pack_read_interval(struct pack *pack, const struct interval_stamp *stamp,
		       struct interval *interval);

/* Reads what interval_second_totals() needs, which is far less than loading the cgroup. */
int pack_load_totals(struct pack *pack, const struct stored_cgroup *cgroup);

/* NULL for a loose interval. */
struct pack *pack_of(const struct interval *interval);

static inline struct held_block *pack_block_of(const struct pack *pack,
					       const struct stored_cgroup *cgroup)
{
	return &pack->blocks[pack->index.rows.items[cgroup->source_index].block];
}

static inline const struct indexed_row *pack_row_of(const struct pack *pack,
						    const struct stored_cgroup *cgroup)
{
	return &pack->index.rows.items[cgroup->source_index];
}
