#include "profile/profile.h"

#include "base/hash.h"
#include "base/text.h"

struct branch {
	uint64_t key; /* the parent and the frame */
	uint32_t node;
} __attribute__((packed));

/* A struct code_address with no padding, so that it can be a key. */
struct address {
	struct {
		uint64_t vaddr, file_off, mapping;
	} key;
};

static uint32_t append_node(struct profile *profile, uint32_t parent, uint32_t frame)
{
	vec_push(&profile->nodes, { .key = { parent, frame } });
	return profile->nodes.count - 1;
}

struct profile *profile_new(size_t max_nodes)
{
	struct profile *profile = mem_zalloc(sizeof(*profile));

	string_pool_init(&profile->names);
	profile->details = MAP_OF(struct frame_detail, key);
	profile->addresses = MAP_OF(struct address, key);
	profile->branches = MAP_OF(struct branch, key);
	profile->mappings = MAP_OF(struct profile_mapping, key);
	profile->max_nodes = max_nodes;
	append_node(profile, PROFILE_FULL, PROFILE_FULL);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	string_pool_free(&profile->names);
	vec_free(&profile->frames);
	map_free(&profile->details);
	map_free(&profile->addresses);
	vec_free(&profile->nodes);
	map_free(&profile->branches);
	map_free(&profile->mappings);
	vec_free(&profile->frames_by_name);
	vec_free(&profile->node_mappings);
	times_free(profile->times);
	free(profile);
}

/* Readers of folded stacks take "name 7 3" for a name and two counts. */
static void join_trailing_number(char *name, size_t length)
{
	char *space = memrchr(name, ' ', length);

	if (space && strspn(space + 1, "0123456789.") == strlen(space + 1))
		*space = '_';
}

/* A name must not pass itself off as a frame of another kind. */
static void disarm_ending(char *name, size_t length)
{
	if (length >= 4 && text_after(name + length - 4, "_[") && name[length - 1] == ']') {
		name[length - 3] = '(';
		name[length - 1] = ')';
	}
}

static bool is_full(const struct profile *profile)
{
	return profile->nodes.count > profile->max_nodes;
}

static uint32_t append_frame(struct profile *profile, struct profile_frame frame)
{
	vec_push(&profile->frames, frame);
	return profile->frames.count - 1;
}

static uint32_t find_plain_frame(struct profile *profile, struct profile_frame frame)
{
	while (profile->frames_by_name.count <= frame.name)
		vec_push(&profile->frames_by_name, 0);
	frame.namesake = profile->frames_by_name.items[frame.name];
	for (uint32_t at = frame.namesake; at;) {
		const struct profile_frame *known = profile_frame_at(profile, at - 1);

		if (known->kind == frame.kind && known->is_inlined == frame.is_inlined)
			return at - 1;
		at = known->namesake;
	}
	if (is_full(profile))
		return PROFILE_FULL;
	profile->frames_by_name.items[frame.name] = profile->frames.count + 1;
	return append_frame(profile, frame);
}

/* map_insert() while there is room, and after that map_find(). */
static void *find_or_insert(const struct profile *profile, struct map *map, const void *key,
			    bool *is_new)
{
	*is_new = false;
	return is_full(profile) ? map_find(map, key) : map_insert(map, key, is_new);
}

static uint32_t find_detailed_frame(struct profile *profile, struct profile_frame frame,
				    const struct frame_info *info, uint32_t source)
{
	struct address wanted = { { info->address.vaddr, info->address.file_off,
				    info->address.mapping } },
		       *address;
	struct frame_detail key = { { frame.name, source, source ? info->line : 0, 0, info->owner,
				      frame.kind, frame.is_inlined } },
			    *detail;
	bool is_new;

	if (info->address.vaddr) {
		address = find_or_insert(profile, &profile->addresses, &wanted, &is_new);
		if (!address)
			return PROFILE_FULL;
		key.key.address = map_index(&profile->addresses, address) + 1;
	}
	detail = find_or_insert(profile, &profile->details, &key, &is_new);
	if (is_new) {
		frame.has_detail = true;
		frame.detail = map_index(&profile->details, detail);
		detail->frame = append_frame(profile, frame);
	}
	return detail ? detail->frame : PROFILE_FULL;
}

/* text_clean(), but quicker for plain ASCII, and with no semicolon, which parts folded frames. */
static size_t clean_name(char name[PROFILE_MAX_NAME_BYTES + 1], const char *raw)
{
	size_t length = 0;

	for (; length < PROFILE_MAX_NAME_BYTES && raw[length] >= ' ' && raw[length] <= '~';
	     length++)
		name[length] = raw[length];
	name[length] = '\0';
	if (raw[length])
		length = text_clean(name, PROFILE_MAX_NAME_BYTES + 1, raw);
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return length;
}

/* UINT32_MAX for a new text once the tree is full. */
static uint32_t intern(struct profile *profile, const char *text)
{
	return is_full(profile) ? string_pool_find(&profile->names, text)
				: string_pool_add(&profile->names, text);
}

/* A path that is too long loses its first directories, since its end says the most. */
static uint32_t intern_source(struct profile *profile, const char *raw)
{
	const char *end = strchr(raw, '\0');
	char path[PROFILE_MAX_NAME_BYTES + 1];

	if (end - raw > PROFILE_MAX_NAME_BYTES)
		raw = strchr(end - PROFILE_MAX_NAME_BYTES, '/') ?: raw;
	clean_name(path, raw);
	profile->has_directories |= strchr(path, '/') != NULL;
	return intern(profile, path);
}

uint32_t profile_add_frame_as_is(struct profile *profile, const struct frame_info *info)
{
	bool has_source = info->source_path && *info->source_path &&
			  (info->line || info->language != LANGUAGE_NATIVE);
	struct profile_frame frame = { .kind = info->kind, .is_inlined = info->is_inlined };
	char name[PROFILE_MAX_NAME_BYTES + 1];
	size_t length = clean_name(name, *info->name ? info->name : "[unnamed]");
	uint32_t source = 0, id;

	/* These two matter only where the name ends the frame's text. */
	if (!has_source)
		disarm_ending(name, length);
	if (!has_source && info->kind == FRAME_NATIVE && !info->is_inlined)
		join_trailing_number(name, length);
	frame.name = intern(profile, name);
	if (has_source)
		source = intern_source(profile, info->source_path) + 1;
	if (frame.name == UINT32_MAX || (has_source && !source))
		return PROFILE_FULL;
	id = has_source || info->address.vaddr || info->owner
		     ? find_detailed_frame(profile, frame, info, source)
		     : find_plain_frame(profile, frame);
	if (id != PROFILE_FULL && profile_frame_at(profile, id)->language <= LANGUAGE_UNKNOWN &&
	    info->language != LANGUAGE_NATIVE)
		profile_frame_at(profile, id)->language = info->language;
	return id;
}

uint32_t profile_add_frame(struct profile *profile, const struct frame_info *info)
{
	struct frame_info kept = *info;

	if (!profile->keeps.addresses || !info->address.mapping)
		kept.address.vaddr = 0;
	return profile_add_frame_as_is(profile, &kept);
}

uint32_t profile_frame(struct profile *profile, enum frame_kind kind, const char *raw_name)
{
	return profile_add_frame_as_is(profile,
				       &(struct frame_info){ .name = raw_name, .kind = kind });
}

const struct frame_detail *profile_frame_detail(const struct profile *profile, uint32_t frame)
{
	const struct profile_frame *entry = profile_frame_at(profile, frame);

	return entry->has_detail ? map_at(&profile->details, entry->detail) : NULL;
}

const char *profile_frame_name(const struct profile *profile, uint32_t frame)
{
	return string_pool_get(&profile->names, profile_frame_at(profile, frame)->name);
}

struct frame_info profile_frame_info(const struct profile *profile, uint32_t frame)
{
	const struct profile_frame *entry = profile_frame_at(profile, frame);
	const struct frame_detail *detail = profile_frame_detail(profile, frame);
	struct frame_info info = { .name = profile_frame_name(profile, frame),
				   .kind = entry->kind,
				   .language = entry->language,
				   .is_inlined = entry->is_inlined };

	if (!detail)
		return info;
	info.line = detail->key.line;
	info.owner = detail->key.owner;
	if (detail->key.source)
		info.source_path = string_pool_get(&profile->names, detail->key.source - 1);
	if (detail->key.address) {
		const struct address *address =
			map_at(&profile->addresses, detail->key.address - 1);

		info.address = (struct code_address){ address->key.vaddr, address->key.file_off,
						      address->key.mapping };
	}
	return info;
}

/*
 * Most nodes are made right after their parent, as the rest of a new stack. They are found there,
 * so the hash table has at most one entry for each stack.
 */
uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame)
{
	uint64_t key = (uint64_t)parent << 32 | frame;
	const struct profile_node *next;
	struct branch *branch;

	if (parent == PROFILE_FULL || frame == PROFILE_FULL)
		return PROFILE_FULL;
	if (parent + 1 == profile->nodes.count)
		return is_full(profile) ? PROFILE_FULL : append_node(profile, parent, frame);
	next = profile_node_at(profile, parent + 1);
	if (next->key.parent == parent && next->key.frame == frame)
		return parent + 1;
	branch = is_full(profile) ? map_find(&profile->branches, &key)
				  : map_insert(&profile->branches, &key, NULL);
	if (branch && !branch->node)
		branch->node = append_node(profile, parent, frame);
	return branch ? branch->node : PROFILE_FULL;
}

void profile_prefetch_child(const struct profile *profile, uint32_t parent, uint32_t frame)
{
	const struct map *branches = &profile->branches;
	uint64_t key = (uint64_t)parent << 32 | frame;

	__builtin_prefetch(profile_node_at(profile, parent + 1));
	if (branches->nr_slots)
		__builtin_prefetch(
			&branches->slots[hash_bytes(&key, sizeof(key)) & (branches->nr_slots - 1)]);
}

void profile_count(struct profile *profile, uint32_t node, uint64_t samples)
{
	profile_node_at(profile, node)->samples += samples;
	profile->samples += samples;
}

struct profile_links profile_links_new(const struct profile *profile)
{
	size_t nr_nodes = profile->nodes.count;
	uint32_t *both = mem_zalloc(2 * nr_nodes * sizeof(*both));
	struct profile_links links = { both, both + nr_nodes };

	for (uint32_t i = 1; i < nr_nodes; i++) {
		uint32_t parent = profile_node_at(profile, i)->key.parent;

		links.next_sibling[i] = links.first_child[parent];
		links.first_child[parent] = i;
	}
	return links;
}

void profile_links_free(struct profile_links *links)
{
	free(links->first_child);
}

static uint32_t add_text(struct profile *profile, const char *raw)
{
	char text[PROFILE_MAX_NAME_BYTES + 1];

	text_clean(text, sizeof(text), raw);
	return string_pool_add(&profile->names, text);
}

uint32_t profile_mapping(struct profile *profile, const char *raw_path, const char *raw_build_id)
{
	struct profile_mapping mapping;

	if (is_full(profile))
		return 0;
	mapping.key.path = add_text(profile, raw_path);
	mapping.key.build_id = add_text(profile, raw_build_id);
	return map_index(&profile->mappings, map_insert(&profile->mappings, &mapping, NULL)) + 1;
}

const char *profile_mapping_path(const struct profile *profile, uint32_t mapping)
{
	const struct profile_mapping *entry = map_at(&profile->mappings, mapping - 1);

	return string_pool_get(&profile->names, entry->key.path);
}

const char *profile_mapping_build_id(const struct profile *profile, uint32_t mapping)
{
	const struct profile_mapping *entry = map_at(&profile->mappings, mapping - 1);

	return string_pool_get(&profile->names, entry->key.build_id);
}

void profile_set_mapping(struct profile *profile, uint32_t node, uint32_t mapping)
{
	uint32_t *known;

	if (node == PROFILE_FULL || !mapping)
		return;
	while (profile->node_mappings.count <= node)
		vec_push(&profile->node_mappings, 0);
	known = &profile->node_mappings.items[node];
	*known = !*known || *known == mapping ? mapping : PROFILE_SEVERAL_MAPPINGS;
}

uint32_t profile_mapping_of(const struct profile *profile, uint32_t node)
{
	uint32_t mapping =
		node < profile->node_mappings.count ? profile->node_mappings.items[node] : 0;

	return mapping == PROFILE_SEVERAL_MAPPINGS ? 0 : mapping;
}

static int compare_most_first(const void *a, const void *b)
{
	const struct frame_count *x = a, *y = b;

	return COMPARE(y->samples, x->samples) ?: COMPARE(x->frame, y->frame);
}

frame_count_vec profile_hottest(const struct profile *profile, const uint32_t *alike)
{
	scoped(free_p) uint64_t *samples = mem_zalloc(profile->frames.count * sizeof(*samples));
	frame_count_vec hottest = { 0 };

	vec_for_each(node, &profile->nodes)
		if (node->samples)
			samples[alike ? alike[node->key.frame] : node->key.frame] += node->samples;
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		if (samples[frame])
			vec_push(&hottest, { frame, samples[frame] });
	vec_sort(&hottest, compare_most_first);
	return hottest;
}
