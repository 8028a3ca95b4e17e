#include "history/pack/packer.h"

#include <errno.h>
#include <fcntl.h>

#include "history/pack/writer.h"

#define STEP_BYTES (64 << 10) /* of loose files */
/* A query for every cgroup holds all of a pack's nodes, at 12 bytes each. */
#define MAX_USUAL_NODES (4 << 20)

struct source {
	struct interval_stamp stamp;
	uint32_t seconds_step;
	uint32_t nr_seconds;
	size_t facts; /* in the packer's notes */
	size_t nr_members;
};

/* What it takes to read a cgroup's lines again without the index. */
struct member {
	struct pack_row row;
	uint32_t source;
	uint32_t crc;
	uint32_t offset;
	uint32_t size;
	size_t incomplete; /* these three are in the packer's notes */
	size_t frame_files;
	size_t seconds;
	size_t seconds_size;
};

struct packer {
	size_t max_bytes;
	VEC(struct source) sources;
	size_t nr_indexed; /* sources */
	size_t last_read;
	VEC(struct member) members; /* in the order of the sources and their indexes */
	struct text_index owners;   /* the members, by their labels */
	char_vec notes;
	struct interval interval;
	uint32_t owner;	 /* whose block is being written */
	uint32_t member; /* its next, or TEXT_INDEX_END */
	struct block_writer block;
	struct pack_writer writer;
};

struct packer *packer_new(const stamp_vec *stamps, size_t max_bytes)
{
	struct packer *packer = mem_zalloc(sizeof(*packer));

	packer->max_bytes = max_bytes;
	vec_for_each(stamp, stamps)
		vec_push(&packer->sources, { *stamp });
	block_writer_init(&packer->block);
	pack_writer_init(&packer->writer);
	return packer;
}

void packer_free(struct packer *packer)
{
	if (!packer)
		return;
	vec_free(&packer->sources);
	vec_free(&packer->members);
	text_index_free(&packer->owners);
	vec_free(&packer->notes);
	interval_free(&packer->interval);
	block_writer_free(&packer->block);
	pack_writer_free(&packer->writer);
	free(packer);
}

const struct interval_stamp *packer_culprit(const struct packer *packer)
{
	return &packer->sources.items[packer->last_read].stamp;
}

struct history_file packer_file(const struct packer *packer)
{
	struct history_file file = { packer->sources.items[0].stamp,
				     vec_last(&packer->sources)->stamp.number,
				     packer->sources.count };
	uint64_t end_ms = 0;

	vec_for_each(source, &packer->sources) {
		file.stamp.start_ms = MIN(file.stamp.start_ms, source->stamp.start_ms);
		end_ms = MAX(end_ms, stamp_end_ms(&source->stamp));
	}
	file.stamp.duration_ms = end_ms - file.stamp.start_ms;
	return file;
}

static int open_source(struct packer *packer, int directory_fd, size_t source)
{
	int fd = openat(directory_fd, catalog_name(&packer->sources.items[source].stamp).text,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	packer->last_read = source;
	return fd < 0 ? -errno : fd;
}

static size_t note(struct packer *packer, const void *data, size_t size)
{
	vec_append(&packer->notes, data, size);
	return packer->notes.count - size;
}

static size_t note_text(struct packer *packer, const char *text)
{
	return note(packer, text, strlen(text) + 1);
}

static void note_member(struct packer *packer, const struct stored_cgroup *cgroup)
{
	scoped(vec_free) char_vec labels = { 0 };
	struct member member = {
		{ .limit = cgroup->limit,
		  .written = cgroup->owner.written,
		  .kernel_only = cgroup->owner.kernel_only,
		  .throttled_ns = cgroup->throttled_ns },
		packer->nr_indexed,
		cgroup->crc,
		cgroup->offset,
		cgroup->size,
		.seconds_size = cgroup->seconds.size,
	};

	member.incomplete = note_text(packer, cgroup->incomplete);
	member.frame_files = note_text(packer, cgroup->frame_files);
	member.seconds = note(packer, cgroup->seconds.bytes, cgroup->seconds.size);
	vec_push(&packer->members, member);
	for (size_t i = 0; i < NR_OWNER_LABELS; i++) {
		vec_append(&labels, cgroup->owner.labels[i], strlen(cgroup->owner.labels[i]));
		vec_push(&labels, i + 1 < NR_OWNER_LABELS ? '\t' : '\0');
	}
	text_index_add(&packer->owners, labels.items);
}

static int read_next_index(struct packer *packer, int directory_fd)
{
	scoped(close_p) int fd = open_source(packer, directory_fd, packer->nr_indexed);
	struct source *source = &packer->sources.items[packer->nr_indexed];
	struct interval *interval = &packer->interval;
	int err;

	source->facts = packer->notes.count;
	interval->facts_copy = &packer->notes;
	err = fd < 0 ? fd : interval_read_index(interval, fd);
	if (err)
		return err;
	vec_push(&packer->notes, '\0');
	source->seconds_step = interval->seconds_step;
	source->nr_seconds = interval->nr_seconds;
	source->nr_members = interval->cgroups.count;
	vec_for_each(cgroup, &interval->cgroups)
		note_member(packer, cgroup);
	packer->nr_indexed++;
	return 0;
}

static int add_member(struct packer *packer, int directory_fd, struct member *member)
{
	scoped(close_p) int fd = open_source(packer, directory_fd, member->source);
	const struct source *source = &packer->sources.items[member->source];
	struct interval *interval = &packer->interval;
	struct stored_cgroup cgroup = {
		.offset = member->offset,
		.size = member->size,
		.crc = member->crc,
		.seconds = { (uint8_t *)packer->notes.items + member->seconds,
			     member->seconds_size },
		.stored_samples = member->row.written,
	};
	int err = fd < 0 ? fd : interval_load_only(interval, fd, &cgroup);

	interval->stamp = source->stamp;
	interval->seconds_step = source->seconds_step;
	interval->nr_seconds = source->nr_seconds;
	member->row.block = packer->writer.nr_blocks;
	block_writer_begin_member(&packer->block, source->seconds_step,
				  packer->notes.items + member->frame_files);
	err = err
		      ?: interval_visit_timed_stacks(interval, &cgroup, block_writer_add_line,
						     &packer->block);
	block_writer_end_member(&packer->block);
	return err ?: packer->block.has_failed ? -EBADMSG : 0;
}

/* A cgroup whose stacks take over half the memory goes on in another block. */
static bool block_is_done(const struct packer *packer)
{
	return packer->member == TEXT_INDEX_END ||
	       (packer->block.member_ends.count &&
		block_writer_bytes(&packer->block) > packer->max_bytes / 2);
}

static void end_block(struct packer *packer)
{
	block_writer_finish(&packer->block, &packer->writer.names);
	pack_writer_add_block(&packer->writer, &packer->block,
			      string_pool_get(&packer->owners.keys, packer->owner));
	block_writer_free(&packer->block);
	block_writer_init(&packer->block);
	if (packer->member == TEXT_INDEX_END && ++packer->owner < packer->owners.first.count)
		packer->member = packer->owners.first.items[packer->owner];
}

static int add_members(struct packer *packer, int directory_fd)
{
	int err = 0;

	for (size_t bytes = 0; bytes < STEP_BYTES && !block_is_done(packer) && !err;) {
		struct member *member = &packer->members.items[packer->member];

		err = add_member(packer, directory_fd, member);
		bytes += member->size;
		packer->member = packer->owners.next.items[packer->member];
	}
	return err;
}

static int finish(struct packer *packer, byte_vec *bytes)
{
	const struct member *member = packer->members.items;

	vec_for_each(source, &packer->sources) {
		pack_writer_add_interval(&packer->writer, &source->stamp, source->seconds_step,
					 packer->notes.items + source->facts, source->nr_members);
		for (size_t i = 0; i < source->nr_members; i++, member++)
			pack_writer_add_row(&packer->writer, &member->row,
					    packer->notes.items + member->incomplete);
	}
	return pack_writer_finish(&packer->writer, bytes);
}

static bool is_too_large(const struct packer *packer)
{
	size_t bytes = packer->members.count * sizeof(struct member) + packer->notes.count +
		       packer->owners.keys.text.count + pack_writer_bytes(&packer->writer);

	return packer->sources.count > 1 &&
	       (bytes > packer->max_bytes / 2 || packer->writer.nr_nodes > MAX_USUAL_NODES);
}

int packer_step(struct packer *packer, int directory_fd, byte_vec *bytes)
{
	if (is_too_large(packer))
		return -E2BIG;
	if (packer->nr_indexed < packer->sources.count)
		return read_next_index(packer, directory_fd) ?: 1;
	if (packer->owner == packer->owners.first.count)
		return finish(packer, bytes);
	if (!block_is_done(packer))
		return add_members(packer, directory_fd) ?: 1;
	end_block(packer);
	return 1;
}
