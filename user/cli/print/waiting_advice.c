#include "cli/print/waiting_advice.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text_append.h"

#define MIN_DURATION_NS (NS_PER_S / 2)
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

/* As a shell will take it. */
static void put_word(char_vec *line, const char *word)
{
	text_append(line, " ");
	if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
		text_append(line, "%s", word);
	else
		text_append_quoted(line, word);
}

static void put_targets(char_vec *line, const struct record_options *options)
{
	const struct targets *targets = &options->settings.targets;

	if (options->target.host_root) {
		text_append(line, " --host-root");
		put_word(line, options->target.host_root);
	}
	vec_for_each(path, &options->target.cgroup_paths) {
		text_append(line, " --cgroup");
		put_word(line, *path);
	}
	vec_for_each(selector, &targets->selectors) {
		text_append(line, " --%s", selector_noun(selector));
		put_word(line, selector->pattern);
	}
	if (targets->only_thread)
		text_append(line, " -t %d", targets->only_thread);
	else if (!targets->is_command)
		vec_for_each(pid, &targets->processes)
			text_append(line, " -p %d", *pid);
}

/* The caller frees it. */
static char *wall_command(const struct record_options *options)
{
	char_vec line = { 0 };

	text_append(&line, "agent --wall");
	put_targets(&line, options);
	if (options->duration_ns)
		text_append(&line, " -d %g", (double)options->duration_ns / NS_PER_S);
	if (options->target.command)
		text_append(&line, " --");
	for (char **word = options->target.command; word && *word; word++)
		put_word(&line, *word);
	return text_take(&line);
}

void waiting_advice_print(const struct record_options *options, const struct accounting *accounting,
			  const struct run_queue *queue)
{
	uint64_t cpu_ns = accounting->samples * sample_type_cpu_ns(&accounting->type);
	scoped(free_p) char *command = NULL;

	if (!sample_type_is_cpu(&accounting->type) || options->settings.targets.whole_host ||
	    accounting->duration_ns < MIN_DURATION_NS)
		return;
	command = wall_command(options);
	if (queue->queued_ns > queue->run_ns / 2 && queue->queued_ns > accounting->duration_ns / 5)
		log_line(
			"The target stood in the run queue for %.0f%% of the time in which it could have run; to see where: %s",
			100.0 * (double)queue->queued_ns /
				(double)(queue->queued_ns + queue->run_ns),
			command);
	/* A profile of only the user's or the kernel's time says nothing of the rest. */
	else if (!strchr(accounting->type.name, ':') && cpu_ns < accounting->duration_ns / 2)
		log_line(
			"The target mostly waited, and used %.0f%% of one CPU; to see what for: %s",
			100.0 * (double)cpu_ns / (double)accounting->duration_ns, command);
}
