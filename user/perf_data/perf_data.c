#include "perf_data/perf_data.h"

#include <signal.h>

#include "perf_data/choice.h"
#include "perf_data/order.h"
#include "perf_data/replay.h"

/* A record that waits for its turn. */
struct held_record {
	struct record record;
	struct recorded_sample sample; /* of any other record, only the time */
	uint64_t weight;
	uint8_t bytes[];
};

struct reading {
	const struct reader_options *options;
	struct recording *recording;
	struct header header;
	struct source source;
	struct choice choice;
	struct order order;
	struct replay *replay; /* NULL until a pipe has described its events */
};

static void reading_free(struct reading *reading)
{
	replay_free(reading->replay);
	order_free(&reading->order);
	choice_free(&reading->choice);
	source_free(&reading->source);
	header_free(&reading->header);
}

static int begin_replay(struct reading *reading)
{
	return reading->replay ? 0
			       : replay_new(&reading->header, reading->source.input->name,
					    reading->options, reading->recording, &reading->replay);
}

static int deliver(void *context, void *item)
{
	struct reading *reading = context;
	const struct held_record *held = item;
	int err = begin_replay(reading);

	if (err)
		return err;
	return held->record.type == PERF_RECORD_SAMPLE
		       ? replay_sample(reading->replay, &held->sample, held->weight)
		       : replay_change(reading->replay, &held->record, held->sample.time_ns);
}

/* Most of a sample may be room for a stack that was not that long, which is not copied. */
static int hold(struct reading *reading, const struct record *record,
		const struct recorded_sample *sample, uint64_t weight)
{
	size_t size = sizeof(struct held_record) + sample->used_bytes;
	struct held_record *held = mem_resize(NULL, size, 1);
	struct header *header = &reading->header;

	*held = (struct held_record){ *record, *sample, weight };
	memcpy(held->bytes, record->body.data, sample->used_bytes);
	held->record.body = cursor_new(held->bytes, sample->used_bytes);
	fields_move_sample(&held->sample, record->body.data, held->bytes);
	if (sample->time_ns) {
		header->first_ns = MIN(header->first_ns ?: UINT64_MAX, sample->time_ns);
		header->last_ns = MAX(header->last_ns, sample->time_ns);
	}
	return order_add(&reading->order, sample->time_ns, held, size);
}

static int on_sample(struct reading *reading, const struct record *record)
{
	struct recorded_sample sample;
	uint64_t weight;
	int err;

	if (!fields_read_sample(&reading->header, record, &sample)) {
		choice_add_loss(&reading->choice, record);
		return 0;
	}
	err = choice_weigh(&reading->choice, &sample, &weight);
	return err || !weight ? err : hold(reading, record, &sample, weight);
}

static int on_record(struct reading *reading, const struct record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return on_sample(reading, record);
	if (record->type == RECORD_FINISHED_ROUND)
		return order_end_round(&reading->order);
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		choice_add_loss(&reading->choice, record);
	if (!replay_wants(record))
		return 0;
	return hold(reading, record,
		    &(struct recorded_sample){ .time_ns = fields_time_ns(&reading->header, record),
					       .used_bytes = record->body.size },
		    0);
}

/* What a flaw has cut off may be older than the records that wait, if it is another CPU's. */
static int deliver_the_rest(struct reading *reading)
{
	int err = 0;

	if (reading->source.flaw && reading->order.bytes) {
		err = begin_replay(reading);
		if (!err)
			replay_note_loss(reading->replay);
	}
	return err ?: order_finish(&reading->order);
}

static int read_records(struct reading *reading)
{
	struct record record;
	int result;

	while ((result = source_next(&reading->source, &record)) > 0) {
		result = on_record(reading, &record);
		if (result)
			return result;
	}
	return result ?: deliver_the_rest(reading);
}

static void do_nothing(int signal)
{
}

/* In `perf record -o - | agent report -`, Ctrl-C goes to both. The first is meant for perf. */
static int read_until_perf_ends(struct reading *reading)
{
	struct sigaction once = { .sa_handler = do_nothing, .sa_flags = SA_RESTART | SA_RESETHAND };
	struct sigaction before;
	int err;

	if (reading->source.input->file_bytes || sigaction(SIGINT, NULL, &before) ||
	    before.sa_handler != SIG_DFL)
		return read_records(reading);
	sigaction(SIGINT, &once, NULL);
	err = read_records(reading);
	sigaction(SIGINT, &before, NULL);
	return err;
}

static int finish(struct reading *reading)
{
	struct accounting *accounting = &reading->recording->accounting;
	const struct perf_event_attr *attr;
	int err;

	source_warn(&reading->source);
	err = choice_finish(&reading->choice, accounting) ?: begin_replay(reading)
			      ?: replay_finish(reading->replay);
	if (err)
		return err;
	attr = choice_attributes(&reading->choice);
	strcpy(accounting->sampler, "perf.data");
	accounting->stack_bytes =
		attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0;
	accounting->is_whole_run = attr->enable_on_exec && !reading->source.flaw;
	return 0;
}

int perf_data_read(struct input *input, const struct reader_options *options,
		   struct recording *recording)
{
	scoped(reading_free) struct reading reading = { options, recording };

	header_init(&reading.header);
	choice_init(&reading.choice, &reading.header, input->name, options->value);
	reading.order = (struct order){ deliver, &reading };
	return source_open(&reading.source, input, &reading.header) ?: read_until_perf_ends(&reading)
								    ?: finish(&reading);
}
