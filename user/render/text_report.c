#include "render/text_report.h"

#include <math.h>

#include "profile/hot_spots.h"
#include "render/text_total.h"
#include "render/text_tree.h"

/* A screenful, for when no length is asked for. */
#define USUAL_ROWS 40
#define USUAL_ROOT_ROWS 10
#define USUAL_WAIT_ROWS 10

enum section {
	SECTION_HOTTEST,
	SECTION_GREW,
	SECTION_SHRANK,
	SECTION_GROUPS,
	NR_SECTIONS /* also for what has not changed */
};

struct table {
	const struct text_page *page;
	const struct text_options *options;
	function_weight_vec sections[NR_SECTIONS];
};

static void table_free(struct table *table)
{
	for (enum section section = 0; section < NR_SECTIONS; section++)
		vec_free(&table->sections[section]);
}

static enum section section_of(const struct text_page *page, const struct function_weight *row)
{
	double self = weight_change(row->self),
	       change = self != 0 ? self : weight_change(row->total);

	if (profile_frame_kind(page->recording->profile, row->frame) == FRAME_GROUP)
		return SECTION_GROUPS;
	if (!page->recording->baseline)
		return SECTION_HOTTEST;
	return change > 0 ? SECTION_GREW : change < 0 ? SECTION_SHRANK : NR_SECTIONS;
}

/* Outside a difference, the change is the count itself. */
static double size_of(struct weight weight)
{
	return fabs(weight_change(weight));
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct function_weight *x = a, *y = b;
	const struct table *table = context;
	enum text_order order = table->options->order;
	int by_self = COMPARE(size_of(y->self), size_of(x->self));
	int by_total = COMPARE(size_of(y->total), size_of(x->total));
	int by_size = order == ORDER_TOTAL ? by_total ?: by_self : by_self ?: by_total;

	return by_size && order != ORDER_NAME
		       ? by_size
		       : text_page_compare_frames(table->page, x->frame, y->frame);
}

static void sort_section(struct table *table, enum section section)
{
	function_weight_vec *rows = &table->sections[section];

	vec_sort_with(rows, compare_rows, table);
}

static void write_titles(const struct table *table, enum section section)
{
	static const char *const subjects[NR_FACETS] = { "Function", "Function", "Line", "File",
							 "Library" };

	text_page_print(table->page, "\n");
	if (section != SECTION_GROUPS)
		text_page_titles(table->page, "Self");
	text_page_titles(table->page, "Total");
	text_page_print(table->page, "%s%s\n",
			section == SECTION_GROUPS ? "Root frame" : subjects[table->options->facet],
			section == SECTION_GREW	    ? " that grew"
			: section == SECTION_SHRANK ? " that shrank"
						    : "");
}

static size_t most_rows(const struct text_options *options, enum section section)
{
	if (options->top && section != SECTION_GROUPS)
		return options->top;
	if (!options->is_on_screen || options->has_min_percent || options->all_changes ||
	    options->order == ORDER_NAME)
		return SIZE_MAX;
	return section == SECTION_GROUPS ? USUAL_ROOT_ROWS : USUAL_ROWS;
}

static void write_section(const struct table *table, enum section section)
{
	const struct text_page *page = table->page;
	const struct text_options *options = table->options;
	/* So that a flat profile's table is not empty. */
	size_t least_rows = options->has_min_percent ? 0 : MAX(options->top, USUAL_ROWS);
	size_t nr_shown = 0, nr_small = 0, nr_beyond = 0;

	vec_for_each(row, &table->sections[section]) {
		if (MAX(size_of(row->self), size_of(row->total)) < page->least &&
		    nr_shown >= least_rows) {
			nr_small++;
		} else if (nr_shown == most_rows(options, section)) {
			nr_beyond++;
		} else {
			if (!nr_shown++)
				write_titles(table, section);
			if (section != SECTION_GROUPS)
				text_page_columns(page, row->self);
			text_page_columns(page, row->total);
			text_page_name(page, 0, row->frame, row->total);
		}
	}
	if (options->top && section != SECTION_GROUPS && nr_shown == options->top &&
	    nr_beyond + nr_small)
		text_page_print(page, "Left out: %zu more, by --top\n", nr_beyond + nr_small);
	else if (nr_beyond)
		text_page_print(page, "Left out: %zu more; --min-percent 0 shows all\n",
				nr_beyond + nr_small);
	else if (nr_small)
		text_page_print(page, "Left out: %zu below %g%%; --min-percent 0 shows all\n",
				nr_small, page->min_percent);
}

static void write_all_rows(struct table *table, const function_weight_vec *rows)
{
	vec_for_each(row, rows) {
		enum section section = section_of(table->page, row);

		if (section != NR_SECTIONS)
			vec_push(&table->sections[section], *row);
	}
	if (rows->count && table->page->recording->baseline &&
	    !table->sections[SECTION_GREW].count && !table->sections[SECTION_SHRANK].count)
		text_page_print(table->page, "\nNo function grew or shrank\n");
	for (enum section section = 0; section < NR_SECTIONS; section++) {
		sort_section(table, section);
		write_section(table, section);
	}
}

static void write_real_changes(struct table *table, const function_weight_vec *rows)
{
	const struct text_page *page = table->page;
	scoped(changes_free) struct changes changes = changes_find(page->recording, page->least);

	vec_for_each(change, &changes.list) {
		enum section section = change->size > 0 ? SECTION_GREW : SECTION_SHRANK;

		vec_for_each(row, rows)
			if (row->frame == change->frame)
				vec_push(&table->sections[section], *row);
	}
	vec_for_each(row, rows)
		if (section_of(page, row) == SECTION_GROUPS &&
		    noise_is_beyond(&changes.noise, row->total))
			vec_push(&table->sections[SECTION_GROUPS], *row);
	if (!changes.list.count)
		text_total_write_no_change(page, &changes);
	for (enum section section = 0; section < NR_SECTIONS; section++) {
		if (table->options->order != ORDER_USUAL || section == SECTION_GROUPS)
			sort_section(table, section);
		write_section(table, section);
	}
	if (changes.list.count)
		text_page_print(
			page,
			"\nOther changes are within noise%s or follow from these; %s shows them\n",
			changes.has_smaller ? ", are smaller," : ",",
			table->options->is_of_history ? "--all-changes" : "--all");
}

/* A stack that waits ends in its state, so the table's self counts lead to no function. */
static void write_waits(const struct text_page *page, const struct text_options *options, bool ran)
{
	const struct profile *profile = page->recording->profile;
	scoped(vec_free) hot_spot_vec spots = hot_spots_of(profile, ran);
	size_t most = options->top ?: options->has_min_percent ? SIZE_MAX : USUAL_WAIT_ROWS;
	size_t nr_shown = 0, nr_left = 0;

	vec_for_each(spot, &spots) {
		scoped(free_p) char *text = NULL;

		if (spot->key.state == THREAD_RUNNING)
			continue;
		if (nr_shown == most ||
		    (options->has_min_percent && (double)spot->samples < page->least)) {
			nr_left++;
			continue;
		}
		if (!nr_shown++) {
			text_page_print(page, "\n");
			text_page_titles(page, "Wait");
			text_page_print(page, "%-9s  Where threads that %s waited\n", "State",
					ran ? "ran" : "never ran");
		}
		text = hot_spot_text(profile, spot);
		text_page_columns(page, (struct weight){ .after = (double)spot->samples });
		text_page_print(page, "%-9s  ", thread_state_names[spot->key.state]);
		output_text(page->output, text);
		text_page_print(page, "\n");
	}
	if (nr_shown && nr_left)
		text_page_print(page, "Left out: %zu more%s\n", nr_left,
				options->top ? ", by --top" : "; --min-percent 0 shows all");
}

static bool has_waits(const struct profile *profile)
{
	struct thread_states states = thread_states_of(profile);

	for (size_t state = THREAD_RUNNING + 1; state < NR_THREAD_STATES; state++)
		if (states.ran[state] || states.never_ran[state])
			return true;
	return false;
}

static void write_table(const struct text_page *page, const struct text_options *options)
{
	const struct recording *recording = page->recording;
	scoped(vec_free) function_weight_vec rows = { 0 };
	scoped(table_free) struct table table = { page, options };

	if (options->rows)
		vec_append(&rows, options->rows->items, options->rows->count);
	else
		rows = weights_of_functions(recording);
	if (!recording->baseline && has_waits(recording->profile)) {
		write_waits(page, options, true);
		write_waits(page, options, false);
	}
	if (recording->baseline && rows.count && !options->all_changes &&
	    noise_has_samples(recording))
		write_real_changes(&table, &rows);
	else
		write_all_rows(&table, &rows);
}

void text_report_write(const struct recording *recording, const struct text_options *options,
		       struct output *output)
{
	scoped(text_page_free) struct text_page page = text_page_new(
		recording,
		options->has_min_percent ? options->min_percent : TEXT_DEFAULT_MIN_PERCENT, output);

	text_page_heading(&page);
	if (recording->baseline)
		text_total_write(&page, !options->is_of_history);
	if (options->callers)
		text_tree_write_callers(&page);
	else if (options->tree)
		text_tree_write(&page);
	else
		write_table(&page, options);
}
