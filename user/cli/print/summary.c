#include "cli/print/summary.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text_append.h"
#include "profile/frame_text.h"

#define NR_HOTTEST 10
#define NR_COSTLY 5
#define NR_THROTTLED 5
#define MIN_COSTLY_PERCENT 0.5
#define LARGE_REASON_PERCENT 5

double summary_share(uint64_t part, uint64_t whole)
{
	uint64_t thousandths = whole ? part * 1000 / whole : 0;

	return (double)thousandths / 10;
}

/* "a 3, b 1". The caller frees it. */
static char *list_reasons(const reason_count_vec *counts)
{
	char_vec list = { 0 };

	vec_for_each(count, counts)
		if (count->samples)
			text_append(&list, "%s%s %" PRIu64, list.count ? ", " : "", count->reason,
				    count->samples);
	return text_take(&list);
}

static void print_costly_files(const struct accounting *accounting)
{
	for (size_t i = 0; i < MIN(accounting->files.count, NR_COSTLY); i++) {
		const struct costly_file *file = &accounting->files.items[i];
		double unnamed = summary_share(file->unnamed_self, accounting->written);
		double incomplete = summary_share(file->incomplete, accounting->written);

		if (MAX(unnamed, incomplete) < MIN_COSTLY_PERCENT)
			break;
		if (!i)
			log_line("Files that cost names or frames:");
		log_line("  %s", file->path);
		if (unnamed >= MIN_COSTLY_PERCENT)
			log_line("    %5.1f%% of samples are in its unnamed code: %s", unnamed,
				 file->name_remedy);
		if (incomplete >= MIN_COSTLY_PERCENT)
			log_line("    %5.1f%% of samples are incomplete: %s", incomplete,
				 file->stack_remedy);
		if (*file->build_id)
			log_line("    Its build ID is %s", file->build_id);
	}
}

static void print_throttling(const struct accounting *accounting)
{
	for (size_t i = 0; i < MIN(accounting->throttled.count, NR_THROTTLED); i++) {
		const struct throttled_cgroup *cgroup = &accounting->throttled.items[i];

		log_line("Throttled: %s, limited to %g CPU%s, in %" PRIu64 " of %" PRIu64
			 " periods, for %.2f s%s",
			 cgroup->name, cgroup->limit_cpus, cgroup->limit_cpus == 1 ? "" : "s",
			 cgroup->throttled_periods, cgroup->periods,
			 (double)cgroup->throttled_ns / NS_PER_S,
			 sample_type_is_wall(&accounting->type) ? ""
								: " that the profile cannot show");
	}
	if (accounting->throttled.count > NR_THROTTLED)
		log_line("Throttled: %zu more, which --stats lists",
			 accounting->throttled.count - NR_THROTTLED);
}

void summary_print(const struct accounting *accounting)
{
	uint64_t incomplete = accounting_sum(&accounting->incomplete),
		 lost = accounting_sum(&accounting->lost);
	uint64_t with_user_stack = accounting->written - accounting->kernel_only;
	scoped(free_p) char *why_incomplete = list_reasons(&accounting->incomplete);
	scoped(free_p) char *why_lost = list_reasons(&accounting->lost);
	char whole[64] = "no user stacks";

	if (with_user_stack)
		snprintf(whole, sizeof(whole), "%.1f%% of stacks whole",
			 summary_share(with_user_stack - incomplete, with_user_stack));
	log_line("%" PRIu64 " sample%s in %.1f s: %s, %" PRIu64 " lost", accounting->samples,
		 accounting->samples == 1 ? "" : "s", (double)accounting->duration_ns / NS_PER_S,
		 whole, lost);
	if (incomplete)
		log_line("Incomplete: %s", why_incomplete);
	if (lost && strstr(why_lost, "no_descriptors"))
		log_line("Lost: %s; raise `ulimit -n`", why_lost);
	else if (lost)
		log_line("Lost: %s; %s, or raise the --limit of what was full", why_lost,
			 sample_type_is_time(&accounting->type) ? "lower -F" : "raise -c");
	print_throttling(accounting);
	print_costly_files(accounting);
}

void summary_print_remedies(const struct accounting *accounting)
{
	/* The reasons that are always a file's fault are missing: those are told with the file. */
	static const struct {
		const char *reason;
		const char *remedy;
		bool may_be_of_a_file;
	} remedies[] = {
		{ "table_pending",
		  "these came before their unwind tables were ready; capture for longer", true },
		{ "walker_pending",
		  "these came before their runtime could be walked; capture for longer, or start the target first" },
		{ "too_deep", "the innermost 512 frames are kept, and no option raises that" },
		{ "time_budget",
		  "a walk may take a fifth of the time between samples, and 2 ms at most; above 100 Hz, lower -F" },
		{ "stack_cut",
		  "the perf sampler copies only the top of a stack; `agent doctor` says what BPF needs, which reads all" },
		{ "no_mappings",
		  "the perf sampler could not follow their mappings; `agent doctor` says what BPF needs, which can" },
		{ "thread_woke",
		  "these waits ended before their stacks could be read, as many do that are under 100 us" },
		{ "wait_not_seen",
		  "no visit found these threads in such a wait; raise -F, and for the run queue use the BPF sampler" },
		{ "profile_full", "raise --limit profile=N" },
		{ "names_not_sent", "raise --limit ring=SIZE" },
		{ "frames_on_heap",
		  "a virtual thread keeps its older frames on the heap, and no option reaches them" },
		{ "bad_address",
		  "these stacks have no outer end, as a coroutine's may not; the frames that are shown are right",
		  true },
		{ "bad_frame",
		  "these stacks contradict their code's unwind rules, and no option helps", true },
		{ "unreadable_stack",
		  "their pages were not in memory; keep the target from swapping", true },
	};
	uint64_t unexplained = accounting_sum(&accounting->incomplete);

	vec_for_each(file, &accounting->files)
		unexplained -= MIN(file->incomplete, unexplained);
	vec_for_each(count, &accounting->incomplete) {
		for (size_t i = 0; i < ARRAY_SIZE(remedies); i++) {
			uint64_t samples = remedies[i].may_be_of_a_file
						   ? MIN(count->samples, unexplained)
						   : count->samples;

			if (strcmp(count->reason, remedies[i].reason) == 0 &&
			    summary_share(samples, accounting->written) >= LARGE_REASON_PERCENT)
				log_line("%s: %s", count->reason, remedies[i].remedy);
		}
	}
}

void summary_print_hottest(const struct profile *profile)
{
	scoped(frame_texts_free) struct frame_texts texts =
		frame_texts_new(profile, PATHS_DISTINCT);
	scoped(free_p) uint32_t *alike = frame_texts_find_alike(&texts);
	scoped(vec_free) frame_count_vec hottest = profile_hottest(profile, alike);
	struct frame_text room;

	log_line("Hottest functions:");
	for (size_t i = 0; i < MIN(hottest.count, NR_HOTTEST); i++)
		log_line("  %5.1f%%  %s%s",
			 summary_share(hottest.items[i].samples, profile->samples),
			 frame_texts_get(&texts, hottest.items[i].frame, &room),
			 frame_ending(profile, hottest.items[i].frame));
}
