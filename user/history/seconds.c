/*
 * A list is written in one of two codes, whichever is shorter.
 *
 * Most stacks are seen once or twice in an interval. For those it is each sample's distance from
 * the one before, in a Rice code, which takes about 6.5 bits for a lone sample in a minute.
 *
 * A hot stack, or a sleeping thread, has about the same count in every second. For those it is runs
 * of equal counts, in Elias's gamma code, so a thread that sleeps all minute takes two bytes.
 */
#include "history/seconds.h"

#include <errno.h>

#define MAX_SAMPLES (1ULL << 53)

uint32_t stamp_nr_seconds(const struct interval_stamp *stamp)
{
	uint64_t length_ms = MIN(stamp->duration_ms, (MAX_INTERVAL_SECONDS + 1) * MS_PER_S);

	return MIN((stamp->start_ms % MS_PER_S + MAX(length_ms, 1) - 1) / MS_PER_S,
		   MAX_INTERVAL_SECONDS) +
	       1;
}

void seconds_append(second_count_vec *seconds, uint32_t second, uint64_t samples)
{
	if (seconds->count && vec_last(seconds)->second == second)
		vec_last(seconds)->samples += samples;
	else if (samples)
		vec_push(seconds, { second, samples });
}

static int compare_seconds(const void *a, const void *b)
{
	return COMPARE(((const struct second_count *)a)->second,
		       ((const struct second_count *)b)->second);
}

void seconds_sort(second_count_vec *seconds)
{
	size_t count = seconds->count;

	vec_sort(seconds, compare_seconds);
	seconds->count = 0;
	for (size_t i = 0; i < count; i++)
		seconds_append(seconds, seconds->items[i].second, seconds->items[i].samples);
}

static unsigned int log2_of(uint64_t value)
{
	return 63 - __builtin_clzll(value | 1);
}

/* How many of a distance's low bits are written as they are. */
static unsigned int rice_width(uint64_t samples, uint32_t nr_seconds)
{
	return log2_of(nr_seconds / samples);
}

/* The lowest bit first. With no writer, this and those below only return their length in bits. */
static uint64_t put_bits(struct seconds_writer *writer, uint64_t value, unsigned int width)
{
	for (unsigned int i = 0; writer && i < width; i++, writer->nr_bits++) {
		if (writer->nr_bits % 8 == 0)
			vec_push(&writer->bytes, 0);
		*vec_last(&writer->bytes) |= (value >> i & 1) << writer->nr_bits % 8;
	}
	return width;
}

static uint64_t put_unary(struct seconds_writer *writer, uint64_t value)
{
	for (uint64_t i = 0; writer && i < value; i++)
		put_bits(writer, 0, 1);
	return value + put_bits(writer, 1, 1);
}

/* For a value from 1. */
static uint64_t put_gamma(struct seconds_writer *writer, uint64_t value)
{
	uint64_t length = put_unary(writer, log2_of(value));

	return length + put_bits(writer, value, log2_of(value));
}

static uint64_t put_distances(struct seconds_writer *writer, const second_count_vec *seconds,
			      unsigned int width)
{
	uint64_t length = 0;
	uint32_t before = 0;

	vec_for_each(each, seconds) {
		length += put_unary(writer, (each->second - before) >> width);
		length += put_bits(writer, each->second - before, width);
		for (uint64_t i = 1; writer && i < each->samples; i++)
			put_bits(writer, 1, 1 + width); /* a distance of 0 */
		length += (each->samples - 1) * (1 + width);
		before = each->second;
	}
	return length;
}

/* The change of the count, with 0, -1, 1, -2... as 1, 2, 3, 4..., and then the run's length. */
static uint64_t put_run(struct seconds_writer *writer, uint64_t *before, uint64_t samples,
			uint32_t nr_seconds)
{
	uint64_t length = put_gamma(writer, samples >= *before ? 2 * (samples - *before) + 1
							       : 2 * (*before - samples));

	*before = samples;
	return length + put_gamma(writer, nr_seconds);
}

static uint64_t put_runs(struct seconds_writer *writer, const second_count_vec *seconds)
{
	const struct second_count *at = seconds->items, *end = at + seconds->count;
	uint64_t length = 0, before = 0;

	for (uint32_t second = 0, run; at < end; second = at->second + run, at += run) {
		for (run = 1; at + run < end && at[run].second == at->second + run &&
			      at[run].samples == at->samples;)
			run++;
		if (at->second > second)
			length += put_run(writer, &before, 0, at->second - second);
		length += put_run(writer, &before, at->samples, run);
	}
	return length;
}

void seconds_write(struct seconds_writer *writer, const second_count_vec *seconds,
		   uint32_t nr_seconds)
{
	uint64_t samples = 0;
	unsigned int width;
	bool as_runs;

	vec_for_each(each, seconds)
		samples += each->samples;
	if (!samples)
		return;
	width = rice_width(samples, nr_seconds);
	as_runs = samples > 1 && put_runs(NULL, seconds) < put_distances(NULL, seconds, width);
	put_bits(writer, as_runs, samples > 1);
	if (as_runs)
		put_runs(writer, seconds);
	else
		put_distances(writer, seconds, width);
}

void seconds_write_all(struct seconds_writer *writer, const struct seconds_writer *other)
{
	for (size_t bit = 0; bit < other->nr_bits; bit += 8)
		put_bits(writer, other->bytes.items[bit / 8], MIN(other->nr_bits - bit, 8));
}

void seconds_writer_free(struct seconds_writer *writer)
{
	vec_free(&writer->bytes);
}

static bool is_past_end(const struct seconds_reader *reader)
{
	return reader->bit > reader->size * 8;
}

/* Past the end all bits are 1, which ends every loop. */
static unsigned int take_bit(struct seconds_reader *reader)
{
	size_t bit = reader->bit++;

	return bit / 8 < reader->size ? reader->bytes[bit / 8] >> bit % 8 & 1 : 1;
}

static uint64_t take_bits(struct seconds_reader *reader, unsigned int width)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < width; i++)
		value |= (uint64_t)take_bit(reader) << i;
	return value;
}

static uint64_t take_unary(struct seconds_reader *reader)
{
	uint64_t value = 0;

	while (!take_bit(reader))
		value++;
	return value;
}

/* A code of 62 bits or more gives 2^62, which is too large for any count or length. */
static uint64_t take_gamma(struct seconds_reader *reader)
{
	uint64_t width = take_unary(reader);

	return width < 62 ? 1ULL << width | take_bits(reader, width) : 1ULL << 62;
}

static int take_distances(struct seconds_reader *reader, uint64_t samples, uint32_t nr_seconds,
			  second_count_vec *seconds)
{
	unsigned int width = rice_width(samples, nr_seconds);

	for (uint64_t second = 0; samples--;) {
		second += take_unary(reader) << width;
		second += take_bits(reader, width);
		if (second >= nr_seconds || is_past_end(reader))
			return -EBADMSG;
		seconds_append(seconds, second, 1);
	}
	return 0;
}

static int take_runs(struct seconds_reader *reader, uint64_t left, uint32_t nr_seconds,
		     second_count_vec *seconds)
{
	for (uint64_t second = 0, samples = 0, run; left; second += run, left -= samples * run) {
		uint64_t change = take_gamma(reader);

		samples = change % 2 ? samples + change / 2 : samples - change / 2;
		run = take_gamma(reader);
		if (run > nr_seconds - second || samples > left / run || is_past_end(reader))
			return -EBADMSG;
		for (uint32_t i = 0; samples && i < run; i++)
			vec_push(seconds, { second + i, samples });
	}
	return 0;
}

int seconds_read(struct seconds_reader *reader, uint64_t samples, uint32_t nr_seconds,
		 second_count_vec *seconds)
{
	seconds->count = 0;
	if (!samples || samples > MAX_SAMPLES)
		return samples ? -EBADMSG : 0;
	return take_bits(reader, samples > 1)
		       ? take_runs(reader, samples, nr_seconds, seconds)
		       : take_distances(reader, samples, nr_seconds, seconds);
}
