#include "io/system/flusher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { STEP_BYTES = 2 << 20 };

struct rb_flusher {
    atomic_llong unsynced_bytes;
    pthread_mutex_t lock; /* guards the next two */
    bool running;
    pthread_t thread;
    rb_file file; /* a descriptor of its own, since the writer's may be closed first */
    char path[PATH_MAX];
    int error;
};

static void *flush(void *state) {
    rb_flusher *self = state;
    self->error = fdatasync(self->file.fd) == 0 ? 0 : errno;
    close(self->file.fd);
    return NULL;
}

static void join(void *state) {
    rb_flusher *self = state;
    if (self->running)
        pthread_join(self->thread, NULL);
    self->running = false;
}

rb_status rb_flusher_begin(rb_ctx *ctx, rb_flusher **out) {
    RB_ALLOC(ctx, *out, 1);
    **out = (rb_flusher){.lock = PTHREAD_MUTEX_INITIALIZER};
    return rb_defer(ctx, join, *out);
}

static void start(rb_flusher *self, const rb_file *file) {
    self->unsynced_bytes = 0;
    (void)snprintf(self->path, sizeof self->path, "%s", file->path);
    self->file = (rb_file){self->path, fcntl(file->fd, F_DUPFD_CLOEXEC, 0)};
    self->running = self->file.fd >= 0 && pthread_create(&self->thread, NULL, flush, self) == 0;
    if (!self->running && self->file.fd >= 0)
        close(self->file.fd);
}

void rb_flusher_wrote(rb_flusher *self, const rb_file *file, int64_t bytes) {
    if (atomic_fetch_add(&self->unsynced_bytes, bytes) + bytes < STEP_BYTES)
        return;
    pthread_mutex_lock(&self->lock);
    self->running = self->running && pthread_tryjoin_np(self->thread, NULL) != 0;
    if (!self->running && !self->error)
        start(self, file);
    pthread_mutex_unlock(&self->lock);
}

rb_status rb_flusher_finish(rb_ctx *ctx, rb_flusher *self) {
    join(self);
    errno = self->error;
    return self->error ? rb_fail_errno(ctx, "sync", self->file.path) : RB_OK;
}
