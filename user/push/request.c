#include "push/request.h"

#include <endian.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/pprof/writer.h"
#include "push.pb-c.h"

#define MAX_SERIES_LABELS 30
#define UUID_BYTES 37

/* A UUID of version 8, which leaves its bits to the maker. */
static void make_uuid(char id[UUID_BYTES], uint64_t hash, uint64_t time_ms)
{
	snprintf(id, UUID_BYTES, "%08x-%04x-8%03x-8%03x-%012" PRIx64, (uint32_t)(hash >> 32),
		 (uint16_t)(hash >> 16), (uint16_t)hash >> 4, (uint16_t)hash & 0xf,
		 time_ms & 0xffffffffffff);
}

static byte_vec pack_push(const struct series *series, char *id, const byte_vec *pprof)
{
	Push__Label labels[MAX_SERIES_LABELS], *pointers[MAX_SERIES_LABELS];
	Push__Profile profile = PUSH__PROFILE__INIT;
	Push__Series message = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	byte_vec bytes = { 0 };

	for (size_t i = 0; i < series->labels.count; i++) {
		push__label__init(&labels[i]);
		labels[i].name = series->labels.items[i].name;
		labels[i].value = series->labels.items[i].value;
		pointers[i] = &labels[i];
	}
	profile.pprof = (ProtobufCBinaryData){ pprof->count, pprof->items };
	profile.id = id;
	message.n_labels = series->labels.count;
	message.labels = pointers;
	message.n_profiles = request.n_series = 1;
	message.profiles = (Push__Profile *[]){ &profile };
	request.series = (Push__Series *[]){ &message };
	push__request__pack(&request, vec_extend(&bytes, push__request__get_packed_size(&request)));
	return bytes;
}

static byte_vec encode_push(const struct series *series, const struct recording *recording)
{
	scoped(vec_free) byte_vec pprof = { 0 };
	scoped(output_free_p) struct output *output = output_to_sink(output_append, &pprof);
	char id[UUID_BYTES];

	pprof_write_bare(recording, output);
	output_commit(output);
	make_uuid(id, series_hash(series), recording->accounting.start_wall_ns / NS_PER_MS);
	return pack_push(series, id, &pprof);
}

static byte_vec encode_otlp(const struct series *series, const struct recording *recording)
{
	/* A resource's profiles of CPU time and of wall time begin together. */
	const char *event = recording->accounting.type.name;
	uint64_t id[] = { htobe64(hash_with_key(series_hash(series), event, strlen(event))),
			  htobe64(recording->accounting.start_wall_ns) };
	struct otlp_origin origin = { series->labels.items, series->labels.count };

	memcpy(origin.id, id, sizeof(origin.id));
	return otlp_request(recording, &origin);
}

byte_vec request_encode(const struct series *series, const struct recording *recording)
{
	return series->protocol == PROTOCOL_OTLP ? encode_otlp(series, recording)
						 : encode_push(series, recording);
}
