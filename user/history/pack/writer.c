#include "history/pack/writer.h"

#include <errno.h>
#include <zlib.h>

/* Names are compressed in chunks, so that a query for one cgroup can leave most of them alone. */
#define CHUNK_BYTES (64 << 10)

void pack_writer_init(struct pack_writer *writer)
{
	*writer = (struct pack_writer){ 0 };
	string_pool_init(&writer->names);
}

void pack_writer_free(struct pack_writer *writer)
{
	section_coder_free(&writer->coder);
	string_pool_free(&writer->names);
	vec_free(&writer->blocks);
	streams_free(writer->index, NR_INDEX_STREAMS);
}

static void put_section(byte_vec *stream, struct pack_section section)
{
	stream_put(stream, section.size);
	stream_put(stream, section.crc);
}

void pack_writer_add_block(struct pack_writer *writer, const struct block_writer *block,
			   const char *owner)
{
	put_section(&writer->index[INDEX_BLOCKS],
		    pack_section_write(&writer->coder, block->streams, NR_BLOCK_STREAMS,
				       &writer->blocks));
	stream_put_text(&writer->index[INDEX_OWNERS], owner);
	writer->nr_nodes += block->tree->nodes.count;
	writer->nr_blocks++;
}

void pack_writer_add_interval(struct pack_writer *writer, const struct interval_stamp *stamp,
			      uint32_t seconds_step, const char *facts, size_t nr_rows)
{
	const uint64_t numbers[] = { stamp->number, stamp->start_ms, stamp->duration_ms,
				     seconds_step, nr_rows };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		stream_put(&writer->index[INDEX_INTERVALS], numbers[i]);
	stream_put_text(&writer->index[INDEX_FACTS], facts);
}

void pack_writer_add_row(struct pack_writer *writer, const struct pack_row *row,
			 const char *incomplete)
{
	const uint64_t numbers[] = { row->block, row->written, row->kernel_only, row->throttled_ns,
				     row->limit };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		stream_put(&writer->index[INDEX_ROWS], numbers[i]);
	stream_put_text(&writer->index[INDEX_REASONS], incomplete);
	writer->nr_rows++;
}

size_t pack_writer_bytes(const struct pack_writer *writer)
{
	return writer->names.text.count + map_bytes(&writer->names.by_hash) + writer->blocks.count;
}

static void write_names(struct pack_writer *writer, byte_vec *chunks)
{
	scoped(vec_free) byte_vec text = { 0 };
	uint32_t count = writer->names.by_hash.count;

	for (uint32_t name = 0, first = 0; name < count; name++) {
		stream_put_text(&text, string_pool_get(&writer->names, name));
		if (text.count < CHUNK_BYTES && name + 1 < count)
			continue;
		stream_put(&writer->index[INDEX_CHUNKS], name + 1 - first);
		put_section(&writer->index[INDEX_CHUNKS],
			    pack_section_write(&writer->coder, &text, 1, chunks));
		text.count = 0;
		first = name + 1;
	}
}

int pack_writer_finish(struct pack_writer *writer, byte_vec *file)
{
	scoped(vec_free) byte_vec index = { 0 }, names = { 0 };
	struct pack_label label = { PACK_MAGIC, PACK_FORMAT_VERSION };
	size_t nr_names = writer->names.by_hash.count;

	write_names(writer, &names);
	string_pool_free(&writer->names);
	label.index_crc =
		pack_section_write(&writer->coder, writer->index, NR_INDEX_STREAMS, &index).crc;
	if (writer->coder.is_too_large || writer->nr_nodes > PACK_MAX_NODES ||
	    writer->nr_rows > PACK_MAX_ROWS || nr_names > PACK_MAX_NAMES)
		return -E2BIG;
	label.index_size = index.count;
	label.names_size = names.count;
	label.blocks_size = writer->blocks.count;
	label.crc = crc32_z(0, (const Bytef *)&label, offsetof(struct pack_label, crc));

	vec_append(file, &label, sizeof(label));
	vec_append(file, index.items, index.count);
	vec_append(file, names.items, names.count);
	vec_append(file, writer->blocks.items, writer->blocks.count);
	vec_append(file, index.items, index.count);
	vec_append(file, names.items, names.count);
	vec_append(file, &label, sizeof(label));
	return 0;
}
