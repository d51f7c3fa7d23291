#include "tests/unit/support/scratch.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/system/file.h"

int scratch_set_up(void **state) {
    scratch *self = *state = malloc(sizeof *self);
    *self = (scratch){.folder = "/tmp/rabbet-test-XXXXXX"};
    return !mkdtemp(self->folder) || chdir(self->folder) != 0 ||
           rb_env_begin(&self->env, 1, INT64_MAX, &self->error, &self->ctx) != RB_OK;
}

int scratch_tear_down(void **state) {
    scratch *self = *state;
    rb_status status = rb_path_remove(&self->ctx, self->folder);
    rb_env_end(&self->env);
    free(self);
    return status != RB_OK;
}
