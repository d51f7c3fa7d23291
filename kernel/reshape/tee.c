#include "kernel/reshape/tee.h"

typedef struct {
    int *columns;
    int count;
    rb_sink copy;
} tee;

static rb_status copy_batch(rb_ctx *ctx, void *state, const rb_batch *batch, rb_sink sink) {
    const tee *self = state;
    rb_batch chosen = {.rows = batch->rows};
    RB_ALLOC(ctx, chosen.columns, self->count);
    for (int i = 0; i < self->count; i++)
        chosen.columns[i] = batch->columns[self->columns[i]];
    RB_TRY(rb_push(ctx, self->copy, &chosen));
    return rb_push(ctx, sink, batch);
}

rb_status rb_stream_tee(rb_ctx *ctx, rb_stream *input, rb_names names, rb_collector **copy,
                        rb_stream **out) {
    tee *self;
    RB_NEW(ctx, self, 1);
    RB_TRY(rb_schema_resolve(ctx, &input->schema, names, input->name, &self->columns));
    rb_schema schema = {0};
    for (; self->count < names.count; self->count++)
        RB_TRY(rb_schema_add(ctx, &schema, input->schema.fields[self->columns[self->count]]));
    RB_TRY(rb_collector_begin(ctx, schema, input->name, copy));
    self->copy = rb_collector_sink(*copy);
    return rb_stream_map(ctx, input, input->schema, copy_batch, self, out);
}
