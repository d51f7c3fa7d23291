#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "io/system/file.h"
#include "io/system/limits.h"
#include "tests/unit/support/scratch.h"

static void put(scratch *self, const char *folder, const char *name, const char *text) {
    assert_int_equal(rb_folder_make(&self->ctx, folder, false), RB_OK);
    FILE *file = fopen(rb_arena_printf(self->ctx.arena, "%s/%s", folder, name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void the_tightest_ancestor_counts(void **state) {
    put(*state, ".", "groups", "0::/jobs/nightly\n");
    put(*state, "jobs", "cpu.max", "250000 100000\n");
    put(*state, "jobs", "memory.max", "8000000\n");
    put(*state, "jobs/nightly", "cpu.max", "max 100000\n");
    put(*state, "jobs/nightly", "memory.max", "max\n");
    put(*state, "jobs/nightly", "memory.high", "6000000\n");
    assert_int_equal(rb_cgroup_cpus("groups", "."), 3);
    assert_int_equal(rb_cgroup_memory_bytes("groups", "."), 6000000);
}

static void a_version_1_container_sees_only_its_top(void **state) {
    put(*state, ".", "groups", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n");
    put(*state, "cpu,cpuacct", "cpu.cfs_quota_us", "50000\n");
    put(*state, "cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    put(*state, "memory", "memory.limit_in_bytes", "4096\n");
    assert_int_equal(rb_cgroup_cpus("groups", "."), 1);
    assert_int_equal(rb_cgroup_memory_bytes("groups", "."), 4096);
}

static void there_may_be_no_limit(void **state) {
    put(*state, ".", "groups", "3:cpu:/\n");
    put(*state, "cpu", "cpu.cfs_quota_us", "-1\n");
    put(*state, "cpu", "cpu.cfs_period_us", "100000\n");
    assert_int_equal(rb_cgroup_cpus("groups", "."), INT64_MAX);
    assert_int_equal(rb_cgroup_memory_bytes("missing", "."), INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_tightest_ancestor_counts),
        SCRATCH_TEST(a_version_1_container_sees_only_its_top),
        SCRATCH_TEST(there_may_be_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
