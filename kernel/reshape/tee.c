#include "kernel/reshape/tee.h"

typedef struct {
    rb_stream stream;
    rb_stream *input;
    rb_schema kept;
    int *columns;
    rb_arena *arena;
    rb_collector **copy;
    rb_sink sink; /* of the run */
} tee;

static rb_status copy_batch(rb_ctx *ctx, void *state, const rb_batch *batch) {
    const tee *self = state;
    rb_batch chosen = {.rows = batch->rows};
    RB_ALLOC(ctx, chosen.columns, self->kept.count);
    for (int i = 0; i < self->kept.count; i++)
        chosen.columns[i] = batch->columns[self->columns[i]];
    RB_TRY(rb_push(ctx, rb_collector_sink(*self->copy), &chosen));
    return rb_push(ctx, self->sink, batch);
}

static rb_status run_tee(rb_ctx *ctx, rb_stream *stream, rb_sink sink) {
    tee run = *(tee *)stream;
    run.sink = sink;
    rb_ctx owner = rb_ctx_in(ctx, run.arena);
    RB_TRY(rb_collector_begin(&owner, run.kept, stream->name, run.copy));
    return rb_stream_run(ctx, run.input, (rb_sink){copy_batch, &run});
}

rb_status rb_stream_tee(rb_ctx *ctx, rb_stream *input, rb_names names, rb_collector **copy,
                        rb_stream **out) {
    tee *self;
    RB_NEW(ctx, self, 1);
    *self = (tee){.stream = {input->schema, input->name, input->rows_guess, run_tee},
                  .input = input,
                  .arena = ctx->arena,
                  .copy = copy};
    RB_TRY(rb_schema_resolve(ctx, &input->schema, names, input->name, &self->columns));
    for (int i = 0; i < names.count; i++)
        RB_TRY(rb_schema_add(ctx, &self->kept, input->schema.fields[self->columns[i]]));
    *out = &self->stream;
    return RB_OK;
}
