/* A cmocka fixture: a call on one thread, in an empty working folder. */
#pragma once

#include "kernel/base/context.h"

typedef struct {
    rb_env env;
    rb_error error;
    rb_ctx ctx;
    char folder[32];
} scratch;

int scratch_set_up(void **state);
int scratch_tear_down(void **state);

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_set_up, scratch_tear_down)
