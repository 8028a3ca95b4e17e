#include "format/pprof/mappings.h"

#include "base/text.h"
#include "format/pprof/writer.h"

#define PAGE_BYTES 4096

/* The sampled addresses of a file that are all equally far from their offsets in it. */
struct segment {
	struct {
		uint64_t mapping; /* the profile's own */
		uint64_t bias;	  /* an address less its offset */
	} key;
	uint64_t start;
	uint64_t end;
	uint32_t next; /* of the same file: an index plus one, or 0 */
	uint32_t id;
};

static uint32_t write_mapping(struct pprof_mappings *mappings, const char *path,
			      const char *build_id, const struct segment *segment)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = ++mappings->nr_written;
	mapping.path = pprof_emit_string(mappings->out, path);
	mapping.build_id = pprof_emit_string(mappings->out, build_id);
	mapping.has_functions = true;
	if (segment) {
		mapping.start = segment->start;
		mapping.end = segment->end;
		mapping.file_off = segment->start - segment->key.bias;
	}
	pprof_emit(mappings->out, (Pprof__Profile){ .n_mappings = 1,
						    .mappings = (Pprof__Mapping *[]){ &mapping } });
	return mapping.id;
}

/* pprof takes the first mapping for the program. This is the one with most nodes, or 0. */
static uint32_t find_program(const struct profile *profile)
{
	scoped(free_p) uint32_t *counts =
		mem_zalloc((profile->mappings.count + 1) * sizeof(*counts));
	uint32_t best = 0;

	for (uint32_t node = 0; node < profile->node_mappings.count; node++)
		counts[profile_mapping_of(profile, node)]++;
	for (uint32_t id = 1; id <= profile->mappings.count; id++) {
		const char *name = text_base_name(profile_mapping_path(profile, id));

		if (*name != '[' && !strstr(name, ".so") && (!best || counts[id] > counts[best]))
			best = id;
	}
	return best;
}

static struct segment *segment_of(struct pprof_mappings *mappings, struct code_address address,
				  bool *is_new)
{
	return map_insert(&mappings->segments,
			  (uint64_t[]){ address.mapping, address.vaddr - address.file_off },
			  is_new);
}

/*
 * `go tool pprof -disasm` takes an address for that of the file's symbols, so each file is put
 * where it was linked. Returns the first segment of each mapping, plus one. The caller frees that.
 */
static uint32_t *gather_segments(struct pprof_mappings *mappings)
{
	uint32_t *firsts = mem_zalloc((mappings->profile->mappings.count + 1) * sizeof(*firsts));

	map_for_each(const struct frame_detail, detail, &mappings->profile->details) {
		struct code_address address =
			profile_frame_info(mappings->profile, detail->frame).address;
		uint64_t page = address.vaddr - address.file_off % PAGE_BYTES;
		struct segment *segment;
		bool is_new;

		if (!address.vaddr)
			continue;
		segment = segment_of(mappings, address, &is_new);
		segment->start = is_new ? page : MIN(segment->start, page);
		segment->end = MAX(segment->end, page + PAGE_BYTES);
		if (is_new) {
			segment->next = firsts[address.mapping];
			firsts[address.mapping] = mappings->segments.count;
		}
	}
	return firsts;
}

static void write_file(struct pprof_mappings *mappings, uint32_t mapping, uint32_t first_segment)
{
	const char *path = profile_mapping_path(mappings->profile, mapping);
	const char *build_id = profile_mapping_build_id(mappings->profile, mapping);

	mappings->ids[mapping] = mappings->nr_written + 1;
	if (!first_segment)
		write_mapping(mappings, path, build_id, NULL);
	for (uint32_t at = first_segment; at;) {
		struct segment *segment = map_at(&mappings->segments, at - 1);

		segment->id = write_mapping(mappings, path, build_id, segment);
		at = segment->next;
	}
}

void pprof_mappings_write(struct pprof_mappings *mappings, struct pprof_emitter *out,
			  const struct profile *profile, bool covers_all)
{
	scoped(free_p) uint32_t *first_segments = NULL;
	uint32_t program = find_program(profile);

	mappings->out = out;
	mappings->profile = profile;
	mappings->segments = MAP_OF(struct segment, key);
	mappings->ids = mem_zalloc((profile->mappings.count + 1) * sizeof(uint32_t));
	first_segments = gather_segments(mappings);
	if (program)
		write_file(mappings, program, first_segments[program]);
	for (uint32_t mapping = 1; mapping <= profile->mappings.count; mapping++)
		if (mapping != program)
			write_file(mappings, mapping, first_segments[mapping]);
	/* Pyroscope would make one up, and take its frames for unnamed. */
	if (covers_all)
		mappings->ids[0] = write_mapping(mappings, "", "", NULL);
	vec_for_each(frame, &profile->frames) {
		if (frame->kind == FRAME_KERNEL && !mappings->kernel_id)
			mappings->kernel_id = write_mapping(mappings, PPROF_KERNEL, "", NULL);
		if (frame->kind == FRAME_JIT && !mappings->jit_id)
			mappings->jit_id = write_mapping(mappings, PPROF_JIT, "", NULL);
	}
}

uint32_t pprof_mappings_id_at(struct pprof_mappings *mappings, struct code_address address)
{
	return segment_of(mappings, address, NULL)->id;
}

void pprof_mappings_end_profile(struct pprof_mappings *mappings)
{
	map_free(&mappings->segments);
	free(take(mappings->ids));
}
