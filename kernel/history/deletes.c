#include "kernel/history/deletes.h"

typedef struct {
    const rb_merge *merge;
    const rb_stack *heads;
    rb_head_marks marks;
} absences;

RB_INLINE bool is_marked(rb_head_marks marks, int64_t ordinal) {
    return (marks.dropped && atomic_load_explicit(&marks.dropped[ordinal], memory_order_relaxed)) |
           (marks.kept && rb_bit(marks.kept, ordinal));
}

/* The current keys of one batch of heads that the input did not name, as deletes. */
static rb_status produce_missing(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const absences *self = state;
    const rb_shape *shape = self->merge->shape;
    const rb_heads *heads = self->merge->stored.heads;
    rb_row *locations;
    RB_ALLOC(ctx, locations, self->heads->spans[part].rows);
    int32_t count = 0;
    for (int32_t row = 0; row < self->heads->spans[part].rows; row++) {
        int64_t ordinal = self->heads->starts[part] + row;
        locations[count] = rb_row_id(part, row);
        count += !is_marked(self->marks, ordinal);
    }
    rb_batch batch;
    RB_TRY(rb_blank_batch(ctx, &shape->events.schema, count, &batch));
    rb_column *data = batch.columns + shape->events_data;
    for (int i = 0; i < shape->key_count; i++)
        RB_TRY(rb_stack_gather(ctx, self->heads, RB_HEADS_KEYS + i, locations, count,
                               &data[shape->keys[i]]));
    rb_column *keys;
    rb_row *newest;
    rb_head *found;
    uint8_t *ops;
    RB_TRY(rb_shape_keys(ctx, shape, data, &keys));
    RB_ALLOC(ctx, newest, count);
    RB_ALLOC(ctx, found, count);
    RB_ALLOC(ctx, ops, count);
    RB_TRY(rb_heads_find(ctx, heads, keys, count, newest, found));
    uint8_t *groups;
    RB_NEW(ctx, groups, count);
    batch.columns[RB_EVENTS_HEAD] = rb_column_of(newest, sizeof *newest);
    batch.columns[RB_EVENTS_GROUP] = rb_column_of(groups, sizeof *groups);
    memset(ops, RB_OP_MISSING, (size_t)count);
    batch.columns[RB_EVENTS_OP] = rb_column_of(ops, sizeof *ops);
    int32_t missing = 0;
    for (int32_t i = 0; i < count; i++)
        if (newest[i] == locations[i] && found[i].current && !found[i].placeholder)
            locations[missing++] = i;
    RB_TRY(rb_batch_filter(ctx, &batch, shape->events.schema.count, locations, missing, &batch));
    return rb_push(ctx, sink, &batch);
}

rb_status rb_stream_missing(rb_ctx *ctx, const rb_merge *merge, rb_head_marks marks,
                            rb_stream **out) {
    absences *self;
    RB_NEW(ctx, self, 1);
    *self = (absences){merge, rb_heads_stack(merge->stored.heads), marks};
    return rb_stream_of_parts(ctx, merge->shape->events.schema, self->heads->name,
                              self->heads->batch_count, produce_missing, self, out);
}

typedef struct {
    const rb_shape *shape;
    const rb_batch *truncate;
} truncation;

/* The same keys, deleted where and when the truncate happened. */
static rb_status delete_keys(rb_ctx *ctx, void *state, const rb_batch *keys, rb_sink sink) {
    const truncation *self = state;
    const rb_shape *shape = self->shape;
    rb_batch deletes;
    RB_TRY(rb_blank_batch(ctx, &shape->events.schema, keys->rows, &deletes));
    for (int i = 0; i < shape->events_data; i++)
        RB_TRY(
            rb_column_repeat(ctx, &self->truncate->columns[i], 0, keys->rows, &deletes.columns[i]));
    bool ordered = false;
    for (int i = RB_EVENTS_ORDER; i < shape->events_data; i++)
        ordered |= rb_is_valid(&self->truncate->columns[i], 0);
    uint8_t op = ordered ? RB_OP_DELETE : RB_OP_DELETE_UNORDERED;
    rb_column one = rb_column_of(&op, sizeof op);
    RB_TRY(rb_column_repeat(ctx, &one, 0, keys->rows, &deletes.columns[RB_EVENTS_OP]));
    for (int i = RB_EVENTS_HEAD; i <= RB_EVENTS_GROUP; i++)
        deletes.columns[i] = keys->columns[i];
    for (int i = 0; i < shape->key_count; i++)
        deletes.columns[shape->events_data + shape->keys[i]] =
            keys->columns[shape->events_data + shape->keys[i]];
    return rb_push(ctx, sink, &deletes);
}

rb_status rb_expand_truncates(rb_ctx *ctx, const rb_merge *merge, const rb_table *truncates,
                              rb_table **kept) {
    rb_stream *sources[2];
    rb_stream *keys;
    rb_stream **all;
    RB_TRY(rb_table_stream(ctx, *kept, &sources[0]));
    RB_TRY(rb_stream_missing(ctx, merge, (rb_head_marks){0}, &sources[1]));
    RB_TRY(rb_stream_concat(ctx, sources, 2, &keys));
    RB_ALLOC(ctx, all, truncates->batch_count + 1);
    all[0] = sources[0];
    for (int64_t i = 0; i < truncates->batch_count; i++) {
        truncation *each;
        RB_NEW(ctx, each, 1);
        *each = (truncation){merge->shape, &truncates->batches[i]};
        RB_TRY(rb_stream_map(ctx, keys, keys->schema, delete_keys, each, &all[i + 1]));
    }
    RB_TRY(rb_stream_concat(ctx, all, (int)truncates->batch_count + 1, &keys));
    return rb_collect(ctx, keys, kept);
}
