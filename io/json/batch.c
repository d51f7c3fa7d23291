#include "io/json/batch.h"

#include "io/json/decode.h"
#include "kernel/text/format.h"
#include "kernel/text/utf8.h"

static const rb_field ENVELOPE[] = {
    {"_op", {.kind = RB_TEXT}, .role = RB_ROLE_ENVELOPE},
    {"_ts", {.kind = RB_TIMESTAMP, .utc = true}, .role = RB_ROLE_ENVELOPE},
    {"_position", {.kind = RB_DECIMAL, .precision = RB_MAX_PRECISION}, .role = RB_ROLE_ENVELOPE},
    {"_table", {.kind = RB_TEXT}, .role = RB_ROLE_ENVELOPE},
};

rb_status rb_json_schema(rb_ctx *ctx, const rb_json_survey *survey, rb_schema *schema) {
    RB_NEW(ctx, schema->fields, survey->column_count * 2 + RB_COUNT(ENVELOPE) + 2);
    rb_field *next = schema->fields;
    for (int at = 0; at < survey->column_count; at++)
        *next++ = survey->columns[at]->reading.field;
    for (int at = 0; at < RB_COUNT(ENVELOPE) && survey->format != RB_FORMAT_JSONL; at++)
        *next++ = ENVELOPE[at];
    for (int at = 0; at < survey->column_count; at++)
        if (survey->columns[at]->has_absent)
            *next++ =
                (rb_field){schema->fields[at].name, {.kind = RB_BOOL}, .role = RB_ROLE_ABSENT};
    if (survey->options.places)
        *next++ = RB_PLACE_FIELD;
    if (survey->options.rejects)
        *next++ = RB_REJECT_FIELD;
    schema->count = (int)(next - schema->fields);
    return RB_OK;
}

/* Data */

static rb_status add_misfit(rb_ctx *ctx, const rb_reading *reading, const rb_json_node *value,
                            int32_t row, rb_faults *faults) {
    const rb_field *field = &reading->field;
    rb_buffer text = {0};
    RB_TRY(rb_json_print(ctx, value, &text));
    const char *reason;
    RB_FORMAT(ctx, reason, "column %s: %s is not a valid %s; correct it, or make the column text",
              field->name,
              field->secret ? "the value" : rb_quoted_text(ctx, (rb_bytes){text.data, text.size}),
              rb_type_name(ctx, &field->type));
    return rb_faults_add(ctx, faults, row, reason);
}

static rb_status read_nested(rb_ctx *ctx, const rb_reading *reading, const rb_grid_column *column,
                             rb_faults *faults, rb_column *out) {
    rb_builder builder;
    RB_TRY(rb_builder_begin(ctx, &builder, &reading->field.type, faults->rows));
    for (int32_t row = 0; row < faults->rows; row++) {
        rb_json_node scalar = rb_json_node_of(column->cells[row]);
        const rb_json_node *value =
            column->trees && column->trees[row] ? column->trees[row] : &scalar;
        size_t start = builder.values.size;
        bool fits = value->kind != RB_JSON_NULL;
        if (fits)
            RB_TRY(rb_json_pack(ctx, &reading->field.type, value, &builder.values, &fits));
        if (fits) {
            RB_TRY(rb_builder_end_value(ctx, &builder));
            continue;
        }
        builder.values.size = start;
        rb_builder_add_null(&builder);
        if (value->kind != RB_JSON_NULL)
            RB_TRY(add_misfit(ctx, reading, value, row, faults));
    }
    *out = rb_builder_column(&builder);
    return RB_OK;
}

/* In a column of scalars, an array or object is its JSON text. */
static rb_status print_trees(rb_ctx *ctx, rb_grid_column *column, int32_t rows) {
    rb_buffer text = {0};
    for (int32_t row = 0; row < rows; row++) {
        if (!column->trees[row])
            continue;
        text.size = 0;
        RB_TRY(rb_json_print(ctx, column->trees[row], &text));
        column->cells[row] = (rb_cell){.size = (uint32_t)text.size, .form = RB_CELL_QUOTED};
        RB_ALLOCATED(ctx, column->cells[row].data, rb_arena_copy(ctx->arena, text.data, text.size));
    }
    return RB_OK;
}

static rb_status require_text(rb_ctx *ctx, const char *name, rb_cell *cells, rb_faults *faults) {
    for (int32_t row = 0; row < faults->rows; row++) {
        if (cells[row].form == RB_CELL_NULL || rb_utf8_is_valid(cells[row].data, cells[row].size))
            continue;
        cells[row].form = RB_CELL_NULL;
        const char *reason;
        RB_FORMAT(ctx, reason,
                  "column %s: the event's bytes are not UTF-8 text; read the column as binary",
                  name);
        RB_TRY(rb_faults_add(ctx, faults, row, reason));
    }
    return RB_OK;
}

static rb_status read_data(rb_ctx *ctx, const rb_json_column *known, const rb_grid *grid,
                           rb_grid_column *column, rb_faults *faults, rb_column *out) {
    rb_reading reading = known->reading;
    if (rb_kind_is_nested(reading.field.type.kind))
        return read_nested(ctx, &reading, column, faults, out);
    RB_TRY(rb_decode_cells(ctx, grid->format, &known->rules, column->cells, faults));
    if (reading.field.type.kind != RB_BINARY && column->has_bytes)
        RB_TRY(require_text(ctx, reading.field.name, column->cells, faults));
    if (column->trees)
        RB_TRY(print_trees(ctx, column, faults->rows));
    /* An event's bytes are decoded already, and text is what takes them as they are. */
    if (reading.field.type.kind == RB_BINARY && grid->format != RB_FORMAT_JSONL)
        reading.field.type.kind = RB_TEXT;
    return rb_cells_read(ctx, &reading, column->cells, faults, out);
}

/* `column` may be NULL. */
static rb_status require_key(rb_ctx *ctx, const char *name, const rb_grid *grid,
                             const rb_grid_column *column, rb_faults *faults) {
    for (int32_t row = 0; row < grid->row_count && (!column || column->gaps); row++) {
        const rb_grid_row *event = &grid->rows[row];
        if ((column && column->cells[row].data) || event->envelope.op == RB_EVENT_TRUNCATE ||
            event->unreadable)
            continue;
        const char *reason;
        RB_FORMAT(ctx, reason,
                  "column %s: this event does not carry that part of the key, so its row cannot be "
                  "found; make the source log it (replica identity, or binlog_row_image)",
                  name);
        RB_TRY(rb_faults_add(ctx, faults, row, reason));
    }
    return RB_OK;
}

static rb_status read_absent(rb_ctx *ctx, const rb_grid *grid, const rb_grid_column *column,
                             rb_column *out) {
    bool *absent;
    RB_ALLOC(ctx, absent, grid->row_count);
    for (int32_t row = 0; row < grid->row_count; row++)
        absent[row] =
            rb_grid_row_sets_values(&grid->rows[row]) && (!column || !column->cells[row].data);
    *out = rb_column_of(absent, sizeof *absent);
    return RB_OK;
}

/* Envelope */

static rb_status read_ops(rb_ctx *ctx, const rb_grid *grid, rb_column *out) {
    static const char names[][8] = {
        "insert", "update", "delete", {'t', 'r', 'u', 'n', 'c', 'a', 't', 'e'}};
    char *values;
    int32_t *offsets;
    RB_ALLOC(ctx, values, sizeof names[0] * (size_t)grid->row_count);
    RB_ALLOC(ctx, offsets, grid->row_count + 1);
    offsets[0] = 0;
    for (int32_t row = 0; row < grid->row_count; row++) {
        rb_event_op op = grid->rows[row].envelope.op;
        memcpy(values + offsets[row], names[op], sizeof names[op]);
        offsets[row + 1] = offsets[row] + (op == RB_EVENT_TRUNCATE ? 8 : 6);
    }
    *out = (rb_column){.values = values, .offsets = offsets};
    return RB_OK;
}

static rb_status read_times(rb_ctx *ctx, const rb_grid *grid, rb_column *out) {
    int64_t *values;
    uint8_t *validity;
    RB_ALLOC(ctx, values, grid->row_count);
    RB_NEW(ctx, validity, rb_bitmap_bytes(grid->row_count));
    bool all = true;
    for (int32_t row = 0; row < grid->row_count; row++) {
        const rb_envelope *envelope = &grid->rows[row].envelope;
        values[row] = envelope->micros;
        validity[row / 8] |= (uint8_t)(envelope->has_time << row % 8);
        all &= envelope->has_time;
    }
    *out =
        (rb_column){.validity = all ? NULL : validity, .values = values, .width = sizeof *values};
    return RB_OK;
}

static rb_status read_positions(rb_ctx *ctx, const rb_grid *grid, const rb_type *type,
                                rb_column *out) {
    int32_t first = 0;
    while (first < grid->row_count && !grid->rows[first].envelope.has_position)
        first++;
    *out = rb_column_nulls(type);
    if (first == grid->row_count)
        return RB_OK;
    rb_builder builder;
    RB_TRY(rb_builder_begin(ctx, &builder, type, grid->row_count));
    for (int32_t row = 0; row < grid->row_count; row++) {
        const rb_envelope *envelope = &grid->rows[row].envelope;
        if (envelope->has_position)
            RB_TRY(rb_builder_add(ctx, &builder, &envelope->position, sizeof envelope->position));
        else
            rb_builder_add_null(&builder);
    }
    *out = rb_builder_column(&builder);
    return RB_OK;
}

static rb_status read_tables(rb_ctx *ctx, const rb_grid *grid, rb_column *out) {
    rb_cell *cells;
    RB_ALLOC(ctx, cells, grid->row_count);
    for (int32_t row = 0; row < grid->row_count; row++) {
        rb_bytes name = grid->rows[row].envelope.table;
        cells[row] =
            (rb_cell){name.data, (uint32_t)name.size, name.size ? RB_CELL_STRING : RB_CELL_NULL};
    }
    rb_reading as_text = {.field = {.name = "_table", .type.kind = RB_TEXT}};
    return rb_cells_read(ctx, &as_text, cells, &(rb_faults){.rows = grid->row_count}, out);
}

static rb_status read_envelope(rb_ctx *ctx, const rb_grid *grid, rb_column *out) {
    RB_TRY(read_ops(ctx, grid, &out[0]));
    RB_TRY(read_times(ctx, grid, &out[1]));
    RB_TRY(read_positions(ctx, grid, &ENVELOPE[2].type, &out[2]));
    return read_tables(ctx, grid, &out[3]);
}

static rb_status read_places(rb_ctx *ctx, const rb_grid *grid, rb_column *out) {
    int64_t *places;
    RB_ALLOC(ctx, places, grid->row_count);
    for (int32_t row = 0; row < grid->row_count; row++)
        places[row] = grid->rows[row].place;
    *out = rb_column_of(places, sizeof *places);
    return RB_OK;
}

rb_status rb_json_batch(rb_ctx *ctx, const rb_json_survey *survey, const rb_schema *schema,
                        rb_grid *grid, rb_batch *batch) {
    batch->rows = grid->row_count;
    RB_NEW(ctx, batch->columns, schema->count);
    rb_faults faults = {.rows = grid->row_count, .rejects = survey->options.rejects};
    for (int32_t row = 0; row < grid->row_count; row++)
        if (grid->rows[row].fault)
            RB_TRY(rb_faults_add(ctx, &faults, row, grid->rows[row].fault));

    bool events = survey->format != RB_FORMAT_JSONL;
    rb_column *next = batch->columns + survey->column_count;
    if (events) {
        RB_TRY(read_envelope(ctx, grid, next));
        next += RB_COUNT(ENVELOPE);
    }
    for (int at = 0; at < survey->column_count; at++) {
        const rb_json_column *known = survey->columns[at];
        rb_grid_column *column = rb_json_names_find(&grid->by_name, rb_bytes_of(known->rules.name));
        column = column && column->wanted ? column : NULL;
        if (known->has_absent)
            RB_TRY(read_absent(ctx, grid, column, next++));
        if (events && known->rules.key)
            RB_TRY(require_key(ctx, known->rules.name, grid, column, &faults));
        batch->columns[at] = rb_column_nulls(&known->reading.field.type);
        if (column)
            RB_TRY(read_data(ctx, known, grid, column, &faults, &batch->columns[at]));
    }
    if (faults.refusal)
        return rb_faults_refuse(ctx, &faults, grid->rows[faults.refused_row].place);
    if (survey->options.places)
        RB_TRY(read_places(ctx, grid, next++));
    return survey->options.rejects ? rb_faults_column(ctx, &faults, next) : RB_OK;
}
