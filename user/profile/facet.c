#include "profile/facet.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/reshape.h"
#include "profile/thread_state.h"

const char *const facet_names[NR_FACETS] = {
	[FACET_FUNCTION] = "function",
	[FACET_LINE] = "line",
	[FACET_FILE] = "file",
	[FACET_LIBRARY] = "library",
};

#define LIST_NAMES(NAME, ...) [LANGUAGE_##NAME] = #NAME,
static const char *const kind_names[NR_CODE_KINDS] = { [LANGUAGE_NATIVE] = "native",
						       [CODE_KIND_OTHER_JIT] = "jit",
						       [CODE_KIND_KERNEL] = "kernel",
						       FOR_EACH_LANGUAGE(LIST_NAMES) };

static bool is_mark(const char *name)
{
	return *name == '[' &&
	       (strcmp(name, FRAME_INCOMPLETE) == 0 || strcmp(name, FRAME_NEVER_RAN) == 0 ||
		thread_state_of_frame(name) != THREAD_RUNNING);
}

bool facet_applies(const struct profile *profile, uint32_t frame)
{
	return profile_frame_kind(profile, frame) != FRAME_GROUP &&
	       !is_mark(profile_frame_name(profile, frame));
}

unsigned int code_kind_of(const struct profile *profile, uint32_t frame)
{
	const struct profile_frame *entry = profile_frame_at(profile, frame);

	if (entry->kind == FRAME_KERNEL ||
	    strcmp(profile_frame_name(profile, frame), FRAME_ANY_KERNEL) == 0)
		return CODE_KIND_KERNEL;
	if (entry->language > LANGUAGE_UNKNOWN)
		return entry->language;
	return entry->kind == FRAME_JIT ? CODE_KIND_OTHER_JIT : LANGUAGE_NATIVE;
}

const char *code_kind_name(unsigned int kind, struct frame_text *room)
{
	for (size_t i = 0; i <= strlen(kind_names[kind]); i++)
		room->text[i] = (char)tolower(kind_names[kind][i]);
	return room->text;
}

/* As a capture without --lines names it. Native code, Java and .NET then show no file. */
static struct frame_info function_of(struct frame_info info)
{
	if (info.language == LANGUAGE_JAVA || info.language == LANGUAGE_DOTNET ||
	    (info.line && info.language <= LANGUAGE_UNKNOWN))
		info.source_path = NULL;
	info.line = 0;
	info.address = (struct code_address){ 0 };
	return info;
}

static const char *library_of(const struct profile *profile, uint32_t node, struct frame_text *room)
{
	uint32_t frame = profile_node_at(profile, node)->key.frame;
	uint32_t mapping = profile_mapping_of(profile, node);
	unsigned int kind = code_kind_of(profile, frame);

	struct frame_text kind_name;

	if (kind != LANGUAGE_NATIVE)
		snprintf(room->text, sizeof(room->text), "[%.32s]",
			 code_kind_name(kind, &kind_name));
	else if (mapping)
		return text_base_name(profile_mapping_path(profile, mapping));
	else
		return FRAME_UNKNOWN;
	return room->text;
}

struct frame_info facet_of(const struct profile *profile, uint32_t node, enum facet facet,
			   struct frame_text *room)
{
	uint32_t frame = profile_node_at(profile, node)->key.frame;
	struct frame_info info = profile_frame_info(profile, frame);
	struct frame_info coarser = { .language = info.language };

	switch (facet) {
	case FACET_FUNCTION:
		return function_of(info);
	case FACET_FILE:
		coarser.name = code_kind_of(profile, frame) == CODE_KIND_KERNEL
				     ? FRAME_ANY_KERNEL
				     : info.source_path ?: FACET_NO_SOURCE;
		return coarser;
	case FACET_LIBRARY:
		coarser.name = library_of(profile, node, room);
		return coarser;
	default:
		return info;
	}
}

bool facet_is_known(const struct profile *profile, enum facet facet)
{
	if (facet == FACET_LIBRARY)
		return profile->node_mappings.count;
	if (facet != FACET_LINE && facet != FACET_FILE)
		return true;
	map_for_each(const struct frame_detail, detail, &profile->details)
		if (facet == FACET_LINE ? detail->key.line : detail->key.source)
			return true;
	return false;
}

struct facet_rewriter {
	enum facet facet;
	struct frame_text room;
};

static enum rewrite rewrite_as_facet(void *context, const struct profile *profile, uint32_t node,
				     struct frame_info *info)
{
	struct facet_rewriter *rewriter = context;

	if (!facet_applies(profile, profile_node_at(profile, node)->key.frame))
		return REWRITE_KEEP;
	*info = facet_of(profile, node, rewriter->facet, &rewriter->room);
	return rewriter->facet == FACET_FUNCTION ? REWRITE_REPLACE : REWRITE_REPLACE_RUN;
}

void recording_show_facet(struct recording *recording, enum facet facet)
{
	if (facet == FACET_FILE || facet == FACET_LIBRARY ||
	    (facet == FACET_FUNCTION && facet_is_known(recording->profile, FACET_LINE)))
		recording_rewrite(recording, rewrite_as_facet, &(struct facet_rewriter){ facet });
}

static enum rewrite rewrite_by_kind(void *context, const struct profile *profile, uint32_t node,
				    struct frame_info *info)
{
	uint32_t frame = profile_node_at(profile, node)->key.frame;
	const bool *is_kept = context;

	return !facet_applies(profile, frame) || is_kept[code_kind_of(profile, frame)]
		       ? REWRITE_KEEP
		       : REWRITE_SKIP;
}

void recording_keep_kinds(struct recording *recording, const bool is_kept[NR_CODE_KINDS])
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint8_t *marks = mem_zalloc(profile->frames.count + 1);

	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		if (facet_applies(profile, frame) && is_kept[code_kind_of(profile, frame)])
			marks[frame] = MARK_FOCUS;
	recording_filter(recording, marks);
	recording_rewrite(recording, rewrite_by_kind, (void *)is_kept);
}
