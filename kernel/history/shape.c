#include "kernel/history/shape.h"

#include "kernel/column/narrow.h"
#include "kernel/history/heads.h"

/* Stored in files. Data columns count up from 1, order columns down from FIRST_ORDER_ID. */
enum {
    SK_ID = -1,
    VERSION_ID = -2,
    FROM_ID = -3,
    TO_ID = -4,
    PREVIOUS_ID = -5,
    RECORD_ID = -6,
    SLOT_ID = -7,
    OVERWRITTEN_ID = -8,
    LAST_EVENT_ID = -9,
    OP_ID = -10,
    ABSENT_ID = -11,
    FIRST_ORDER_ID = -100,
};

int rb_layout_find(const rb_layout *layout, int32_t id) {
    for (int i = 0; i < layout->schema.count && id; i++)
        if (layout->ids[i] == id)
            return i;
    return -1;
}

static rb_status begin_layout(rb_ctx *ctx, const rb_shape *shape, rb_layout *layout) {
    int most = RB_EVENTS_ORDER + shape->order.count + shape->data.schema.count;
    layout->schema.count = 0;
    RB_ALLOC(ctx, layout->schema.fields, most);
    RB_ALLOC(ctx, layout->ids, most);
    return RB_OK;
}

static void add(rb_layout *layout, const char *name, rb_type type, int32_t id) {
    layout->ids[layout->schema.count] = id;
    layout->schema.fields[layout->schema.count++] = (rb_field){.name = name, .type = type};
}

static void add_data(rb_layout *layout, const rb_shape *shape, int column) {
    layout->ids[layout->schema.count] = shape->data.ids[column];
    layout->schema.fields[layout->schema.count++] = shape->data.schema.fields[column];
}

static rb_status add_order(rb_ctx *ctx, rb_layout *layout, const rb_shape *shape) {
    for (int i = 0; i < shape->order.count; i++) {
        const char *name;
        RB_FORMAT(ctx, name, "_order_%d", i + 1);
        add(layout, name, shape->order.fields[i].type, FIRST_ORDER_ID - i);
    }
    return RB_OK;
}

static rb_type record_of(size_t bytes) {
    return (rb_type){.kind = RB_RECORD, .precision = (int16_t)bytes};
}

static rb_status lay_out_rows(rb_ctx *ctx, rb_shape *shape) {
    rb_layout *rows = &shape->rows;
    RB_TRY(begin_layout(ctx, shape, rows));
    add(rows, "_sk", RB_TYPE(RB_INT64), SK_ID);
    add(rows, "_version", RB_TYPE(RB_INT32), shape->history ? VERSION_ID : 0);
    add(rows, "_from", shape->time_type, shape->history ? FROM_ID : 0);
    add(rows, "_previous", RB_TYPE(RB_INT64), shape->history ? PREVIOUS_ID : 0);
    for (int i = 0; i < shape->data.schema.count; i++)
        add_data(rows, shape, i);
    RB_TRY(begin_layout(ctx, shape, &shape->ends));
    add(&shape->ends, "_sk", RB_TYPE(RB_INT64), SK_ID);
    add(&shape->ends, "_to", RB_TYPE(RB_INT64), TO_ID);
    RB_TRY(begin_layout(ctx, shape, &shape->erased));
    add(&shape->erased, "_low", RB_TYPE(RB_INT64), SK_ID);
    add(&shape->erased, "_high", RB_TYPE(RB_INT64), RECORD_ID);
    return RB_OK;
}

static rb_status lay_out_heads(rb_ctx *ctx, rb_shape *shape) {
    rb_layout *heads = &shape->heads;
    RB_TRY(begin_layout(ctx, shape, heads));
    add(heads, "_head", record_of(sizeof(rb_head)), RECORD_ID);
    add(heads, "_slot", RB_TYPE(RB_UINT16), SLOT_ID);
    add(heads, "_overwritten", record_of(sizeof(rb_overwritten)),
        shape->overwrites ? OVERWRITTEN_ID : 0);
    add(heads, "_last_event", record_of(sizeof(rb_last_event)),
        shape->event_time ? LAST_EVENT_ID : 0);
    for (int i = 0; i < shape->key_count; i++)
        add_data(heads, shape, shape->keys[i]);
    return add_order(ctx, heads, shape);
}

static rb_status lay_out_events(rb_ctx *ctx, rb_shape *shape) {
    rb_layout *events = &shape->events;
    RB_TRY(begin_layout(ctx, shape, events));
    add(events, "_event", RB_TYPE(RB_INT64), SK_ID);
    add(events, "_previous", RB_TYPE(RB_INT64), PREVIOUS_ID);
    add(events, "_op", RB_TYPE(RB_UINT8), OP_ID);
    add(events, "_time", RB_TYPE(RB_INT64), FROM_ID);
    add(events, "_absent", RB_TYPE(RB_BINARY), ABSENT_ID);
    add(events, "_place", RB_TYPE(RB_INT64), 0);
    add(events, "_head", RB_TYPE(RB_INT64), 0);

    add(events, "_group", RB_TYPE(RB_UINT8), 0);
    add(events, "_end", RB_TYPE(RB_INT64), 0);
    add(events, "_version", RB_TYPE(RB_INT64), 0);
    events->schema.fields[RB_EVENTS_PLACE].role = RB_ROLE_PLACE;
    RB_TRY(add_order(ctx, events, shape));
    shape->events_data = events->schema.count;
    for (int i = 0; i < shape->data.schema.count; i++)
        add_data(events, shape, i);
    return RB_OK;
}

rb_status rb_shape_finish(rb_ctx *ctx, rb_shape *shape) {
    memset(shape->treats, 0, sizeof shape->treats);
    for (int i = 0; i < shape->data.schema.count; i++)
        if (shape->treatments[i] != RB_KEY)
            shape->treats[shape->treatments[i]] = true;
    shape->overwrites = shape->treats[RB_OVERWRITTEN] || shape->treats[RB_OVERWRITTEN_IN_CURRENT];
    shape->hash_is_key = shape->key_count == 1 && shape->hash_mask == UINT64_MAX &&
                         rb_kind_is_integer(shape->data.schema.fields[shape->keys[0]].type.kind) &&
                         shape->data.schema.fields[shape->keys[0]].type.kind != RB_UINT64;
    RB_TRY(lay_out_rows(ctx, shape));
    RB_TRY(lay_out_heads(ctx, shape));
    return lay_out_events(ctx, shape);
}

rb_status rb_shape_keys(rb_ctx *ctx, const rb_shape *shape, const rb_column *data,
                        rb_column **keys) {
    RB_ALLOC(ctx, *keys, shape->key_count);
    for (int i = 0; i < shape->key_count; i++)
        (*keys)[i] = data[shape->keys[i]];
    return RB_OK;
}

bool rb_key_is_null(const rb_shape *shape, const rb_column *data, int32_t row) {
    for (int i = 0; i < shape->key_count; i++)
        if (rb_is_valid(&data[shape->keys[i]], row))
            return false;
    return true;
}

rb_status rb_narrow_payload(rb_ctx *ctx, const rb_shape *shape, rb_batch *events) {
    RB_TRY(rb_batch_slice(ctx, events, shape->events.schema.count, 0, events->rows, events));
    for (int i = 0; i < shape->data.schema.count; i++) {
        rb_column *column = &events->columns[shape->events_data + i];
        if (!column->lasting && shape->treatments[i] != RB_KEY &&
            rb_kind_narrows(shape->data.schema.fields[i].type.kind))
            RB_TRY(rb_column_resize(ctx, column, events->rows,
                                    rb_narrowest_width(column, events->rows)));
    }
    return RB_OK;
}

rb_status rb_time_column(rb_ctx *ctx, const rb_shape *shape, const int64_t *times, int32_t count,
                         rb_column *out) {
    *out = rb_column_of(times, sizeof *times);
    if (shape->time_type.kind != RB_DATE)
        return RB_OK;
    int32_t *days;
    RB_ALLOC(ctx, days, count);
    for (int32_t i = 0; i < count; i++)
        days[i] = (int32_t)times[i];
    *out = rb_column_of(days, sizeof *days);
    return RB_OK;
}

rb_status rb_null_where(rb_ctx *ctx, const int64_t *values, int32_t count, int64_t none,
                        rb_column *column) {
    uint8_t *validity;
    RB_NEW(ctx, validity, rb_bitmap_bytes(count));
    for (int32_t i = 0; i < count; i++)
        validity[i >> 3] |= (uint8_t)((values[i] != none) << (i & 7));
    column->validity = rb_bits_count(validity, count) < count ? validity : NULL;
    return RB_OK;
}

rb_status rb_id_column(rb_ctx *ctx, const int64_t *ids, int32_t count, rb_column *out) {
    int64_t *values;
    RB_ALLOC(ctx, values, count);
    for (int32_t i = 0; i < count; i++)
        values[i] = ids[i] == RB_NO_ID ? 0 : ids[i];
    *out = rb_column_of(values, sizeof *values);
    return rb_null_where(ctx, ids, count, RB_NO_ID, out);
}

rb_status rb_blank_batch(rb_ctx *ctx, const rb_schema *schema, int32_t rows, rb_batch *out) {
    out->rows = rows;
    RB_ALLOC(ctx, out->columns, schema->count);
    for (int i = 0; i < schema->count; i++)
        out->columns[i] = rb_column_nulls(&schema->fields[i].type);
    return RB_OK;
}
