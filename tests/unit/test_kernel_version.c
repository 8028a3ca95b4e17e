#include "kernel/version.h"
#include "unit.h"

static const char *upstream(const char *signature, const char *build, const char *release)
{
	struct kernel_version v = kernel_version_parse(signature, build, release);
	static char text[40];

	snprintf(text, sizeof(text), "%u.%u.%u", v.major, v.minor, v.patch);
	return text;
}

TEST(upstream_version_is_found_where_distributions_put_it)
{
	assert_string_equal(upstream(NULL, "#1 SMP Debian 6.1.27-1 (2023-05-08)", "6.1.0-9-amd64"),
			    "6.1.27");
	assert_string_equal(upstream("Ubuntu 6.2.0-39.40-generic 6.2.16\n", "#40-Ubuntu SMP",
				     "6.2.0-39-generic"),
			    "6.2.16");
	assert_string_equal(upstream(NULL, "#1 SMP", "6.1.38-59.109.amzn2023.x86_64"), "6.1.38");
	assert_string_equal(upstream("odd", "#1 Debian build", "6.3-rc1"), "6.3.0");
	assert_string_equal(upstream(NULL, "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)",
				     "6.1.0-rpi7-rpi-v8"),
			    "6.1.63");
	assert_string_equal(upstream(NULL, "", ""), "0.0.0");
}

static struct kernel_version of(const char *release)
{
	return kernel_version_parse(NULL, "#1 SMP", release);
}

static void assert_hanging(bool expected, const char *const *releases)
{
	for (; *releases; releases++)
		if (kernel_version_can_hang(of(*releases)) != expected)
			fail_msg("%s is taken for %s", *releases, expected ? "safe" : "unsafe");
}

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

TEST(kernels_can_hang_from_5_19_to_their_fixes)
{
	assert_hanging(true, LIST("5.19.0", "6.0.19", "6.1.35", "6.2.0", "6.2.16", "6.3.9",
				  "6.1.29-47.49.amzn2023.x86_64", "6.1.20-1.el9.elrepo.x86_64"));
	assert_hanging(false, LIST("5.10.300", "5.14.0", "5.18.19", "6.1.36", "6.1.300", "6.3.10",
				   "6.4.0", "5.15.0-300.163.18.el9uek.x86_64"));
}

TEST(rhel_9_can_hang_between_the_backports_of_the_defect_and_of_its_fix)
{
	assert_hanging(true,
		       LIST("5.14.0-362.8.1.el9_3.x86_64", "5.14.0-362.18.1.el9_3.0.1.aarch64",
			    "5.14.0-362.13.0.1.el9_3.x86_64", "5.14.0-362.18.1.el9_3.x86_64+rt",
			    "5.14.0-362.8.1.vz9.35.7", "5.14.0-285.el9.x86_64",
			    "5.14.0-362.el9.x86_64", "5.14.0-426.el9.x86_64"));
	assert_hanging(false, LIST("5.14.0-70.13.1.el9_0.x86_64", "5.14.0-284.30.1.el9_2.x86_64",
				   "5.14.0-362.24.1.el9_3.x86_64", "5.14.0-427.13.1.el9_4.x86_64",
				   "5.14.0-570.32.1.el9_6.x86_64", "4.18.0-372.9.1.el8.x86_64",
				   "6.12.0-55.9.1.el10_0.x86_64"));
}

TEST(rhel_build_is_in_the_text_and_no_other_distribution_has_one)
{
	struct kernel_version ubuntu = kernel_version_parse("Ubuntu 5.14.0-1059.67-oem 5.14.21\n",
							    "#67-Ubuntu SMP", "5.14.0-1059-oem");

	assert_string_equal(of("5.14.0-362.18.1.el9_3.x86_64").text, "5.14.0-362.18.1");
	assert_string_equal(of("4.18.0-553.el8_10.x86_64").text, "4.18.0-553");
	assert_string_equal(of("5.14.0-").text, "5.14.0");
	assert_string_equal(of("5.14.21-150500.55.39-default").text, "5.14.21");
	assert_string_equal(ubuntu.text, "5.14.21");
	assert_false(kernel_version_has(ubuntu, KERNEL_BPF_CHECKS_RIGHTS_LATE));
}

TEST(features_come_with_their_release_or_with_a_backport)
{
	static const struct {
		enum kernel_feature feature;
		const char *without, *with;
	} steps[] = {
		{ KERNEL_BPF_MEMORY_IN_CGROUP, "5.10.240", "5.11.0" },
		{ KERNEL_BPF_MEMORY_IN_CGROUP, "4.18.0-305.25.1.el8_4", "4.18.0-348.el8" },
		{ KERNEL_BPF_MEMORY_IN_CGROUP, "5.4.17-2136.el8uek", "5.14.0-70.13.1.el9_0" },
		{ KERNEL_BPF_CHECKS_RIGHTS_LATE, "5.18.19", "5.19.0" },
		{ KERNEL_BPF_CHECKS_RIGHTS_LATE, "5.14.0-162.23.1.el9_1", "5.14.0-284.11.1.el9_2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_false(kernel_version_has(of(steps[i].without), steps[i].feature));
		assert_true(kernel_version_has(of(steps[i].with), steps[i].feature));
	}
}

TEST(before_5_10_bpf_knows_only_the_usual_kernel_of_rhel_8)
{
	struct kernel_version rhel_8 = of("4.18.0-553.66.1.el8_10.x86_64");

	assert_false(kernel_version_is_unknown_to_bpf(rhel_8, "amd64"));
	assert_false(kernel_version_is_unknown_to_bpf(of("5.10.0"), "arm64"));
	assert_true(kernel_version_is_unknown_to_bpf(rhel_8, "arm64"));
	assert_true(kernel_version_is_unknown_to_bpf(of("4.18.0-553.rt7.342.el8_10"), "amd64"));
	assert_true(kernel_version_is_unknown_to_bpf(of("5.3.18-150300.59.43-default"), "amd64"));
}
