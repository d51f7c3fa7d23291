/* The life of a public call: a thread, an environment, one or two attempts, and the outcome. */
#include "drivers/api/call.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/api/report.h"
#include "drivers/api/settings.h"
#include "io/arrow/abi.h"
#include "io/system/spill.h"

enum { STACK_BYTES = 8 << 20 };

struct rb_call {
    rb_env env;
    rb_error error;
    atomic_int holders; /* the call itself, and an Arrow stream that it gave out */
    rb_status status;

    rabbet_call *settings;
    rb_call_body body;
    const void *arguments;

    int input_count;
    int inputs_opened;
    rb_names typed_columns; /* those of --types that some input has */

    bool may_guess;
    bool guessed;
    rb_names first_warnings; /* those of an attempt that may be repeated */
};

void rabbet_cancel(rabbet_call *call) { __atomic_store_n(&call->cancelled, 1, __ATOMIC_RELAXED); }

static void forget_outcome(rabbet_call *call) {
    free(call->report);
    call->report = NULL;
    call->message[0] = '\0';
}

void rabbet_call_clear(rabbet_call *call) {
    forget_outcome(call);
    __atomic_store_n(&call->cancelled, 0, __ATOMIC_RELAXED);
}

bool rb_call_guess(rb_call *call) {
    call->guessed = call->may_guess;
    return call->guessed;
}

rb_status rb_call_note_types(rb_ctx *ctx, rb_call *call, rb_schema types, const rb_stream *input) {
    bool last = ++call->inputs_opened == call->input_count;
    for (int i = 0; i < types.count; i++) {
        const char *name = types.fields[i].name;
        if (rb_schema_find(&input->schema, name) >= 0)
            RB_TRY(rb_names_add(ctx, &call->typed_columns, name));
        else if (last && rb_names_find(call->typed_columns, name) < 0)
            rb_warn(ctx, "--types names %s, but the input has no such column", name);
    }
    return RB_OK;
}

void rb_call_retain(rb_call *call) { call->holders++; }

void rb_call_release(void *call) {
    rb_call *self = call;
    if (--self->holders)
        return;
    rb_env_end(&self->env);
    free(self);
}

/* A second attempt does not repeat the warnings of the first. */
static void pass_warning(void *listener, const char *message) {
    rb_call *call = listener;
    if (call->may_guess) {
        rb_error unused;
        rb_ctx ctx = {.env = &call->env, .arena = call->env.arena, .error = &unused};
        const char *copy = rb_arena_copy(ctx.arena, message, strlen(message));
        if (!copy || rb_names_add(&ctx, &call->first_warnings, copy) != RB_OK)
            call->first_warnings.count = 0;
    } else if (rb_names_find(call->first_warnings, message) >= 0) {
        return;
    }
    call->settings->warn(call->settings->listener, message);
}

static void pass_progress(void *listener, const char *phase, int64_t done, int64_t total) {
    const rabbet_call *settings = ((rb_call *)listener)->settings;
    settings->progress(settings->listener, phase, done, total);
}

static rb_status begin(rb_call *call, rb_ctx *ctx) {
    const rabbet_call *settings = call->settings;
    int threads;
    int64_t memory_bytes;
    RB_TRY(rb_settings_resolve(ctx, settings, &threads, &memory_bytes));
    RB_TRY(rb_env_begin(&call->env, threads, memory_bytes, &call->error, ctx));
    call->env.cancel = (const atomic_int *)&settings->cancelled;
    call->env.warn = settings->warn ? pass_warning : NULL;
    call->env.progress = settings->progress ? pass_progress : NULL;
    call->env.listener = call;
    rb_spill_enable(&call->env);
    return RB_OK;
}

static rb_status attempt(rb_ctx *ctx, rb_call *call, rb_buffer *members) {
    RB_TRY(rb_check_cancelled(ctx));
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    rb_status status = call->body(&scope, call, call->arguments, members);
    bool doubtful = call->guessed && (status == RB_REFUSED || status == RB_USAGE);
    if (status != RB_RETYPE && !doubtful)
        return status;
    rb_arena_reset(scope.arena);
    call->may_guess = false;
    call->inputs_opened = 0;
    call->typed_columns = (rb_names){0};
    *members = (rb_buffer){0};
    return call->body(&scope, call, call->arguments, members);
}

static void conclude(rb_ctx *ctx, rb_call *call, rb_buffer members, double started) {
    rabbet_call *settings = call->settings;
    if (call->status == RB_OK) {
        rb_phase(ctx, NULL, NULL);
        settings->report =
            rb_report_success(ctx, members, rb_seconds() - started, settings->profile);
        if (!settings->report)
            rb_warn(ctx, "the work is done, but there was no memory left for its report");
        return;
    }
    if (call->status > RB_CANCELLED)
        call->status = RB_FAILED;
    snprintf(settings->message, sizeof settings->message, "%s", call->error.message);
    if (ctx->arena)
        settings->report = rb_report_failure(ctx, call->status);
}

/* Leaves only what an Arrow stream that outlives the call may need. */
static void detach(rb_env *env) {
    env->cancel = NULL;
    env->warn = NULL;
    env->progress = NULL;
    for (int i = 0; i < env->threads; i++)
        rb_arena_reset(env->scratch[i]);
}

static void *run_call(void *state) {
    rb_call *call = state;
    double started = rb_seconds();
    rb_ctx ctx = {.error = &call->error};
    rb_buffer members = {0};
    call->status = begin(call, &ctx);
    if (call->status == RB_OK)
        call->status = attempt(&ctx, call, &members);
    conclude(&ctx, call, members, started);
    if (call->holders > 1)
        detach(&call->env);
    return NULL;
}

/* OpenMP keeps a team of workers for each thread that starts a loop, and after fork() would wait
 * for ever for that team. A new thread has none, and its team ends with it. */
static int run_on_new_thread(rb_call *call) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* Workers end by pthread_exit, which aborts if it cannot load the unwinder. This loads it now,
     * and not after a commit, when memory may have run out. */
    backtrace(&(void *){NULL}, 1);
    int error = pthread_create(&thread, &attributes, run_call, call);
    pthread_attr_destroy(&attributes);
    return error ? error : pthread_join(thread, NULL);
}

static rb_status run_with_inputs(rb_call *call, const rabbet_input *const *inputs) {
    for (; inputs && *inputs; inputs++) {
        call->may_guess &= !(*inputs)->stream;
        call->input_count++;
    }
    int error = run_on_new_thread(call);
    if (!error)
        return call->status;
    char reason[128];
    snprintf(call->settings->message, sizeof call->settings->message, "cannot start a thread: %s",
             strerror_r(error, reason, sizeof reason));
    return RB_FAILED;
}

rabbet_status rb_call_run(rabbet_call *settings, const rabbet_input *const *inputs,
                          rb_call_body body, const void *arguments) {
    forget_outcome(settings);
    rb_status status = RB_FAILED;
    rb_call *call = malloc(sizeof *call);
    if (call) {
        *call = (rb_call){.holders = 1,
                          .settings = settings,
                          .body = body,
                          .arguments = arguments,
                          .may_guess = true};
        status = run_with_inputs(call, inputs);
        rb_call_release(call);
    } else {
        snprintf(settings->message, sizeof settings->message, "out of memory");
    }
    /* Importing a stream moves it, so these are the ones that the body did not reach. */
    for (; inputs && *inputs; inputs++)
        if ((*inputs)->stream && (*inputs)->stream->release)
            (*inputs)->stream->release((*inputs)->stream);
    return (rabbet_status)status;
}
