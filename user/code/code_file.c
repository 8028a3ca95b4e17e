#include "code/code_file.h"

#include "base/log.h"

#define WARNINGS_IN_BURST 100
#define WARNING_GAP_NS (60 * NS_PER_S)

enum table_status code_file_table_status(const struct code_file *file)
{
	if (file->table)
		return TABLE_READY;
	if (file->jit || file->life.trouble == TROUBLE_NOT_ELF)
		return TABLE_NOT_ELF;
	if (file->life.state == FILE_FAILED_FOR_NOW || file_life_is_hopeless(&file->life))
		return TABLE_MISSING;
	return TABLE_PENDING;
}

void code_file_note_report(struct code_file *file, uint32_t drain)
{
	if (file->sampled_in_drain && drain - file->sampled_in_drain <= LONGEST_PAUSE_DRAINS)
		file->longest_pause = MAX(file->longest_pause, drain - file->sampled_in_drain);
	file->first_sampled_in_drain = file->first_sampled_in_drain ?: drain;
	file->sampled_in_drain = drain;
}

bool code_file_is_in_use(const struct code_file *file, uint32_t drain)
{
	uint32_t sampled_for = file->sampled_in_drain - file->first_sampled_in_drain;
	uint32_t pause =
		MAX(MIN(HOT_DRAINS + 2 * sampled_for, WARM_DRAINS), 2 * file->longest_pause);

	return file->sampled_in_drain && file->sampled_in_drain + pause >= drain;
}

void code_file_warn(struct code_file *file, const char *problem)
{
	/* When a whole burst of warnings is allowed again. Each warning adds WARNING_GAP_NS. */
	static uint64_t burst_restored_ns;
	uint64_t now_ns = clock_now_ns(), restored_ns = MAX(burst_restored_ns, now_ns);
	uint64_t latest_ns = now_ns + (WARNINGS_IN_BURST - 1) * WARNING_GAP_NS;

	if (file->was_warned_of || restored_ns > latest_ns)
		return;
	burst_restored_ns = restored_ns + WARNING_GAP_NS;
	log_warning("%s: %s%s", file->path, problem,
		    burst_restored_ns > latest_ns ? " (such warnings are held to one a minute)"
						  : "");
	file->was_warned_of = true;
}
