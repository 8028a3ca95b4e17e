#include "format/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"
#include "format/folded_reader.h"
#include "format/frame_guess.h"
#include "format/pprof/file.h"
#include "format/pprof/reader.h"
#include "format/printed/perf_script.h"
#include "format/printed/tracer_stacks.h"
#include "format/stats_reader.h"
#include "format/text_kind.h"

static int read_folded(struct input *input, bool is_path, const struct reader_options *options,
		       struct recording *recording)
{
	const char *stats_path;
	uint64_t expected;
	int err;

	if (options->value)
		return log_failure(-EINVAL,
				   "%s is folded stacks, which have one value; leave out --value",
				   input->name);
	stats_path = recording->facts_path =
		is_path ? stats_read_beside(input->name, recording) : NULL;
	expected = recording->accounting.written - recording->filtered;
	err = folded_read(input, options, recording);
	if (err || !stats_path)
		return err;
	if (recording->profile->decimals) {
		log_warning("%s has fractional counts, so the rate in %s is not used", input->name,
			    stats_path);
		accounting_free(&recording->accounting);
	} else if (expected && expected != recording->profile->samples) {
		log_warning(
			"%s tells of %" PRIu64 " samples, but %s has %" PRIu64
			"; its rate and duration are used, so remove it if it is another capture's",
			stats_path, expected, input->name, recording->profile->samples);
	}
	return 0;
}

/* Drops an accounting whose total is not that of the stacks, as after the file was edited. */
static void settle_accounting(struct recording *recording)
{
	struct accounting *accounting = &recording->accounting;

	if (accounting->written != recording->profile->samples + recording->filtered) {
		accounting->sampler[0] = '\0'; /* or outputs would claim that nothing was lost */
		accounting->lost.count = accounting->incomplete.count = 0;
		accounting->kernel_only = recording->filtered = 0;
		accounting->written = recording->profile->samples;
		vec_for_each(owner, &accounting->owners)
			owner->written = owner->kernel_only = owner->incomplete.count = 0;
	}
	accounting->samples = accounting->written + accounting_sum(&accounting->lost);
}

static bool is_perf_data(const struct input *input)
{
	static const char magics[][8] = { "PERFILE2", "2ELIFREP", "PERFFILE" };

	for (size_t i = 0; i < ARRAY_SIZE(magics) && input->data.count >= sizeof(*magics); i++)
		if (memcmp(input->data.items, magics[i], sizeof(*magics)) == 0)
			return true;
	return false;
}

static int read_pprof(struct input *input, const struct reader_options *options,
		      struct recording *recording)
{
	if (!options->add_names)
		return pprof_read(input, options, recording);
	recording->profile->keeps.addresses = true;
	return pprof_read(input, options, recording)
		       ?: options->add_names(recording, input->name, options);
}

static int read_any(struct input *input, bool is_path, const struct reader_options *options,
		    struct recording *recording)
{
	const char *what;

	if (options->read_perf_data && is_perf_data(input))
		return options->read_perf_data(input, options, recording);
	if (pprof_is_in(input))
		return read_pprof(input, options, recording);
	switch (text_kind_of(&input->data, &what)) {
	case TEXT_PERF_SCRIPT:
		return perf_script_read(input, options, recording);
	case TEXT_BPFTRACE:
		return tracer_read_bpftrace(input, options, recording);
	case TEXT_INDENTED:
		return tracer_read_indented(input, options, recording);
	case TEXT_STRANGER:
		return log_failure(-EBADMSG, "%s is %s", input->name, what);
	default:
		return read_folded(input, is_path, options, recording);
	}
}

int reader_read_fd(int fd, const char *name, bool is_path, const struct reader_options *options,
		   struct recording *ret)
{
	scoped(input_free) struct input input;
	int err = input_open(&input, fd, name);

	*ret = (struct recording){ .profile = profile_new(READER_MAX_NODES) };
	ret->profile->keeps = options->keeps;
	err = err ?: read_any(&input, is_path, options, ret);
	if (err)
		return err;
	frame_guess_scripts(ret->profile);
	settle_accounting(ret);
	if (!ret->subject)
		ret->subject = mem_strdup(name);
	return 0;
}

int reader_read(const char *path, const struct reader_options *options, struct recording *ret)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	*ret = (struct recording){ 0 };
	if (fd < 0)
		return log_failure(-errno, "cannot read %s: %s", path, strerror(errno));
	if (faccessat(fd, "data", F_OK, 0) == 0) {
		close(fd);
		return log_failure(
			-EISDIR,
			"cannot read %s, which is a directory; if perf record wrote it, use: perf script -i DIRECTORY | agent report -",
			path);
	}
	return reader_read_fd(fd, is_stdin ? "stdin" : path, !is_stdin, options, ret);
}
