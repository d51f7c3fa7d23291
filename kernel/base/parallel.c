#include "kernel/base/parallel.h"

#include <omp.h>
#include <string.h>

enum { MAX_GATES = 8, SPINS_BEFORE_SLEEP = 2000 };

#define NO_PART INT64_MAX

typedef struct loop loop;

struct rb_task {
    loop *loop;
    int64_t part;
    const void *passed[MAX_GATES];
    int passed_count;
    int holds;
};

/* `lock` guards the fields after it, and each task's part and gates. */
struct loop {
    rb_ctx *caller;
    rb_part_fn run;
    void *state;
    int64_t count;
    int64_t first_sequence;
    int workers;
    atomic_uint changes;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    rb_task **tasks;
    int64_t next_part;
    int64_t failed_part;
    rb_status status;
};

static void announce(loop *self) {
    atomic_fetch_add(&self->changes, 1);
    pthread_cond_broadcast(&self->changed);
}

static void report_progress(const loop *self) {
    rb_env *env = self->caller->env;
    if (!env->progress || pthread_mutex_trylock(&env->listener_lock) != 0)
        return;
    env->progress(env->listener, env->open_phase < 0 ? "" : env->phases[env->open_phase].name,
                  self->next_part, self->count);
    pthread_mutex_unlock(&env->listener_lock);
}

/* Records how the task's part ended, and gives it the next one if there is any. */
static bool advance(rb_ctx *ctx, rb_status status) {
    rb_task *task = ctx->task;
    loop *self = task->loop;
    pthread_mutex_lock(&self->lock);
    if (status != RB_OK && task->part < self->failed_part) {
        self->failed_part = task->part;
        self->status = status;
        *self->caller->error = *ctx->error;
    }
    report_progress(self);
    bool more = self->status == RB_OK && self->next_part < self->count;
    *task = (rb_task){.loop = self, .part = more ? self->next_part++ : NO_PART};
    self->tasks[ctx->worker] = more ? task : NULL;
    announce(self);
    pthread_mutex_unlock(&self->lock);
    return more;
}

/* Turns are usually close, and waking a sleeper costs more than a short spin. */
static void await_change(loop *self) {
    unsigned seen = atomic_load(&self->changes);
    pthread_mutex_unlock(&self->lock);
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && atomic_load(&self->changes) == seen; spin++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    pthread_mutex_lock(&self->lock);
    if (atomic_load(&self->changes) == seen)
        pthread_cond_wait(&self->changed, &self->lock);
}

/* OpenMP's own barrier spins for milliseconds, which a busy machine takes from the last worker. */
static void await_end(loop *self) {
    pthread_mutex_lock(&self->lock);
    for (int worker = 0; worker < self->workers; worker++)
        while (self->tasks[worker])
            await_change(self);
    pthread_mutex_unlock(&self->lock);
}

static void work(loop *self, int worker) {
    rb_env *env = self->caller->env;
    rb_error error;
    error.message[0] = '\0';
    rb_task task = {.loop = self, .part = NO_PART};
    rb_ctx ctx = {env, env->scratch[worker], &error, worker, &task};
    rb_status status = RB_OK;
    while (advance(&ctx, status)) {
        status = rb_check_cancelled(&ctx);
        if (status == RB_OK)
            status = self->run(&ctx, self->state, task.part);
        rb_arena_rewind(ctx.arena);
    }
}

static rb_status run_nested(rb_ctx *ctx, int64_t count, rb_part_fn run, void *state) {
    for (int64_t part = 0; part < count; part++) {
        int held = part + 1 < count;
        rb_turn_hold(ctx, held);
        rb_status status = run(ctx, state, part);
        rb_turn_hold(ctx, -held);
        RB_TRY(status);
    }
    return RB_OK;
}

rb_status rb_parallel(rb_ctx *ctx, int64_t count, rb_part_fn run, void *state) {
    if (ctx->task || count == 0)
        return run_nested(ctx, count, run, state);
    rb_env *env = ctx->env;
    loop self = {.caller = ctx,
                 .run = run,
                 .state = state,
                 .count = count,
                 .first_sequence = atomic_fetch_add(&env->next_sequence, count),
                 .workers = count == 1 ? 1 : env->threads,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER,
                 .failed_part = NO_PART};
    RB_NEW(ctx, self.tasks, self.workers);
    if (count == 1) {
        work(&self, 0);
        return self.status;
    }
    double started = rb_seconds();
    /* Always the whole team: libgomp ends and restarts threads when its size changes. */
#pragma omp parallel num_threads(self.workers)
    {
        if (omp_get_thread_num() < count)
            work(&self, omp_get_thread_num());
        await_end(&self);
    }
    if (env->open_phase >= 0)
        env->phases[env->open_phase].parallel_seconds += rb_seconds() - started;
    return self.status;
}

int64_t rb_sequence(rb_ctx *ctx) {
    if (ctx->task)
        return ctx->task->loop->first_sequence + ctx->task->part;
    return atomic_fetch_add(&ctx->env->next_sequence, 1);
}

int rb_by_arrival(const void *left, const void *right) {
    const rb_arrival *a = left;
    const rb_arrival *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return (a->count > b->count) - (a->count < b->count);
}

static bool has_passed(const rb_task *task, const void *gate) {
    for (int i = 0; i < task->passed_count; i++)
        if (task->passed[i] == gate)
            return true;
    return false;
}

static bool is_turn_of(const rb_task *task, const void *gate) {
    const loop *self = task->loop;
    for (int worker = 0; worker < self->workers; worker++) {
        const rb_task *other = self->tasks[worker];
        if (other && other->part < task->part && !has_passed(other, gate))
            return false;
    }
    return true;
}

rb_status rb_turn_wait(rb_ctx *ctx, const void *gate) {
    rb_task *task = ctx->task;
    if (!task)
        return RB_OK;
    loop *self = task->loop;
    pthread_mutex_lock(&self->lock);
    while (self->failed_part > task->part && !is_turn_of(task, gate))
        await_change(self);
    bool earlier_failed = self->failed_part < task->part;
    pthread_mutex_unlock(&self->lock);
    return earlier_failed ? RB_FAIL(ctx, RB_CANCELLED, "an earlier part failed") : RB_OK;
}

void rb_turn_pass(rb_ctx *ctx, const void *gate) {
    rb_task *task = ctx->task;
    if (!task || task->holds > 0 || task->passed_count == MAX_GATES)
        return;
    pthread_mutex_lock(&task->loop->lock);
    task->passed[task->passed_count++] = gate;
    announce(task->loop);
    pthread_mutex_unlock(&task->loop->lock);
}

void rb_turn_hold(rb_ctx *ctx, int change) {
    if (ctx->task)
        ctx->task->holds += change;
}
