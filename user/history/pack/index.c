#include "history/pack/index.h"

#include <errno.h>

static struct pack_section take_section(struct cursor *c)
{
	uint64_t size = cursor_uleb(c), crc = cursor_uleb(c);

	if (size > UINT32_MAX || crc > UINT32_MAX)
		cursor_fail(c);
	return (struct pack_section){ size, crc };
}

static bool read_chunks(struct pack_index *index)
{
	struct cursor c = cursor_over(&index->streams[INDEX_CHUNKS]);

	for (uint64_t offset = 0; cursor_left(&c);) {
		uint64_t nr_names = cursor_uleb(&c);

		if (!nr_names || nr_names > PACK_MAX_NAMES - index->nr_names)
			return false;
		vec_push(&index->chunks, { offset, take_section(&c), index->nr_names, nr_names });
		offset += vec_last(&index->chunks)->section.size;
		index->nr_names += nr_names;
	}
	return !cursor_failed(&c);
}

/* The last label has tabs of its own. A missing one is empty. */
static void split_labels(char *text, char *labels[NR_OWNER_LABELS])
{
	for (size_t label = 0; label < OWNER_OTHER_PATHS; label++) {
		char *end = strchrnul(text, '\t');

		labels[label] = text;
		text = end + (*end != '\0');
		*end = '\0';
	}
	labels[OWNER_OTHER_PATHS] = text;
}

static bool read_blocks(struct pack_index *index)
{
	struct cursor c = cursor_over(&index->streams[INDEX_BLOCKS]);
	struct cursor owners = cursor_over(&index->streams[INDEX_OWNERS]);

	for (uint64_t offset = 0; cursor_left(&c);) {
		char *labels = (char *)cursor_string(&owners);

		if (cursor_failed(&owners) || index->blocks.count == PACK_MAX_ROWS)
			return false;
		vec_push(&index->blocks, { offset, take_section(&c) });
		split_labels(labels, vec_last(&index->blocks)->labels);
		offset += vec_last(&index->blocks)->section.size;
	}
	return !cursor_failed(&c);
}

static bool read_rows(struct pack_index *index)
{
	struct cursor c = cursor_over(&index->streams[INDEX_ROWS]);
	struct cursor reasons = cursor_over(&index->streams[INDEX_REASONS]);

	while (cursor_left(&c)) {
		uint64_t block = stream_take(&c);
		struct indexed_row *row;

		if (block >= index->blocks.count || index->rows.count == PACK_MAX_ROWS)
			return false;
		row = vec_extend(&index->rows, 1);
		row->block = block;
		row->member = index->blocks.items[block].nr_members++;
		row->written = stream_take(&c);
		row->kernel_only = stream_take(&c);
		row->throttled_ns = stream_take(&c);
		row->limit = stream_take(&c);
		row->incomplete = cursor_string(&reasons);
	}
	return !cursor_failed(&c) && !cursor_failed(&reasons);
}

static bool read_intervals(struct pack_index *index)
{
	struct cursor c = cursor_over(&index->streams[INDEX_INTERVALS]);
	struct cursor facts = cursor_over(&index->streams[INDEX_FACTS]);
	uint32_t next_row = 0;

	while (cursor_left(&c)) {
		struct indexed_interval interval = { .first_row = next_row };
		uint64_t nr_rows;

		interval.stamp.number = cursor_uleb(&c);
		interval.stamp.start_ms = cursor_uleb(&c);
		interval.stamp.duration_ms = cursor_uleb(&c);
		interval.seconds_step = cursor_uleb(&c);
		interval.nr_rows = nr_rows = cursor_uleb(&c);
		interval.facts = cursor_string(&facts);
		if (nr_rows > index->rows.count - next_row ||
		    !stamp_is_plausible(&interval.stamp) ||
		    index->intervals.count == PACK_MAX_INTERVALS ||
		    (index->intervals.count &&
		     interval.stamp.number <= vec_last(&index->intervals)->stamp.number))
			return false;
		next_row += nr_rows;
		vec_push(&index->intervals, interval);
	}
	return index->intervals.count && !cursor_failed(&c) && !cursor_failed(&facts);
}

int pack_index_parse(struct pack_index *index)
{
	return read_chunks(index) && read_blocks(index) && read_rows(index) && read_intervals(index)
		       ? 0
		       : -EBADMSG;
}

void pack_index_free(struct pack_index *index)
{
	vec_free(&index->intervals);
	vec_free(&index->rows);
	vec_free(&index->blocks);
	vec_free(&index->chunks);
	streams_free(index->streams, NR_INDEX_STREAMS);
	index->nr_names = 0;
}

const struct indexed_interval *pack_index_find(const struct pack_index *index,
					       const struct interval_stamp *stamp)
{
	const struct indexed_interval *intervals = index->intervals.items;
	size_t end = count_at_most(intervals, index->intervals.count, stamp.number, stamp->number);

	return end && stamp_is_same(&intervals[end - 1].stamp, stamp) ? &intervals[end - 1] : NULL;
}
