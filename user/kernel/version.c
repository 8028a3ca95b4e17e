#include "kernel/version.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"

#define MAX_TEXT_BYTES 4096
#define RHEL_8 "4.18.0-"
#define RHEL_9 "5.14.0-"
#define CODE(major, minor, patch) ((uint64_t)(major) << 40 | (uint64_t)(minor) << 20 | (patch))

static bool parse_version(const char *text, struct kernel_version *version)
{
	char *end;

	if (!text)
		return false;
	*version = (struct kernel_version){ .major = strtoul(text, &end, 10) };
	if (end == text || *end != '.')
		return false;
	version->minor = strtoul(end + 1, &end, 10);
	version->patch = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	snprintf(version->text, sizeof(version->text), "%u.%u.%u", version->major, version->minor,
		 version->patch);
	return true;
}

/* `uname -v` has "Debian 6.1.27-1", or on Raspberry Pi OS "Debian 1:6.1.63-1+rpt1". */
static const char *find_debian_version(const char *build)
{
	const char *version = text_after(strstr(build, "Debian ") ?: "", "Debian ");

	return version ? text_after(version + strspn(version, "0123456789"), ":") ?: version : NULL;
}

/* The tag after the numbers is not looked at, since some rebuilds have their own for ".el9". */
static void parse_rhel_build(const char *release, struct kernel_version *version)
{
	const char *numbers = text_after(release, RHEL_8) ?: text_after(release, RHEL_9);
	size_t length = strspn(release, "0123456789.-");
	char *end;

	if (!numbers)
		return;
	version->rhel_build = strtoul(numbers, &end, 10);
	version->rhel_update = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	version->is_rhel_realtime = strstr(release, ".rt");
	while (strchr(".-", release[length - 1]))
		length--;
	snprintf(version->text, sizeof(version->text), "%.*s", (int)length, release);
}

struct kernel_version kernel_version_parse(const char *signature, const char *build,
					   const char *release)
{
	struct kernel_version version = { 0 };

	if (!parse_version(signature ? strrchr(signature, ' ') : NULL, &version) &&
	    !parse_version(find_debian_version(build), &version) &&
	    parse_version(release, &version))
		parse_rhel_build(release, &version);
	return version;
}

static uint64_t code_of(struct kernel_version version)
{
	return CODE(version.major, version.minor, version.patch);
}

bool kernel_version_is_before(struct kernel_version version, unsigned int major, unsigned int minor)
{
	return code_of(version) < CODE(major, minor, 0);
}

bool kernel_version_has(struct kernel_version version, enum kernel_feature feature)
{
	/* The first upstream release with each, and the first of RHEL 8 or 9 with a backport. */
	static const struct {
		unsigned int major, minor, rhel_8_build, rhel_9_build;
	} since[] = {
		[KERNEL_BPF_MEMORY_IN_CGROUP] = { 5, 11, .rhel_8_build = 348 },	  /* RHEL 8.5 */
		[KERNEL_BPF_CHECKS_RIGHTS_LATE] = { 5, 19, .rhel_9_build = 284 }, /* RHEL 9.2 */
	};
	unsigned int backport =
		version.major == 4 ? since[feature].rhel_8_build : since[feature].rhel_9_build;

	return (backport && version.rhel_build >= backport) ||
	       !kernel_version_is_before(version, since[feature].major, since[feature].minor);
}

/* Of RHEL 8, only the usual kernel for x86-64 has been booted. */
bool kernel_version_is_unknown_to_bpf(struct kernel_version version, const char *architecture)
{
	return kernel_version_is_before(version, 5, 10) &&
	       (!version.rhel_build || version.is_rhel_realtime ||
		strcmp(architecture, "amd64") != 0);
}

/*
 * RHEL 9.2 (build 284) lacks the defect, and 9.4 (427) has the fix. 9.3 (362) came with the defect
 * and got the fix in update 24. The other builds in between are CentOS Stream's, and count as
 * unsafe.
 */
static bool rhel_9_can_hang(struct kernel_version version)
{
	if (version.rhel_build == 362)
		return version.rhel_update < 24;
	return version.rhel_build > 284 && version.rhel_build < 427;
}

/*
 * From commit 0aef499f3172 ("mm/usercopy: Detect vmalloc overruns"), a copy from user memory takes
 * vmap_area_lock, which the code that a sample interrupts may hold. Commit d319f344561d ("mm: Fix
 * copy_from_user_nofault()") ended that.
 */
bool kernel_version_can_hang(struct kernel_version version)
{
	uint64_t code = code_of(version);

	if (code == CODE(5, 14, 0))
		return rhel_9_can_hang(version);
	return (code >= CODE(5, 19, 0) && code < CODE(6, 1, 36)) ||
	       (code >= CODE(6, 2, 0) && code < CODE(6, 3, 10));
}

/* The caller frees it. NULL if the file cannot be read. */
static char *read_text(const char *path)
{
	scoped(vec_free) char_vec text = { 0 };

	return io_read_text(AT_FDCWD, path, MAX_TEXT_BYTES, &text) ? NULL : take(text.items);
}

struct kernel_version kernel_version_running(void)
{
	scoped(free_p) char *signature = read_text("/proc/version_signature");
	scoped(free_p) char *build = read_text("/proc/sys/kernel/version");
	scoped(free_p) char *release = read_text("/proc/sys/kernel/osrelease");

	return kernel_version_parse(signature, build ?: "", release);
}
