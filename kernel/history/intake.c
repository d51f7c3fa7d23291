#include "kernel/history/intake.h"

#include <strings.h>

#include "kernel/column/cast.h"
#include "kernel/text/calendar.h"
#include "kernel/text/format.h"

typedef struct {
    rb_stream stream;
    rb_stream *input;
    rb_intake *spec;
    int *absent; /* for each data column, the input's flags or -1 */
    rb_sink sink;
} intake_stream;

/* One batch on its way through. */
typedef struct {
    const intake_stream *stream;
    const rb_intake *spec;
    const rb_schema *schema;
    const rb_batch *in;
    rb_batch out;
    uint8_t *ops;
    bool *flagged;        /* deleted by --delete-when, so with an order and a time of their own */
    const char **reasons; /* NULL until a row is bad */
} arrival;

/* Refuses or rejects the row for the message that has just been set. */
static rb_status bad_row(rb_ctx *ctx, arrival *self, int32_t row) {
    if (!self->spec->rejects) {
        rb_prefix_message(
            ctx, "%s: ", rb_row_place(ctx, self->schema, self->stream->input->name, self->in, row));
        return RB_REFUSED;
    }
    if (!self->reasons)
        RB_NEW(ctx, self->reasons, self->in->rows);
    if (!self->reasons[row])
        RB_FORMAT(ctx, self->reasons[row], "%s", ctx->error->message);
    self->ops[row] = RB_OP_REJECTED;
    return RB_OK;
}

#define BAD_ROW(ctx, self, row, ...) (rb_set_message(ctx, __VA_ARGS__), bad_row(ctx, self, row))

static int op_named(rb_bytes word) {
    static const struct {
        rb_bytes word;
        rb_op op;
    } known[] = {
        {{"update", 6}, RB_OP_UPSERT},     {{"insert", 6}, RB_OP_UPSERT},
        {{"delete", 6}, RB_OP_DELETE},     {{"upsert", 6}, RB_OP_UPSERT},
        {{"truncate", 8}, RB_OP_TRUNCATE}, {{"u", 1}, RB_OP_UPSERT},
        {{"i", 1}, RB_OP_UPSERT},          {{"c", 1}, RB_OP_UPSERT},
        {{"r", 1}, RB_OP_UPSERT},          {{"d", 1}, RB_OP_DELETE},
    };
    for (int i = 0; i < 3 && word.size == 6; i++)
        if (memcmp(word.data, known[i].word.data, 6) == 0)
            return (int)known[i].op;
    for (int i = 0; i < RB_COUNT(known); i++)
        if (word.size == known[i].word.size &&
            strncasecmp(word.data, known[i].word.data, word.size) == 0)
            return (int)known[i].op;
    return -1;
}

static rb_status read_operations(rb_ctx *ctx, arrival *self) {
    const rb_intake *spec = self->spec;
    const rb_column *columns = self->in->columns;
    int reject = rb_schema_find_role(self->schema, RB_ROLE_REJECT, NULL);
    for (int32_t row = 0; reject >= 0 && row < self->in->rows; row++) {
        rb_bytes reason = rb_bytes_at(&columns[reject], row);
        if (rb_is_valid(&columns[reject], row))
            RB_TRY(BAD_ROW(ctx, self, row, "%.*s", (int)reason.size, reason.data));
    }
    for (int32_t row = 0; spec->op >= 0 && row < self->in->rows; row++) {
        if (self->ops[row] == RB_OP_REJECTED)
            continue;
        const rb_column *words = &columns[spec->op];
        int op = rb_is_valid(words, row) ? op_named(rb_bytes_at(words, row)) : -1;
        self->ops[row] = (uint8_t)op;
        if (op < 0)
            RB_TRY(BAD_ROW(ctx, self, row, "column _op holds %s; use insert, update or delete",
                           rb_value_text(ctx, &self->schema->fields[spec->op], words, row)));
    }
    for (int32_t row = 0; spec->delete_when >= 0 && row < self->in->rows; row++)
        if (self->ops[row] == RB_OP_UPSERT && rb_is_valid(&columns[spec->delete_when], row) &&
            rb_int_at(RB_BOOL, &columns[spec->delete_when], row)) {
            self->ops[row] = RB_OP_DELETE;
            self->flagged[row] = true;
        }
    return RB_OK;
}

static const char *remedy_for(const rb_intake *spec, const rb_type *type) {
    if (type != &spec->shape->time_type)
        return "change the type with `rabbet alter --type`";
    return spec->adopting ? "if it stands for an open end, name it with --null"
                          : "export the table and adopt it anew with other --types, as its first "
                            "load fixed the type of its intervals";
}

static rb_status take_column(rb_ctx *ctx, arrival *self, int source, const rb_type *type,
                             rb_column *out) {
    *out = rb_column_nulls(type);
    if (source < 0)
        return RB_OK;
    const rb_field *field = &self->schema->fields[source];
    const rb_column *column = &self->in->columns[source];
    if (rb_type_equal(&field->type, type)) {
        *out = *column;
        return RB_OK;
    }
    RB_TRY(rb_cast(ctx, field, column, self->in->rows, type, RB_CAST_OR_NULL, out, NULL));
    for (int32_t row = 0; out->validity && row < self->in->rows; row++)
        if (rb_is_valid(column, row) && !rb_is_valid(out, row))
            RB_TRY(BAD_ROW(ctx, self, row,
                           "column \"%s\": %s does not fit the table's type, %s; correct it, or %s",
                           field->name, rb_value_text(ctx, field, column, row),
                           rb_type_name(ctx, type), remedy_for(self->spec, type)));
    return RB_OK;
}

/* As int64, with `none` for NULL. */
static rb_status take_numbers(rb_ctx *ctx, arrival *self, int source, const rb_type *type,
                              int64_t none, int64_t **out) {
    rb_column column;
    RB_TRY(take_column(ctx, self, source, type, &column));
    RB_ALLOC(ctx, *out, self->in->rows);
    for (int32_t row = 0; row < self->in->rows; row++)
        (*out)[row] = rb_is_valid(&column, row) ? rb_int_at(type->kind, &column, row) : none;
    return RB_OK;
}

static rb_status check_keys(rb_ctx *ctx, arrival *self) {
    const rb_shape *shape = self->spec->shape;
    const rb_column *data = self->out.columns + shape->events_data;
    bool any_null = false;
    for (int i = 0; i < shape->key_count; i++)
        any_null |= data[shape->keys[i]].validity != NULL;
    for (int32_t row = 0; any_null && row < self->in->rows; row++) {
        if (self->ops[row] < RB_OP_MISSING && rb_key_is_null(shape, data, row))
            RB_TRY(
                BAD_ROW(ctx, self, row,
                        "the key (%s%s) is NULL; fill it in, or set the row aside with --rejects",
                        shape->data.schema.fields[shape->keys[0]].name,
                        shape->key_count > 1 ? " and the rest" : ""));
        for (int i = 0; i < shape->key_count && self->spec->snapshot; i++)
            if (self->ops[row] == RB_OP_REJECTED && !rb_is_valid(&data[shape->keys[i]], row))
                return RB_FAIL(
                    ctx, RB_REFUSED,
                    "%s: a snapshot's row has no readable key, so there is no telling which keys "
                    "are absent; correct or remove the row (%s)",
                    rb_row_place(ctx, self->schema, self->stream->input->name, self->in, row),
                    self->reasons[row]);
    }
    return RB_OK;
}

static void mark_unordered_deletes(const arrival *self) {
    const rb_shape *shape = self->spec->shape;
    for (int32_t row = 0; row < self->in->rows; row++) {
        if (self->ops[row] != RB_OP_DELETE)
            continue;
        bool ordered = false;
        for (int i = RB_EVENTS_ORDER; i < shape->events_data; i++)
            ordered |= rb_is_valid(&self->out.columns[i], row);
        if (!ordered || !(self->spec->deletes_carry_order || self->flagged[row]))
            self->ops[row] = RB_OP_DELETE_UNORDERED;
    }
}

/* A delete is never earlier than the row that it deletes, which `time` holds if there is one. */
static rb_status time_delete(rb_ctx *ctx, arrival *self, int32_t row, int64_t *time) {
    const rb_intake *spec = self->spec;
    const rb_type *type = &spec->shape->time_type;
    if (spec->envelope_time < 0 || !rb_is_valid(&self->in->columns[spec->envelope_time], row)) {
        *time = spec->dated ? RB_MAX(*time, spec->date) : *time;
        return RB_OK;
    }
    int64_t micros = rb_int_at(RB_INT64, &self->in->columns[spec->envelope_time], row);
    int64_t seconds = rb_floor_div(micros, 1000000);
    if (type->kind == RB_INT64 && *time / 100 > seconds)
        return BAD_ROW(ctx, self, row,
                       "the event time is an integer that does not count seconds, so the time of "
                       "this delete cannot be told from its envelope; compute the event time from "
                       "_ts with --set");
    int64_t when = type->kind == RB_DATE ? rb_floor_div(seconds, RB_SECONDS_PER_DAY) : seconds;
    if (type->kind == RB_TIMESTAMP &&
        __builtin_mul_overflow(micros, type->unit == RB_NANOS ? 1000 : 1, &when))
        when = RB_NO_ID;
    *time = RB_MAX(*time, when);
    return RB_OK;
}

static rb_status take_times(rb_ctx *ctx, arrival *self) {
    const rb_intake *spec = self->spec;
    int64_t *times;
    RB_TRY(take_numbers(ctx, self, spec->time, &spec->shape->time_type, RB_NO_ID, &times));
    for (int32_t row = 0; row < self->in->rows; row++) {
        if (self->ops[row] == RB_OP_REJECTED || self->ops[row] == RB_OP_MISSING)
            continue;
        if (self->ops[row] != RB_OP_UPSERT &&
            (times[row] == RB_NO_ID || !(spec->deletes_carry_time || self->flagged[row])))
            RB_TRY(time_delete(ctx, self, row, &times[row]));
        if (times[row] == RB_NO_ID || times[row] >= spec->open_end)
            RB_TRY(BAD_ROW(
                ctx, self, row,
                "column \"%s\" is %s, so the row has no place in time; correct it, or set "
                "the row aside with --rejects",
                spec->time < 0 ? "of the event time" : self->schema->fields[spec->time].name,
                times[row] == RB_NO_ID ? "NULL" : "not before the table's open end"));
    }
    self->out.columns[RB_EVENTS_TIME] = rb_column_of(times, sizeof *times);
    return RB_OK;
}

static rb_status take_intervals(rb_ctx *ctx, arrival *self) {
    const rb_intake *spec = self->spec;
    rb_column *out = self->out.columns;
    RB_TRY(take_column(ctx, self, spec->sk, &RB_TYPE(RB_INT64), &out[RB_EVENTS_ID]));
    RB_TRY(take_column(ctx, self, spec->version, &RB_TYPE(RB_INT64), &out[RB_EVENTS_VERSION]));
    for (int32_t row = 0; row < self->in->rows; row++)
        if (self->ops[row] == RB_OP_UPSERT && rb_is_valid(&out[RB_EVENTS_ID], row) &&
            rb_int_at(RB_INT64, &out[RB_EVENTS_ID], row) <= 0 &&
            rb_key_is_null(spec->shape, out + spec->shape->events_data, row)) {
            self->ops[row] = RB_OP_MISSING;
            self->stream->spec->unknown_members = true;
        }
    if (!spec->shape->history)
        return RB_OK;
    RB_TRY(take_times(ctx, self));
    int64_t *ends;
    RB_TRY(take_numbers(ctx, self, spec->end, &spec->shape->time_type, RB_OPEN_END, &ends));
    for (int32_t row = 0; row < self->in->rows; row++) {
        ends[row] = ends[row] >= spec->open_end ? RB_OPEN_END : ends[row] + spec->inclusive_end;
        if (ends[row] < rb_int_at(RB_INT64, &out[RB_EVENTS_TIME], row))
            RB_TRY(BAD_ROW(ctx, self, row,
                           "the version ends before it starts; correct it, or set the row aside "
                           "with --rejects"));
    }
    out[RB_EVENTS_END] = rb_column_of(ends, sizeof *ends);
    return RB_OK;
}

/* Sets the column's bit in the mask of each row that does not supply it. */
static void mark_absent(const arrival *self, int column, uint8_t *masks, size_t mask_bytes) {
    const rb_intake *spec = self->spec;
    const rb_column *data = self->out.columns + spec->shape->events_data;
    const uint8_t *valid = spec->partial ? data[column].validity : NULL;
    const uint8_t *led = spec->leaders ? data[spec->leaders[column]].validity : valid;
    int flag_column = self->stream->absent[column];
    const rb_column *flags = flag_column < 0 ? NULL : &self->in->columns[flag_column];
    int32_t id = spec->shape->data.ids[column];
    int32_t rows = self->in->rows;
    uint8_t *restrict bytes = masks + id / 8;
    uint8_t bit = (uint8_t)(1U << id % 8);
    for (int32_t first = 0; first < rows; first += 8) {
        unsigned absent = valid && led ? ~(valid[first / 8] | led[first / 8]) : 0;
        absent = spec->data[column] < 0 ? UINT8_MAX : absent;
        for (int32_t row = first; row < RB_MIN(first + 8, rows); row++, absent >>= 1)
            bytes[(size_t)row * mask_bytes] |= bit & -(absent & 1);
    }
    for (int32_t row = 0; flags && row < rows; row++)
        if (rb_is_valid(flags, row) && rb_int_at(RB_BOOL, flags, row))
            bytes[(size_t)row * mask_bytes] |= bit;
}

static rb_status take_absences(rb_ctx *ctx, arrival *self) {
    const rb_intake *spec = self->spec;
    const rb_shape *shape = spec->shape;
    int *doubtful;
    RB_ALLOC(ctx, doubtful, shape->data.schema.count);
    int count = 0;
    size_t mask_bytes = 0;
    for (int i = 0; i < shape->data.schema.count; i++) {
        if (shape->treatments[i] == RB_KEY)
            continue;
        if (spec->data[i] < 0
                ? spec->absent_if_missing
                : self->stream->absent[i] >= 0 ||
                      (spec->partial && self->out.columns[shape->events_data + i].validity))
            doubtful[count++] = i;
        mask_bytes = RB_MAX(mask_bytes, rb_bitmap_bytes(shape->data.ids[i] + 1));
    }
    bool fills_fixed = spec->partial && shape->treats[RB_FIXED];
    if (count == 0 && !fills_fixed)
        return RB_OK;
    uint8_t *masks;
    int32_t *offsets;
    RB_NEW(ctx, masks, mask_bytes * (size_t)self->in->rows);
    RB_NEW(ctx, offsets, self->in->rows + 1);
    for (int i = 0; i < count; i++)
        mark_absent(self, doubtful[i], masks, mask_bytes);
    for (int32_t row = 0; row < self->in->rows; row++) {
        uint8_t *mask = masks + (size_t)row * mask_bytes;
        if (fills_fixed)
            rb_bit_set(mask, RB_FILLS_FIXED);
        uint8_t any = 0;
        for (size_t i = 0; i < mask_bytes; i++)
            any |= masks[(size_t)offsets[row] + i] = mask[i];
        offsets[row + 1] =
            offsets[row] + (any && self->ops[row] == RB_OP_UPSERT ? (int32_t)mask_bytes : 0);
    }
    self->out.columns[RB_EVENTS_ABSENT] = (rb_column){.values = masks, .offsets = offsets};
    return RB_OK;
}

static rb_status set_aside(rb_ctx *ctx, arrival *self) {
    rb_row *rows;
    RB_ALLOC(ctx, rows, self->in->rows);
    int32_t count = 0;
    for (int32_t row = 0; row < self->in->rows; row++) {
        self->reasons[count] = self->reasons[row];
        rows[count] = row;
        count += self->ops[row] == RB_OP_REJECTED;
    }
    self->stream->spec->rejected += count;
    const rb_shape *shape = self->spec->shape;
    rb_table *table;
    RB_TRY(rb_table_of(ctx, shape->events.schema, &self->out, 1, &table));
    return rb_rejects_add(ctx, self->spec->rejects, shape, table, rows, self->reasons, count);
}

static rb_status take_values(rb_ctx *ctx, arrival *self) {
    const rb_intake *spec = self->spec;
    const rb_shape *shape = spec->shape;
    rb_column *out = self->out.columns;
    if (spec->missing && memchr(self->ops, RB_OP_UPSERT, (size_t)self->in->rows))
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s has no column \"%s\", which the table has; add --partial to leave it "
                       "unchanged, or remove it from the table with `rabbet alter --drop`",
                       self->stream->input->name, spec->missing);
    for (int i = 0; i < shape->data.schema.count; i++)
        RB_TRY(take_column(ctx, self, spec->data[i], &shape->data.schema.fields[i].type,
                           &out[shape->events_data + i]));
    for (int i = 0; i < shape->order.count; i++)
        RB_TRY(take_column(ctx, self, spec->order[i], &shape->order.fields[i].type,
                           &out[RB_EVENTS_ORDER + i]));
    int place = rb_schema_find_role(self->schema, RB_ROLE_PLACE, NULL);
    if (place >= 0)
        out[RB_EVENTS_PLACE] = self->in->columns[place];
    return RB_OK;
}

static rb_status take_batch(rb_ctx *ctx, void *state, const rb_batch *in) {
    const intake_stream *stream = state;
    const rb_intake *spec = stream->spec;
    arrival self = {stream, spec, &stream->input->schema, in, {0}, NULL, NULL, NULL};
    RB_TRY(rb_blank_batch(ctx, &spec->shape->events.schema, in->rows, &self.out));
    RB_NEW(ctx, self.ops, in->rows);
    if (spec->op >= 0 || spec->delete_when >= 0)
        RB_NEW(ctx, self.flagged, in->rows);
    self.out.columns[RB_EVENTS_OP] = rb_column_of(self.ops, sizeof *self.ops);
    RB_TRY(read_operations(ctx, &self));
    RB_TRY(take_values(ctx, &self));
    if (spec->adopting)
        RB_TRY(take_intervals(ctx, &self));
    else if (spec->time >= 0 ||
             (spec->shape->event_time && (spec->op >= 0 || spec->delete_when >= 0)))
        RB_TRY(take_times(ctx, &self));
    RB_TRY(check_keys(ctx, &self));
    if (spec->op >= 0 || spec->delete_when >= 0)
        mark_unordered_deletes(&self);
    RB_TRY(take_absences(ctx, &self));
    if (self.reasons)
        RB_TRY(set_aside(ctx, &self));
    return rb_push(ctx, stream->sink, &self.out);
}

static rb_status run_intake(rb_ctx *ctx, rb_stream *stream, rb_sink sink) {
    intake_stream run = *(intake_stream *)stream;
    run.sink = sink;
    rb_rejects *rejects = run.spec->rejects;
    run.spec->rejected = 0;
    if (rejects)
        RB_TRY(rb_collector_begin(ctx, rejects->schema, stream->name, &rejects->rows));
    return rb_stream_run(ctx, run.input, (rb_sink){take_batch, &run});
}

rb_status rb_stream_intake(rb_ctx *ctx, rb_stream *input, rb_intake *intake, rb_stream **out) {
    const rb_shape *shape = intake->shape;
    intake_stream *self;
    RB_NEW(ctx, self, 1);
    *self = (intake_stream){
        .stream = {shape->events.schema, input->name, input->rows_guess, run_intake},
        .input = input,
        .spec = intake};
    RB_ALLOC(ctx, self->absent, shape->data.schema.count);
    for (int i = 0; i < shape->data.schema.count; i++)
        self->absent[i] =
            rb_schema_find_role(&input->schema, RB_ROLE_ABSENT, shape->data.schema.fields[i].name);
    *out = &self->stream;
    return RB_OK;
}
