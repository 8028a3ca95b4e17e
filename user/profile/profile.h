/*
 * A profile in memory: a tree of frames with a count at each node. The labels of a sample are the
 * first levels of the tree (labels.h), and its stack is the rest.
 *
 * Names and paths are made safe as they come in, so that every output can use them as they are.
 * Nodes and frames keep their IDs for the life of the profile. Nothing here is locked.
 */
#pragma once

#include "base/string_pool.h"
#include "profile/frame.h"
#include "profile/times.h"

#define PROFILE_MAX_NAME_BYTES 1024
#define PROFILE_MAX_SAMPLES (1ULL << 53)    /* a double holds every count up to here */
#define PROFILE_SEVERAL_MAPPINGS UINT32_MAX /* in node_mappings */
#define PROFILE_ROOT 0			    /* the node above all stacks */
#define PROFILE_FULL UINT32_MAX		    /* stands for a node that there was no room for */

/* A struct frame_info as it is stored. Most frames are a name and no more, and stay small. */
struct profile_frame {
	uint32_t name; /* in the profile's names */
	union {
		uint32_t detail;   /* with has_detail: an index into the profile's details */
		uint32_t namesake; /* without: the previous plain frame of its name, plus one; or 0
				    */
	};
	uint8_t kind;
	uint8_t language; /* is no part of its identity: the first that is known stays */
	bool is_inlined;
	bool has_detail;
};

struct frame_detail {
	struct {
		uint32_t name;
		uint32_t source; /* in the profile's names, plus one; or 0 */
		uint32_t line;
		uint32_t address; /* an index into the profile's addresses, plus one; or 0 */
		uint32_t owner;
		uint16_t kind;
		uint16_t is_inlined;
	} key;
	uint32_t frame;
};

/* What a run asks for beyond the usual. */
struct profile_keeps {
	bool addresses;	  /* in frames. They make the tree larger, and few formats can show them. */
	bool whole_paths; /* in the text of frames */
	bool times;	  /* when each sample was taken, if the file that is read tells */
};

struct profile_node {
	struct {
		uint32_t parent; /* a lower index than the node's own */
		uint32_t frame;
	} key;
	uint64_t samples; /* that end here */
};

/* A file of code. Both strings are in the profile's names. */
struct profile_mapping {
	struct {
		uint32_t path;
		uint32_t build_id; /* in hexadecimal; empty if it has none */
	} key;
};

struct profile {
	struct string_pool names;
	VEC(struct profile_frame) frames;
	VEC(struct profile_node) nodes;
	u32_vec frames_by_name; /* the last of each name that has no detail, plus one; or 0 */
	struct map details;
	struct map addresses;
	struct map branches; /* the nodes that do not directly follow their parent */
	struct map mappings;
	u32_vec node_mappings; /* by node, up to the last that has a mapping; 0 for none */
	struct times *times;   /* NULL unless it is known when every sample was taken */
	unsigned int decimals; /* a file had fractions, so counts are multiplied by 10 to this */
	struct profile_keeps keeps;
	bool has_directories; /* in some source path */
	size_t max_nodes;
	uint64_t samples;
};

struct frame_count {
	uint32_t frame;
	uint64_t samples;
};
typedef VEC(struct frame_count) frame_count_vec;

struct profile *profile_new(size_t max_nodes);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

/*
 * The ID of a frame, or PROFILE_FULL for a new one once the tree is full. Give all that is known:
 * the profile copies the strings, which may be any bytes, and leaves out what it does not keep.
 * Native code's source is left out unless there is a line.
 */
uint32_t profile_add_frame(struct profile *profile, const struct frame_info *info);

/* The same, but it keeps the frame's address even if the profile keeps none otherwise. */
uint32_t profile_add_frame_as_is(struct profile *profile, const struct frame_info *info);

/* The same, for a frame that is only a name. */
uint32_t profile_frame(struct profile *profile, enum frame_kind kind, const char *raw_name);

/* The node for frame below parent. PROFILE_FULL passes through. */
uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame);

/* Makes profile_child() quicker, if that is called a little later on a tree beyond the cache. */
void profile_prefetch_child(const struct profile *profile, uint32_t parent, uint32_t frame);

void profile_count(struct profile *profile, uint32_t node, uint64_t samples);

static inline struct profile_node *profile_node_at(const struct profile *profile, uint32_t node)
{
	return &profile->nodes.items[node];
}

static inline struct profile_frame *profile_frame_at(const struct profile *profile, uint32_t frame)
{
	return &profile->frames.items[frame];
}

static inline enum frame_kind profile_frame_kind(const struct profile *profile, uint32_t frame)
{
	return profile_frame_at(profile, frame)->kind;
}

/* NULL if it is only a name. */
const struct frame_detail *profile_frame_detail(const struct profile *profile, uint32_t frame);

/* The strings are valid until a frame or mapping is added. frame_text.h has the text to show. */
struct frame_info profile_frame_info(const struct profile *profile, uint32_t frame);
const char *profile_frame_name(const struct profile *profile, uint32_t frame);

/* The count that stands for one sample. */
static inline uint64_t profile_unit(const struct profile *profile)
{
	uint64_t unit = 1;

	for (unsigned int i = 0; i < profile->decimals; i++)
		unit *= 10;
	return unit;
}

/* The children of each node, for walking down the tree. Both are by node, with 0 for none. */
struct profile_links {
	uint32_t *first_child;
	uint32_t *next_sibling;
};

struct profile_links profile_links_new(const struct profile *profile);
void profile_links_free(struct profile_links *links);

/* What is rounded off one count goes to the next, so that their sum is right. */
struct rounding {
	double exact;
	uint64_t given;
};

static inline uint64_t rounding_next(struct rounding *rounding, double count)
{
	uint64_t before = rounding->given;

	rounding->exact = MIN(rounding->exact + count, 0x1p62);
	rounding->given = (uint64_t)(rounding->exact + 0.5);
	return rounding->given - before;
}

/* The ID of a file of code, from 1. It is 0, which stands for none, once the tree is full. */
uint32_t profile_mapping(struct profile *profile, const char *raw_path, const char *raw_build_id);
const char *profile_mapping_path(const struct profile *profile, uint32_t mapping);
const char *profile_mapping_build_id(const struct profile *profile, uint32_t mapping);

/* A node that is given two files has none. PROFILE_FULL is ignored. */
void profile_set_mapping(struct profile *profile, uint32_t node, uint32_t mapping);
uint32_t profile_mapping_of(const struct profile *profile, uint32_t node);

/*
 * The frames that stacks end in, most samples first. The caller frees it. `alike` is NULL, or says
 * for each frame which one to count it as.
 */
frame_count_vec profile_hottest(const struct profile *profile, const uint32_t *alike);
