#include "format/pprof/emitter.h"

#define BATCH_BYTES 65536

static int pass_on(void *output, const void *data, size_t size)
{
	output_write(output, data, size);
	return 0;
}

static void compress_batch(struct pprof_emitter *out)
{
	deflater_write(out->gzip, out->batch.items, out->batch.count);
	out->batch.count = 0;
}

void pprof_emit(struct pprof_emitter *out, Pprof__Profile part)
{
	part.base.descriptor = &pprof__profile__descriptor;
	pprof__profile__pack(&part,
			     vec_extend(&out->batch, pprof__profile__get_packed_size(&part)));
	if (out->batch.count >= BATCH_BYTES)
		compress_batch(out);
}

uint32_t pprof_emit_string(struct pprof_emitter *out, const char *text)
{
	size_t nr_known = out->strings.by_hash.count;
	uint32_t id = string_pool_add(&out->strings, text);
	ProtobufCBinaryData bytes = { strlen(text), (uint8_t *)text };

	if (id == nr_known)
		pprof_emit(out, (Pprof__Profile){ .n_strings = 1, .strings = &bytes });
	return id;
}

void pprof_emitter_init(struct pprof_emitter *out, struct output *output)
{
	*out = (struct pprof_emitter){ .gzip = deflater_new(DEFLATE_GZIP, DEFLATE_USUAL, pass_on,
							    output) };
	string_pool_init(&out->strings);
	pprof_emit_string(out, "");
}

void pprof_emitter_finish(struct pprof_emitter *out)
{
	compress_batch(out);
	deflater_finish(out->gzip);
}

void pprof_emitter_free(struct pprof_emitter *out)
{
	deflater_free(out->gzip);
	vec_free(&out->batch);
	string_pool_free(&out->strings);
}
