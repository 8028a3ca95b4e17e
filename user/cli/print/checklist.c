#include "cli/print/checklist.h"

#include <stdarg.h>

#include "base/text.h"
#include "format/json.h"

#define MAX_TEXT_BYTES 1024

static const char *const status_names[] = {
	[CHECK_OK] = "ok",
	[CHECK_WARN] = "warn",
	[CHECK_FAIL] = "fail",
	[CHECK_SKIP] = "skip",
};

static char *cleaned(const char *raw)
{
	char text[MAX_TEXT_BYTES];

	text_clean(text, sizeof(text), raw);
	return mem_strdup(text);
}

void checklist_add(struct checklist *list, const char *name, enum check_status status,
		   const char *remedy, const char *format, ...)
{
	char finding[MAX_TEXT_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);
	vec_push(&list->checks,
		 { name, status, cleaned(finding), remedy && *remedy ? cleaned(remedy) : NULL });
}

void checklist_free(struct checklist *list)
{
	vec_for_each(check, &list->checks) {
		free(check->finding);
		free(check->remedy);
	}
	vec_free(&list->checks);
	free(list->verdict);
}

static void write_row(struct output *output, const char *status, const char *name,
		      const char *label, const char *text)
{
	output_print(output, "%-4s  %-13s  %s%s\n", status, name, label, text);
}

static bool repeats_a_remedy(const struct checklist *list, const struct check *check)
{
	for (const struct check *earlier = list->checks.items; earlier < check; earlier++)
		if (earlier->remedy && strcmp(earlier->remedy, check->remedy) == 0)
			return true;
	return false;
}

void checklist_write_text(const struct checklist *list, struct output *output)
{

	vec_for_each(check, &list->checks) {
		write_row(output, status_names[check->status], check->name, "", check->finding);
		if (check->remedy && !repeats_a_remedy(list, check))
			write_row(output, "", "", "fix: ", check->remedy);
	}
	output_print(output, "\n%s\n", list->verdict);
}

void checklist_write_json(const struct checklist *list, struct output *output)
{
	const char *targets = list->reaches_all ? "all" : "own";
	json_t *checks = json_array();

	vec_for_each(check, &list->checks)
		json_array_append_new(checks,
				      json_pack("{ss ss ss ss?}", "name", check->name, "status",
						status_names[check->status], "finding",
						check->finding, "remedy", check->remedy));
	json_write(json_pack("{sb ss? ss? ss so}", "works", list->sampler != NULL, "sampler",
			     list->sampler, "targets", list->sampler ? targets : NULL, "verdict",
			     list->verdict, "checks", checks),
		   output);
}
