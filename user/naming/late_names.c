/*
 * Most frames of the agent's pprof files have their address, and get all that a capture would have
 * given them. Those of the first release have only the offset at which their function begins, and
 * those of other programs the offset of an instruction. They get the function's name alone.
 */
#include "naming/late_names.h"

#include "base/log.h"
#include "base/text.h"
#include "naming/recorded_files.h"
#include "profile/copy.h"
#include "profile/times.h"

#define MAX_FILES 4096
#define MAX_FILES_LISTED 5

/* A file of code, as far as its frames have one layout. */
struct file {
	struct {
		uint64_t vaddr_bias;
		uint32_t layout_kind;
		uint32_t mapping;
	} key;
	uint64_t code_id; /* 0 if it is not looked for */
	size_t nr_stand_ins;
	size_t nr_named; /* of those */
	bool has_lines;
	bool is_mistaken; /* its layout was guessed, and does not fit */
};

/* A frame that may get new names. */
struct candidate {
	struct {
		uint32_t frame;
		uint32_t mapping;
	} key;
	uint64_t file_off;
	uint32_t file;
	bool is_stand_in;
	const struct raw_frame *answer; /* NULL if the frame stays as it is */
};

struct naming {
	const struct profile *profile;
	const struct reader_options *options;
	bool is_ours;
	struct map files;
	struct map candidates;
	struct recorded_files *code;
	struct raw_samples raw; /* with a profile of its own, for the answers */
};

static void naming_free(struct naming *n)
{
	map_free(&n->files);
	map_free(&n->candidates);
	recorded_files_free(n->code);
	profile_free(n->raw.profile);
	raw_samples_free(&n->raw);
}

static bool parse_stand_in(const char *name, const char *path, uint64_t *ret_off)
{
	const char *digits = text_after(text_after(name, text_base_name(path)) ?: "", "+0x");

	if (!digits || !*digits || digits[strspn(digits, "0123456789abcdef")])
		return false;
	*ret_off = strtoull(digits, NULL, 16);
	return true;
}

/* A node has no mapping if it had several, but a frame's address still tells. */
static struct candidate candidate_of(const struct profile *profile, uint32_t node)
{
	uint32_t frame = profile_node_at(profile, node)->key.frame;
	struct code_address address = profile_frame_info(profile, frame).address;

	return (struct candidate){ { frame,
				     address.mapping ?: profile_mapping_of(profile, node) } };
}

static void add_candidate(struct naming *n, struct candidate candidate)
{
	struct frame_info info = profile_frame_info(n->profile, candidate.key.frame);
	struct file key = { { .mapping = candidate.key.mapping } }, *file;

	if (info.kind != FRAME_NATIVE || info.is_inlined)
		return;
	candidate.is_stand_in =
		parse_stand_in(info.name, profile_mapping_path(n->profile, candidate.key.mapping),
			       &candidate.file_off);
	if (info.address.vaddr) {
		candidate.file_off = info.address.file_off;
		key.key.vaddr_bias = info.address.vaddr - info.address.file_off;
		key.key.layout_kind = LAYOUT_BIASED;
	} else if (!candidate.is_stand_in) {
		return;
	} else if (n->is_ours) {
		key.key.layout_kind = LAYOUT_USUAL;
	}
	file = map_insert(&n->files, &key, NULL);
	file->nr_stand_ins += candidate.is_stand_in;
	file->has_lines |= info.line;
	candidate.file = map_index(&n->files, file);
	*(struct candidate *)map_insert(&n->candidates, &candidate, NULL) = candidate;
}

static void find_candidates(struct naming *n)
{
	for (uint32_t node = 1; node < n->profile->nodes.count; node++) {
		struct candidate candidate = candidate_of(n->profile, node);

		if (candidate.key.mapping && !map_find(&n->candidates, &candidate))
			add_candidate(n, candidate);
	}
}

static bool is_build_id(const char *text)
{
	size_t length = strlen(text);

	return length && length < BUILD_ID_TEXT_BYTES && !text[strspn(text, "0123456789abcdef")];
}

static void add_files(struct naming *n)
{
	size_t count = 0;

	map_for_each(struct file, file, &n->files) {
		struct recorded_file recorded = {
			profile_mapping_path(n->profile, file->key.mapping),
			profile_mapping_build_id(n->profile, file->key.mapping),
			.layout = { file->key.vaddr_bias, file->key.layout_kind },
		};

		if ((file->nr_stand_ins || (n->options->with_lines && !file->has_lines)) &&
		    is_build_id(recorded.build_id) && count++ < MAX_FILES)
			file->code_id = recorded_files_add(n->code, &recorded);
	}
}

static struct raw_frame *raw_frame_at(struct naming *n, const struct file *file, uint64_t file_off)
{
	return map_insert(&n->raw.frames,
			  &(struct frame){ .code_id = file->code_id, .offset = file_off }, NULL);
}

static void ask(struct naming *n)
{
	map_for_each(const struct candidate, candidate, &n->candidates) {
		const struct file *file = map_at(&n->files, candidate->file);

		if (file->code_id)
			raw_frame_at(n, file, candidate->file_off);
		if (file->code_id && file->key.layout_kind == LAYOUT_USUAL)
			raw_frame_at(n, file, candidate->file_off - 1);
	}
	recorded_files_name(n->code, &n->raw);
}

/* The nth of the frames at an address, counted from the outermost. */
static struct frame_info answer_at(const struct naming *n, const struct raw_frame *answer,
				   size_t nth)
{
	return profile_frame_info(n->raw.profile, n->raw.names.items[answer->first_name + nth]);
}

static bool begins_function(struct naming *n, const struct file *file,
			    const struct raw_frame *answer)
{
	const struct raw_frame *before = raw_frame_at(n, file, answer->frame.offset - 1);

	return !before->nr_names ||
	       strcmp(answer_at(n, before, 0).name, answer_at(n, answer, 0).name) != 0;
}

static bool has_guessed_layout(const struct naming *n, const struct file *file)
{
	const struct code_file *code = code_files_find(recorded_files_code(n->code), file->code_id);

	return file->key.layout_kind == LAYOUT_USUAL && code && code->is_debug_file_alone;
}

static const struct raw_frame *find_answer(struct naming *n, const struct candidate *candidate)
{
	const struct file *file = map_at(&n->files, candidate->file);
	const struct raw_frame *answer =
		file->code_id ? raw_frame_at(n, file, candidate->file_off) : NULL;

	if (!answer || !answer->nr_names || !answer->is_named_for_good ||
	    (has_guessed_layout(n, file) && !begins_function(n, file, answer)))
		return NULL;
	if (candidate->is_stand_in)
		return answer;
	/* A frame that has a name is replaced only by one that tells more. */
	return !profile_frame_info(n->profile, candidate->key.frame).line &&
			       (answer->nr_names > 1 || answer_at(n, answer, 0).line)
		       ? answer
		       : NULL;
}

/*
 * A guess is wrong for a program that a tool such as patchelf has rewritten. Few of its stand-ins
 * then fall on the start of a function, and those by chance.
 */
static void match_answers(struct naming *n)
{
	map_for_each(struct candidate, candidate, &n->candidates) {
		candidate->answer = find_answer(n, candidate);
		((struct file *)map_at(&n->files, candidate->file))->nr_named +=
			candidate->answer && candidate->is_stand_in;
	}
	map_for_each(struct file, file, &n->files)
		file->is_mistaken =
			has_guessed_layout(n, file) && file->nr_named * 2 <= file->nr_stand_ins;
	map_for_each(struct candidate, candidate, &n->candidates)
		if (((struct file *)map_at(&n->files, candidate->file))->is_mistaken)
			candidate->answer = NULL;
}

static uint32_t add_answer(const struct naming *n, const struct candidate *candidate,
			   struct profile *to, uint32_t node)
{
	struct frame_info old = profile_frame_info(n->profile, candidate->key.frame);
	uint32_t mapping =
		profile_mapping(to, profile_mapping_path(n->profile, candidate->key.mapping),
				profile_mapping_build_id(n->profile, candidate->key.mapping));
	size_t count = old.address.vaddr ? candidate->answer->nr_names : 1;

	for (size_t i = 0; i < count; i++) {
		struct frame_info info = answer_at(n, candidate->answer, i);

		info.address =
			(struct code_address){ old.address.vaddr, candidate->file_off, mapping };
		if (!old.address.vaddr)
			info.line = 0;
		/* Of a function's aliases, its other frames have the old one. */
		if (!i && !candidate->is_stand_in)
			info.name = old.name;
		node = profile_child(to, node, profile_add_frame(to, &info));
		profile_set_mapping(to, node, mapping);
	}
	return node;
}

static uint32_t copy_node(struct profile_copier *copier, uint32_t parent, uint32_t node)
{
	uint32_t frame = profile_node_at(copier->from, node)->key.frame;
	struct frame_info info = profile_frame_info(copier->from, frame);

	if (!copier->to->keeps.addresses)
		info.address = (struct code_address){ 0 };
	if (!copier->frames[frame])
		profile_copy_frame_as(copier, frame, info);
	return profile_copy(copier, parent, node);
}

/* NULL if it would be too large. */
static struct profile *rebuild(const struct naming *n)
{
	const struct profile *from = n->profile;
	scoped(profile_free_p) struct profile *to = profile_new(from->max_nodes);
	scoped(free_p) uint32_t *copies = mem_zalloc(from->nodes.count * sizeof(*copies));
	scoped(free_p) bool *is_replaced = mem_zalloc(from->nodes.count * sizeof(*is_replaced));
	scoped(profile_copier_free) struct profile_copier copier = profile_copier_new(to, from);

	to->keeps = from->keeps;
	to->keeps.addresses = n->options->keeps.addresses;
	if (from->times)
		to->times = times_new(from->times->start_wall_ns, from->times->step_ns);
	for (uint32_t i = 1; i < from->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(from, i);
		struct candidate key = candidate_of(from, i);
		const struct candidate *candidate = map_find(&n->candidates, &key);
		uint32_t parent = copies[node->key.parent];
		/* An answer has the calls that are inlined at its address. */
		bool is_covered = is_replaced[node->key.parent] &&
				  profile_frame_at(from, node->key.frame)->is_inlined;

		is_replaced[i] = is_covered || (candidate && candidate->answer);
		copies[i] = is_covered	     ? parent
			    : is_replaced[i] ? add_answer(n, candidate, to, parent)
					     : copy_node(&copier, parent, i);
		if (copies[i] == PROFILE_FULL)
			return NULL;
		profile_count(to, copies[i], node->samples);
		if (from->times && node->samples)
			times_copy(to->times, copies[i], from->times, i, node->samples);
	}
	return take(to);
}

static const char *why_unnamed(const struct naming *n, const struct file *file)
{
	const struct code_file *code = code_files_find(recorded_files_code(n->code), file->code_id);

	if (!code)
		return "the profile has no build ID for it";
	if (file->is_mistaken)
		return "its debug file alone does not tell where its code lies; put the program in a --debug-dir too";
	if (code->life.trouble == TROUBLE_NOT_AS_RECORDED && !file->key.layout_kind)
		return "this profile needs the program itself; put it in a --debug-dir";
	if (code->life.trouble && code->life.trouble != TROUBLE_NOT_AS_RECORDED)
		return trouble_facts(code->life.trouble)->remedy;
	return "its debug file was not found";
}

static void list_unnamed(const struct naming *n)
{
	size_t count = 0;

	map_for_each(const struct file, file, &n->files) {
		const char *path = profile_mapping_path(n->profile, file->key.mapping);
		const char *id = profile_mapping_build_id(n->profile, file->key.mapping);

		if (file->nr_stand_ins && (!file->nr_named || file->is_mistaken) && *path != '[' &&
		    count++ < MAX_FILES_LISTED)
			log_line("No new names for %s%s%s%s: %s", path, *id ? " (build ID " : "",
				 id, *id ? ")" : "", why_unnamed(n, file));
	}
	if (count > MAX_FILES_LISTED)
		log_line("Nor for %zu more files", count - MAX_FILES_LISTED);
}

int late_names_add(struct recording *recording, const char *name,
		   const struct reader_options *options)
{
	scoped(naming_free) struct naming n = { recording->profile, options,
						recording->accounting.sampler[0],
						MAP_OF(struct file, key),
						MAP_OF(struct candidate, key) };
	struct recorded_settings settings = { { !options->drops_inlined, options->with_lines },
					      options->debug };
	struct profile *named;
	int err;

	raw_samples_init(&n.raw);
	n.raw.profile = profile_new(PROFILE_FULL - 1);
	err = recorded_files_new(settings, &n.code);
	if (err)
		return err;
	find_candidates(&n);
	add_files(&n);
	ask(&n);
	match_answers(&n);
	list_unnamed(&n);
	named = rebuild(&n);
	if (!named)
		return reader_check_room(recording->profile, PROFILE_FULL, 0, name);
	profile_free(recording->profile);
	recording->profile = named;
	return 0;
}
