#include "history/pack/pack.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/io.h"

/* A label is at each end of the file. Fails unless it has the magic. */
static int read_label(int fd, int copy, struct pack_label *label, uint64_t *file_size)
{
	struct stat status;
	int err;

	if (fstat(fd, &status))
		return -errno;
	*file_size = status.st_size;
	if (!S_ISREG(status.st_mode) || *file_size < sizeof(*label))
		return -EBADMSG;
	err = io_read_at(fd, label, sizeof(*label), copy ? *file_size - sizeof(*label) : 0);
	return err ?: memcmp(label->magic, PACK_MAGIC, sizeof(label->magic)) == 0 ? 0 : -EBADMSG;
}

bool pack_is_ours(int fd)
{
	struct pack_label label = { 0 };
	uint64_t size;

	return read_label(fd, 0, &label, &size) == 0 || read_label(fd, 1, &label, &size) == 0;
}

static int read_whole_label(int fd, int copy, struct pack_label *label)
{
	uint64_t size;
	int err = read_label(fd, copy, label, &size);

	if (err)
		return err;
	if (label->crc != crc32_z(0, (const Bytef *)label, offsetof(struct pack_label, crc)))
		return -EBADMSG;
	return label->version == PACK_FORMAT_VERSION ? 0 : -EPROTONOSUPPORT;
}

static uint64_t blocks_offset(const struct pack *pack)
{
	return sizeof(pack->label) + (uint64_t)pack->label.index_size + pack->label.names_size;
}

/* `offset` is from the start of a copy. */
static int read_either_copy(struct pack *pack, uint64_t offset, struct pack_section section,
			    byte_vec *streams, size_t count)
{
	int err = pack_section_read(&pack->coder, pack->fd, pack->copies[0] + offset, section,
				    streams, 0, count);

	if (!err)
		return 0;
	err = pack_section_read(&pack->coder, pack->fd, pack->copies[1] + offset, section, streams,
				0, count);
	pack->has_bad_copy |= !err;
	return err;
}

static struct pack_section index_section(const struct pack *pack)
{
	return (struct pack_section){ pack->label.index_size, pack->label.index_crc };
}

int pack_open(int fd, struct pack **ret)
{
	scoped(pack_free_p) struct pack *pack = mem_zalloc(sizeof(*pack));
	int err = read_whole_label(fd, 0, &pack->label);

	pack->fd = fd;
	if (err && err != -EPROTONOSUPPORT) {
		err = read_whole_label(fd, 1, &pack->label);
		pack->has_bad_copy = true;
	}
	if (err)
		return err;
	pack->copies[0] = sizeof(pack->label);
	pack->copies[1] = blocks_offset(pack) + pack->label.blocks_size;
	err = read_either_copy(pack, 0, index_section(pack), pack->index.streams, NR_INDEX_STREAMS)
		      ?: pack_index_parse(&pack->index);
	if (err)
		return err;
	pack->blocks = mem_zalloc(pack->index.blocks.count * sizeof(*pack->blocks));
	pack->chunks = mem_zalloc(pack->index.chunks.count * sizeof(*pack->chunks));
	pack->names = mem_zalloc(pack->index.nr_names * sizeof(*pack->names));
	*ret = take(pack);
	return 0;
}

void pack_free(struct pack *pack)
{
	if (!pack)
		return;
	for (size_t i = 0; pack->blocks && i < pack->index.blocks.count; i++) {
		block_free(&pack->blocks[i].block);
		block_totals_free(&pack->blocks[i].totals);
	}
	if (pack->chunks)
		streams_free(pack->chunks, pack->index.chunks.count);
	free(pack->blocks);
	free(pack->chunks);
	free(pack->names);
	free(pack->name_memos);
	vec_free(&pack->line);
	vec_free(&pack->seconds);
	pack_index_free(&pack->index);
	section_coder_free(&pack->coder);
	close(pack->fd);
	free(pack);
}

int pack_verify(struct pack *pack)
{
	struct pack_label label = { 0 };
	int err = 0;

	for (int copy = 0; copy < PACK_NR_COPIES && !err; copy++) {
		uint64_t names = pack->copies[copy] + pack->label.index_size;

		err = read_whole_label(pack->fd, copy, &label)
			      ?: pack_section_check(&pack->coder, pack->fd, pack->copies[copy],
						    index_section(pack));
		vec_for_each(chunk, &pack->index.chunks)
			err = err
				      ?: pack_section_check(&pack->coder, pack->fd,
							    names + chunk->offset, chunk->section);
	}
	vec_for_each(block, &pack->index.blocks)
		err = err
			      ?: pack_section_check(&pack->coder, pack->fd,
						    blocks_offset(pack) + block->offset,
						    block->section);
	return err;
}

static int load_name(struct pack *pack, uint32_t name)
{
	size_t number = count_at_most(pack->index.chunks.items, pack->index.chunks.count,
				      first_name, name) -
			1;
	const struct indexed_chunk *chunk = &pack->index.chunks.items[number];
	byte_vec *text = &pack->chunks[number];
	struct cursor c;
	int err;

	if (text->count) /* it has been read, and was malformed */
		return -EBADMSG;
	err = read_either_copy(pack, pack->label.index_size + chunk->offset, chunk->section, text,
			       1);
	if (err) {
		vec_free(text);
		return err;
	}
	c = cursor_over(text);
	for (uint32_t i = 0; i < chunk->nr_names; i++) {
		size_t start = c.at;
		const char *each = cursor_string(&c);

		if (cursor_failed(&c) || c.at - start > PACK_MAX_NAME_BYTES + 1)
			return -EBADMSG;
		pack->names[chunk->first_name + i] = each;
	}
	return 0;
}

static int read_block(struct pack *pack, uint32_t number)
{
	const struct indexed_block *indexed = &pack->index.blocks.items[number];
	struct block *block = &pack->blocks[number].block;
	int err = pack_section_read(&pack->coder, pack->fd, blocks_offset(pack) + indexed->offset,
				    indexed->section, block->streams, 0, NR_BLOCK_STREAMS)
			  ?: block_parse(block, pack->index.nr_names,
					 PACK_MAX_NODES - pack->nr_nodes);

	vec_for_each(name, &block->names)
		if (!err && !pack->names[*name])
			err = load_name(pack, *name);
	return err ?: block->members.count == indexed->nr_members ? 0 : -EBADMSG;
}

static void drop_last_loaded(struct pack *pack)
{
	if (!pack->last_loaded)
		return;
	block_free(&pack->last_loaded->block);
	take(pack->last_loaded)->is_loaded = false;
	pack->nr_nodes = pack->coder.stream_bytes = 0;
}

static int load(struct interval *interval, struct stored_cgroup *cgroup)
{
	struct pack *pack = interval->source_context;
	const struct indexed_row *row = pack_row_of(pack, cgroup);
	struct held_block *held = &pack->blocks[row->block];

	if (!held->is_loaded && !held->error) {
		if (pack->holds_one_block)
			drop_last_loaded(pack);
		held->error = read_block(pack, row->block);
		held->is_loaded = !held->error;
		if (held->error)
			block_free(&held->block);
		else
			pack->last_loaded = held;
		pack->nr_nodes += held->block.nodes.count;
	}
	if (held->is_loaded)
		cgroup->frame_files = held->block.members.items[row->member].frame_files;
	return held->error;
}

/* Puts the text of the stack that ends at `node` into the pack's line, from its end backwards. */
static void spell(struct pack *pack, const struct block *block, uint32_t node)
{
	const struct block_node *nodes = block->nodes.items;
	size_t size = 0;
	char *end;

	for (uint32_t at = node; at != BLOCK_ROOT; at = nodes[at].parent)
		size += strlen(pack->names[nodes[at].name]) + 1;
	pack->line.count = 0;
	end = vec_extend(&pack->line, size) + size;
	for (uint32_t at = node; at != BLOCK_ROOT; at = nodes[at].parent) {
		size_t length = strlen(pack->names[nodes[at].name]);

		*--end = at == node ? '\0' : ';';
		end = memcpy(end - length, pack->names[nodes[at].name], length);
	}
}

static int visit_stacks(struct interval *interval, const struct stored_cgroup *cgroup,
			timed_stack_visitor *visit, void *context)
{
	struct pack *pack = interval->source_context;
	const struct indexed_row *row = pack_row_of(pack, cgroup);
	const struct block *block = &pack->blocks[row->block].block;

	if (!pack->blocks[row->block].is_loaded)
		return -EBADMSG;
	for (struct block_member member = block->members.items[row->member]; member.nr_lines;) {
		uint64_t samples;

		spell(pack, block, block_take_line(block, &member, &samples));
		block_take_seconds(&member, samples, &pack->seconds);
		visit(context, pack->line.items, pack->line.count - 1, samples, &pack->seconds);
	}
	return 0;
}

int pack_load_totals(struct pack *pack, const struct stored_cgroup *cgroup)
{
	const struct indexed_block *indexed =
		&pack->index.blocks.items[pack_row_of(pack, cgroup)->block];
	struct held_block *held = pack_block_of(pack, cgroup);

	if (!held->totals.ends.count && !held->error) {
		byte_vec streams[NR_BLOCK_STREAMS] = { 0 };

		held->error = pack_section_read(
				      &pack->coder, pack->fd, blocks_offset(pack) + indexed->offset,
				      indexed->section, streams, BLOCK_MEMBERS, NR_BLOCK_STREAMS)
				      ?: block_totals_parse(&held->totals, streams);
		if (!held->error && held->totals.ends.count != indexed->nr_members)
			held->error = -EBADMSG;
		streams_free(streams, NR_BLOCK_STREAMS);
	}
	return held->error;
}

/* Damage to the block of a cgroup that nobody asked for must not fail the others. */
static int second_totals(struct interval *interval, const struct stored_cgroup *cgroup,
			 second_count_vec *counts)
{
	struct pack *pack = interval->source_context;
	const struct block_totals *totals = &pack_block_of(pack, cgroup)->totals;
	uint32_t member = pack_row_of(pack, cgroup)->member, start;
	int err = pack_load_totals(pack, cgroup);

	counts->count = 0;
	if (err)
		return cgroup->is_selected ? err : 0;
	start = member ? totals->ends.items[member - 1] : 0;
	if (start < totals->ends.items[member])
		vec_append(counts, totals->counts.items + start,
			   totals->ends.items[member] - start);
	return 0;
}

static const struct interval_source source = { .load = load,
					       .visit_stacks = visit_stacks,
					       .second_totals = second_totals };

struct pack *pack_of(const struct interval *interval)
{
	return interval->source == &source ? interval->source_context : NULL;
}

int pack_read_interval(struct pack *pack, const struct interval_stamp *stamp,
		       struct interval *interval)
{
	const struct indexed_interval *indexed = pack_index_find(&pack->index, stamp);
	int err = indexed ? interval_set_facts(interval, indexed->facts) : -ENOENT;

	if (err)
		return err;
	interval->stamp = *stamp;
	interval->seconds_step = indexed->seconds_step;
	interval->source = &source;
	interval->source_context = pack;
	interval->cgroups.count = 0;
	for (uint32_t i = indexed->first_row; i < indexed->first_row + indexed->nr_rows; i++) {
		const struct indexed_row *row = &pack->index.rows.items[i];
		struct stored_cgroup *cgroup = vec_extend(&interval->cgroups, 1);

		*cgroup = (struct stored_cgroup){
			.owner = { .written = row->written, .kernel_only = row->kernel_only },
			.incomplete = row->incomplete,
			.frame_files = "",
			.limit =
				row->limit <= interval->accounting.throttled.count ? row->limit : 0,
			.throttled_ns = row->throttled_ns,
			.source_index = i,
			.stored_samples = row->written,
		};
		memcpy(cgroup->owner.labels, pack->index.blocks.items[row->block].labels,
		       sizeof(cgroup->owner.labels));
	}
	return 0;
}
