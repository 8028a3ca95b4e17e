#include "cli/print/target_list.h"

#include "base/text.h"
#include "format/json.h"

#define MAX_NAME_COLUMN 48
#define ROW_FORMAT "%-*s  %-10s  %5s  %6s  %6s  %9s  %s\n"

static void write_row(struct output *output, int name_width, const char *const cells[7])
{
	char name[1024], path[4096];

	text_clean(name, sizeof(name), cells[0]);
	text_clean(path, sizeof(path), cells[6]);
	output_print(output, ROW_FORMAT, name_width, name, cells[1], cells[2], cells[3], cells[4],
		     cells[5], path);
}

void target_list_write_table(const inventory_vec *inventory, struct output *output)
{
	int width = (int)strlen("NAME");

	vec_for_each(entry, inventory)
		width = MAX(width, (int)strnlen(entry->name, MAX_NAME_COLUMN));
	write_row(output, width,
		  (const char *[]){ "NAME", "KIND", "PROCS", "CPUS", "LIMIT", "THROTTLED",
				    "CGROUP" });
	vec_for_each(entry, inventory) {
		char processes[32], cpus[32], limit[32] = "-", throttled[32] = "-";

		snprintf(processes, sizeof(processes), "%zu", entry->nr_processes);
		snprintf(cpus, sizeof(cpus), "%.2f", entry->cpus);
		if (entry->limit_cpus > 0) {
			snprintf(limit, sizeof(limit), "%.2f", entry->limit_cpus);
			snprintf(throttled, sizeof(throttled), "%.0f%%", 100 * entry->throttled);
		}
		write_row(output, width,
			  (const char *[]){ entry->name, entry->kind, processes, cpus, limit,
					    throttled, entry->path });
	}
}

void target_list_write_json(const inventory_vec *inventory, struct output *output)
{
	json_t *targets = json_array();

	vec_for_each(entry, inventory) {
		bool has_limit = entry->limit_cpus > 0;
		json_t *target = json_object();

		json_object_set_new(target, "name", json_of_text(entry->name));
		json_object_set_new(target, "kind", json_string(entry->kind));
		json_object_set_new(target, "cgroup", json_of_text(entry->path));
		json_object_set_new(target, "processes", json_of_count(entry->nr_processes));
		json_object_set_new(target, "cpu", json_of_measure(entry->cpus));
		json_object_set_new(target, "cpu_limit",
				    has_limit ? json_of_measure(entry->limit_cpus) : json_null());
		json_object_set_new(target, "throttled",
				    has_limit ? json_of_measure(entry->throttled) : json_null());
		json_array_append_new(targets, target);
	}
	json_write(json_pack("{so}", "targets", targets), output);
}
