#include "naming/user_names.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "runtime/interpreter.h"
#include "runtime/jit_map.h"

#define MAX_FRAMES_AT_ADDRESS 256

struct unnamed_frame {
	struct frame frame;
	uint32_t index; /* among the raw frames, which may move during a round */
};

void user_names_init(struct user_names *names, struct code_files *files,
		     struct name_settings settings, int epoll_fd, size_t max_cache_bytes)
{
	*names = (struct user_names){ files };
	name_lookup_init(&names->lookup, settings, epoll_fd, max_cache_bytes);
}

void user_names_free(struct user_names *names)
{
	name_lookup_free(&names->lookup);
	vec_free(&names->frames);
}

void user_names_prepare(struct raw_samples *raw, struct code_files *files, bool is_final)
{
	scoped(map_free) struct map asked = { .key_size = sizeof(uint64_t),
					      .entry_size = sizeof(uint64_t) };

	for (size_t i = is_final ? 0 : raw->nr_prepared; i < raw->frames.count; i++) {
		uint64_t code_id =
			((const struct raw_frame *)map_at(&raw->frames, i))->frame.code_id;
		bool is_new;

		map_insert(&asked, &code_id, &is_new);
		if (is_new)
			jit_maps_read(&files->jit_maps, code_id, is_final);
	}
	jit_maps_read_wanted(&files->jit_maps);
	raw->nr_prepared = raw->frames.count;
}

static void add_stand_in(struct raw_samples *raw, struct raw_frame *frame, const char *name)
{
	raw_samples_add_name(raw, frame, profile_frame(raw->profile, FRAME_NATIVE, name));
}

static void add_name(struct raw_samples *raw, struct raw_frame *frame,
		     const struct named_frame *named, const char *path, bool wants_address)
{
	uint64_t file_off = frame->frame.offset;
	struct frame_info info = {
		named->name, named->file, named->line, .is_inlined = named->is_inlined,
		.address = { named->has_vaddr && wants_address ? file_off + named->vaddr_bias : 0,
			     file_off, frame->mapping }
	};
	char stand_in[NAME_MAX + 32];

	if (named->is_dotnet && *named->name)
		info = (struct frame_info){ named->name, named->file, named->line, FRAME_JIT,
					    LANGUAGE_DOTNET };
	if (!*named->name) {
		snprintf(stand_in, sizeof(stand_in), "%.255s+0x%" PRIx64, text_base_name(path),
			 named->function_off);
		info.name = stand_in;
		frame->is_unnamed = true;
	}
	raw_samples_add_name(raw, frame, profile_add_frame(raw->profile, &info));
}

static void name_native_frame(struct raw_samples *raw, struct raw_frame *frame,
			      const struct code_file *file, struct cursor answer, bool with_lines)
{
	/* A stripped file's addresses let its debug file name the profile afterwards. */
	bool wants_address =
		with_lines || (file->names.state == NAMES_IMPROVABLE && file->build_id[0]);
	struct named_frame named;

	do {
		named = namer_next_frame(&answer);
		if (cursor_failed(&answer))
			named.function_off = frame->frame.offset;
		if (frame->nr_names < MAX_FRAMES_AT_ADDRESS)
			add_name(raw, frame, &named, file->path, wants_address);
	} while (!named.is_last);
	frame->is_named_for_good = !frame->is_unnamed;
}

/* The nth of the frames that are left, with no names. */
static struct raw_frame *take_frame(struct user_names *names, size_t n)
{
	struct raw_frame *frame =
		map_at(&names->raw->frames, names->frames.items[names->nr_done + n].index);

	*frame = (struct raw_frame){ frame->frame };
	return frame;
}

static uint64_t name_native_frames(struct user_names *names, struct code_file *file,
				   const u64_vec *offsets)
{
	struct names_key key;
	uint64_t next_ns = name_lookup_run(&names->lookup, file, offsets, &key);
	uint32_t mapping;

	if (next_ns)
		return next_ns;
	mapping = profile_mapping(names->raw->profile, file->path, file->build_id);
	for (size_t i = 0; i < offsets->count; i++) {
		struct raw_frame *frame = take_frame(names, i);

		frame->mapping = mapping;
		name_native_frame(names->raw, frame, file,
				  name_cache_find(&names->lookup.cache, key, offsets->items[i]),
				  names->lookup.namer.settings.lines);
	}
	return 0;
}

static void name_generated_frames(struct user_names *names, const struct jit_process *jit,
				  const u64_vec *addresses)
{
	scoped(free_p) const char **found = mem_zalloc(addresses->count * sizeof(*found));
	struct raw_samples *raw = names->raw;

	jit_map_find(cursor_over(&jit->entries), addresses->items, addresses->count, found);
	for (size_t i = 0; i < addresses->count; i++) {
		struct raw_frame *frame = take_frame(names, i);

		frame->is_unnamed = !found[i];
		if (found[i])
			raw_samples_add_name(raw, frame,
					     profile_frame(raw->profile, FRAME_JIT, found[i]));
		else
			add_stand_in(raw, frame, GENERATED_CODE);
	}
}

static void name_interpreted_frame(struct user_names *names, struct raw_frame *frame)
{
	scoped(interpreted_frame_free) struct interpreted_frame storage = { 0 };
	struct cursor code = raw_samples_find_code(names->raw, frame->frame.code_id);
	struct frame_info info = interpreter_describe(code, frame->frame.offset,
						      names->lookup.namer.settings.lines, &storage);

	raw_samples_add_name(names->raw, frame, profile_add_frame(names->raw->profile, &info));
	frame->is_named_for_good = code.size;
}

/* For the next frames, which have this code ID. Returns as user_names_run() does. */
static uint64_t name_frames_of(struct user_names *names, uint64_t code_id, const u64_vec *offsets)
{
	struct code_file *file = code_files_find(names->files, code_id);
	bool is_file = file && file->path; /* unless its report found the ring full */

	if (is_file && file->jit) {
		name_generated_frames(names, file->jit, offsets);
		return 0;
	}
	if (is_file && code_file_table_status(file) != TABLE_NOT_ELF)
		return name_native_frames(names, file, offsets);
	for (size_t i = 0; i < offsets->count; i++) {
		if ((code_id & (CODE_IS_FILE | CODE_IS_FUNCTION)) == CODE_IS_FUNCTION)
			name_interpreted_frame(names, take_frame(names, i));
		else
			add_stand_in(names->raw, take_frame(names, i),
				     is_file ? GENERATED_CODE : FRAME_UNKNOWN);
	}
	return 0;
}

static int compare_frames(const void *a, const void *b)
{
	const struct frame *x = a, *y = b;

	return COMPARE(x->code_id, y->code_id) ?: COMPARE(x->offset, y->offset);
}

void user_names_begin(struct user_names *names, struct raw_samples *raw)
{
	names->raw = raw;
	names->nr_done = 0;
	map_for_each(const struct raw_frame, frame, &raw->frames)
		if (frame->frame.code_id != CODE_KERNEL && !frame->is_named_for_good)
			vec_push(&names->frames, { frame->frame, map_index(&raw->frames, frame) });
	vec_sort(&names->frames, compare_frames);
}

uint64_t user_names_run(struct user_names *names)
{
	while (names->nr_done < names->frames.count) {
		const struct unnamed_frame *frames = names->frames.items;
		uint64_t code_id = frames[names->nr_done].frame.code_id, next_ns;
		scoped(vec_free) u64_vec offsets = { 0 };

		for (size_t i = names->nr_done;
		     i < names->frames.count && frames[i].frame.code_id == code_id; i++)
			vec_push(&offsets, frames[i].frame.offset);
		next_ns = name_frames_of(names, code_id, &offsets);
		if (next_ns)
			return next_ns;
		names->nr_done += offsets.count;
	}
	vec_free(&names->frames);
	name_lookup_rest(&names->lookup);
	return 0;
}
