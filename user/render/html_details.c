#include "render/html_details.h"

#include "profile/changes.h"
#include "profile/facet.h"
#include "render/text_report.h"
#include "render/web.h"

#define NO_NAME UINT32_MAX

/* A name for each of the page's frames. */
struct column {
	struct string_pool names;
	u32_vec by_rank; /* NO_NAME for a frame that is no code */
};

static struct column column_new(const struct flame_tree *tree)
{
	struct column column = { 0 };

	string_pool_init(&column.names);
	while (column.by_rank.count < tree->frames.count)
		vec_push(&column.by_rank, NO_NAME);
	return column;
}

static void column_free(struct column *column)
{
	string_pool_free(&column->names);
	vec_free(&column->by_rank);
}

static void write_column(const char *key, const struct column *column, struct output *output)
{
	output_print(output, "\"%s\":{\"names\":[", key);
	for (uint32_t id = 0; id < column->names.by_hash.count; id++) {
		output_print(output, id ? ",\"" : "\"");
		web_write_json_text(string_pool_get(&column->names, id), output);
		output_print(output, "\"");
	}
	output_print(output, "],\"of\":[");
	vec_for_each(id, &column->by_rank)
		output_print(output, id == column->by_rank.items ? "%d" : ",%d", (int)*id);
	output_print(output, "]}");
}

static void write_languages(const struct flame_tree *tree, struct output *output)
{
	const struct profile *profile = tree->texts.profile;
	scoped(column_free) struct column column = column_new(tree);
	struct frame_text room;

	for (size_t rank = 0; rank < tree->frames.count; rank++) {
		uint32_t frame = tree->frames.items[rank];

		if (facet_applies(profile, frame))
			column.by_rank.items[rank] = string_pool_add(
				&column.names, code_kind_name(code_kind_of(profile, frame), &room));
	}
	write_column("language", &column, output);
}

/* A function that still shows its file has the frame's text, less the line. */
static const char *name_in_facet(const struct flame_tree *tree, uint32_t node, enum facet facet,
				 struct frame_text *room)
{
	const struct profile *profile = tree->texts.profile;
	uint32_t frame = profile_node_at(profile, node)->key.frame;
	struct frame_info info = facet_of(profile, node, facet, room);

	if (!info.source_path)
		return info.name;
	frame_texts_get(&tree->texts, frame, room);
	if (profile_frame_info(profile, frame).line)
		memcpy(strrchr(room->text, ':'), ")", sizeof(")"));
	return room->text;
}

/* Functions of one name in two libraries are one frame, whose library is then not known. */
static void write_facet(const struct flame_tree *tree, enum facet facet, struct output *output)
{
	const struct profile *profile = tree->texts.profile;
	scoped(column_free) struct column column = column_new(tree);
	bool varies_by_node = facet == FACET_LIBRARY && facet_is_known(profile, facet);
	struct frame_text room;

	vec_for_each(box, &tree->boxes) {
		uint32_t *known = box->depth ? &column.by_rank.items[box->rank] : NULL, name;

		if (!known || (*known != NO_NAME && !varies_by_node) ||
		    !facet_applies(profile, tree->frames.items[box->rank]))
			continue;
		name = string_pool_add(&column.names, name_in_facet(tree, box->node, facet, &room));
		*known = *known == NO_NAME || *known == name
				 ? name
				 : string_pool_add(&column.names, FRAME_UNKNOWN);
	}
	output_print(output, ",\n");
	write_column(facet_names[facet], &column, output);
}

static void write_noise(const struct recording *recording, const struct flame_tree *tree,
			struct output *output)
{
	double whole = MAX((double)recording->profile->samples, recording->baseline->total);
	scoped(changes_free) struct changes changes =
		changes_find(recording, whole * TEXT_DEFAULT_MIN_PERCENT / 100);
	const struct noise *noise = &changes.noise;

	output_print(
		output,
		",\"noise\":{\"threshold\":%.6g,\"burst\":%.6g,\"drift\":%g,\"after\":%.0f,\"before\":%.0f,"
		"\"byShares\":%s},\"changes\":[",
		noise->threshold, noise->burst, NOISE_DRIFT, noise->all_after, noise->all_before,
		noise->is_by_shares ? "true" : "false");
	vec_for_each(change, &changes.list) {
		size_t rank = 0;

		while (tree->frames.items[rank] != change->frame)
			rank++;
		output_print(output, change == changes.list.items ? "%zu" : ",%zu", rank);
	}
	output_print(output, "],\"hasSmaller\":%s,\"wholeDid\":\"%s\"",
		     changes.has_smaller ? "true" : "false", changes.whole_did ?: "");
}

void html_details_write(const struct recording *recording, const struct flame_tree *tree,
			struct output *output)
{
	const struct profile *profile = recording->profile;

	output_print(output, "<script id=\"details\" type=\"application/json\">{");
	if (sample_type_is_amount(&recording->accounting.type)) {
		output_print(output, "\"unit\":\"");
		web_write_json_text(recording->accounting.type.name, output);
		output_print(output, "\",");
	}
	output_print(output, "\"by\":{");
	write_languages(tree, output);
	if (facet_is_known(profile, FACET_LINE))
		write_facet(tree, FACET_FUNCTION, output);
	if (facet_is_known(profile, FACET_FILE))
		write_facet(tree, FACET_FILE, output);
	write_facet(tree, FACET_LIBRARY, output);
	output_print(output, "}");
	if (recording->baseline) {
		output_print(output, ",\n\"difference\":{\"base\":%.17g,\"baseLabel\":\"%s\"",
			     recording_change_base(recording) / (double)profile_unit(profile),
			     recording_change_base_label(recording));
		if (noise_has_samples(recording))
			write_noise(recording, tree, output);
		output_print(output, "}");
	}
	output_print(output, "}</script>\n");
}
