#include "io/json/grid.h"

#include "io/json/decode.h"
#include "kernel/text/format.h"

enum {
    FIRST_ROWS = 4096,
    FIRST_ROWS_IF_WIDE = 32,
    WIDE_COLUMNS = 64,
    MOST_ROWS = RB_BATCH_ROWS / 4,
    MOST_CELLS = 1 << 20, /* rows that each have other names would else fill a square */
};

typedef struct {
    const rb_json_node *member;
    rb_grid_column *column;
} route;

/* What looking up names has found in one record, and holds for all of its pattern. */
typedef struct {
    rb_event_parts parts;
    const rb_json_node *row; /* the first that was read, to which the rest refers; or NULL */
    const rb_json_node *old;
    route *routes; /* of the wanted members */
    int route_count;
    bool old_has_key;
} pattern_plan;

typedef struct {
    rb_grid grid;
    const rb_read_options *options;
    rb_names source_tables;
    rb_grid_fn take;
    void *state;
    rb_ctx scope; /* for all grids but the last; its arena is NULL until one is needed */
    int column_capacity;
    int32_t row_capacity;
    int64_t place;          /* of the record that is being read */
    rb_grid_column *leader; /* the first column of the last row */
    pattern_plan *plan;     /* of the record that is being read; or NULL */
    pattern_plan *plans[RB_JSON_MAX_PATTERNS];

    rb_bytes types_text; /* of the last event: most repeat their types, and their table */
    rb_event_table table;
    bool table_is_read;
} filler;

bool rb_grid_has_absent(const rb_grid *grid, const rb_grid_column *column) {
    if (grid->format == RB_FORMAT_JSONL || (column && !column->gaps))
        return false;
    for (int32_t row = 0; row < grid->row_count; row++)
        if (rb_grid_row_sets_values(&grid->rows[row]) && (!column || !column->cells[row].data))
            return true;
    return false;
}

/* Columns */

static rb_status column_named(rb_ctx *ctx, filler *fill, rb_bytes name, rb_grid_column **out) {
    rb_grid *grid = &fill->grid;
    *out = rb_json_names_find(&grid->by_name, name);
    if (*out)
        return RB_OK;
    if (memchr(name.data, 0, name.size))
        return RB_FAIL(ctx, RB_REFUSED, "%s: the name %s holds a NUL character; rename it",
                       rb_place_text(ctx, fill->place), rb_quoted_text(ctx, name));
    rb_grid_column *column;
    RB_NEW(ctx, column, 1);
    RB_ALLOCATED(ctx, column->name, rb_arena_copy(ctx->arena, name.data, name.size));
    column->name_size = (uint32_t)name.size;
    column->wanted = rb_column_is_wanted(fill->options, column->name);
    column->secret = rb_names_find(fill->options->secret, column->name) >= 0;
    *out = column;
    if (column->wanted) {
        RB_GROW(ctx, grid->columns, grid->column_count, fill->column_capacity);
        grid->columns[grid->column_count++] = column;
    }
    return rb_json_names_add(ctx, &grid->by_name, name, column);
}

RB_INLINE bool is_named(const rb_grid_column *column, const rb_json_node *member) {
    return rb_json_equal((rb_bytes){column->name, column->name_size}, rb_json_key(member));
}

/* Gives the column `rows` cells, and room for one more. */
static rb_status pad_column(rb_ctx *ctx, const rb_grid *grid, rb_grid_column *column,
                            int32_t rows) {
    if (rows >= column->capacity) {
        int32_t first = grid->column_count <= WIDE_COLUMNS ? FIRST_ROWS : FIRST_ROWS_IF_WIDE;
        size_t capacity = (size_t)RB_MAX(rows * 2, first);
        RB_ALLOCATED(ctx, column->cells,
                     rb_arena_regrow(ctx->arena, column->cells, (size_t)column->filled, capacity,
                                     sizeof *column->cells));
        if (column->trees) {
            const rb_json_node **trees;
            RB_NEW(ctx, trees, capacity);
            column->trees = memcpy(trees, column->trees, (size_t)column->filled * sizeof *trees);
        }
        column->capacity = (int32_t)capacity;
    }
    column->gaps += rows - column->filled;
    while (column->filled < rows)
        column->cells[column->filled++] = (rb_cell){0};
    return RB_OK;
}

/* Rows */

static rb_status hand_over(rb_ctx *ctx, filler *fill, bool last) {
    rb_grid *grid = &fill->grid;
    for (int at = 0; at < grid->column_count; at++)
        if (grid->columns[at]->filled < grid->row_count || !grid->columns[at]->cells)
            RB_TRY(pad_column(ctx, grid, grid->columns[at], grid->row_count));
    if (last)
        return fill->take(ctx, fill->state, grid, true);

    if (!fill->scope.arena)
        RB_TRY(rb_scope(ctx, &fill->scope));
    RB_TRY(fill->take(&fill->scope, fill->state, grid, false));
    rb_arena_rewind(fill->scope.arena);
    for (int at = 0; at < grid->column_count; at++) {
        rb_grid_column *column = grid->columns[at];
        column->filled = column->gaps = 0;
        column->trees = NULL;
    }
    grid->row_count = 0;
    return RB_OK;
}

RB_INLINE rb_status begin_row(rb_ctx *ctx, filler *fill, const rb_envelope *envelope) {
    rb_grid *grid = &fill->grid;
    if (grid->row_count == MOST_ROWS || (int64_t)grid->row_count * grid->column_count > MOST_CELLS)
        RB_TRY(hand_over(ctx, fill, false));
    RB_GROW(ctx, grid->rows, grid->row_count, fill->row_capacity);
    grid->rows[grid->row_count++] = (rb_grid_row){.envelope = *envelope, .place = fill->place};
    return RB_OK;
}

static void spoil_row(rb_grid *grid, const char *fault) {
    rb_grid_row *row = &grid->rows[grid->row_count - 1];
    row->fault = row->fault ? row->fault : fault;
}

static rb_status add_unreadable_row(rb_ctx *ctx, filler *fill, const char *fault) {
    RB_TRY(begin_row(ctx, fill, &(rb_envelope){.table = {"", 0}}));
    spoil_row(&fill->grid, fault);
    fill->grid.rows[fill->grid.row_count - 1].unreadable = true;
    return RB_OK;
}

/* Any value but a plain scalar that follows on its column's last. It is decoded in a copy, since a
 * key may go into two rows. */
static rb_status put_odd_value(rb_ctx *ctx, rb_grid *grid, rb_grid_column *column,
                               const rb_json_node *member) {
    int32_t row = grid->row_count - 1;
    const char *fault = NULL;
    if (column->filled > row) {
        RB_FORMAT(ctx, fault, "column %s: the name is there twice, letter case aside; rename one",
                  column->name);
        spoil_row(grid, fault);
        return RB_OK;
    }
    rb_json_node scalar = *member;
    rb_json_node *value = &scalar;
    if (rb_json_is_nested(member))
        RB_ALLOCATED(ctx, value, rb_arena_copy(ctx->arena, member, member->span * sizeof *member));
    RB_TRY(rb_decode(ctx, grid->format, column->declared, value, &fault));
    if (fault) {
        RB_TRY(rb_decode_fault(ctx, column->name, column->secret, member, fault, &fault));
        spoil_row(grid, fault);
        value->kind = RB_JSON_NULL;
    }
    if (value->kind == RB_JSON_UNAVAILABLE)
        return RB_OK;

    column->has_bytes |= column->declared && column->declared->type.kind == RB_BINARY;
    RB_TRY(pad_column(ctx, grid, column, row));
    if (rb_json_is_nested(value)) {
        if (!column->trees)
            RB_NEW(ctx, column->trees, column->capacity);
        column->trees[row] = value;
    }
    column->cells[column->filled++] =
        rb_json_is_nested(value) ? (rb_cell){.data = value->text} : rb_json_cell(value);
    return RB_OK;
}

RB_INLINE rb_status put_value(rb_ctx *ctx, rb_grid *grid, rb_format format, int32_t row,
                              rb_grid_column *column, const rb_json_node *member) {
    if (__builtin_expect(
            column->filled == row && row < column->capacity && member->kind < RB_JSON_ARRAY &&
                rb_decode_quickly(format, column->declared, member, &column->cells[row]),
            true)) {
        column->filled = row + 1;
        return RB_OK;
    }
    return put_odd_value(ctx, grid, column, member);
}

/* Records mostly name their members in the same order, so each column remembers the next. */
static rb_status put_members(rb_ctx *ctx, filler *fill, const rb_json_node *object) {
    rb_grid *grid = &fill->grid;
    rb_grid_column **predicted = &fill->leader;
    RB_JSON_EACH (member, object) {
        if (__builtin_expect(!*predicted || !is_named(*predicted, member), false))
            RB_TRY(column_named(ctx, fill, rb_json_key(member), predicted));
        rb_grid_column *column = *predicted;
        predicted = &column->follower;
        if (column->wanted)
            RB_TRY(put_value(ctx, grid, grid->format, grid->row_count - 1, column, member));
    }
    return grid->column_count > RB_MAX_COLUMNS ? rb_grid_refuse_width(ctx, fill->place) : RB_OK;
}

RB_INLINE rb_status put_routed(rb_ctx *ctx, rb_grid *grid, rb_format format,
                               const pattern_plan *plan) {
    const int32_t row = grid->row_count - 1;
    const route *end = plan->routes + plan->route_count;
    for (const route *next = plan->routes; next < end; next++)
        RB_TRY(put_value(ctx, grid, format, row, next->column, next->member));
    return RB_OK;
}

static rb_status plan_row(rb_ctx *ctx, filler *fill, const rb_json_node *row,
                          const rb_json_node *old) {
    pattern_plan *plan = fill->plan;
    plan->row = row;
    plan->old = old;
    RB_ALLOC(ctx, plan->routes, row->span);
    RB_JSON_EACH (member, row) {
        rb_grid_column *column = rb_json_names_find(&fill->grid.by_name, rb_json_key(member));
        if (column->wanted)
            plan->routes[plan->route_count++] = (route){member, column};
    }
    for (int at = 0; at < fill->options->keys.count; at++)
        plan->old_has_key |= rb_json_column_member(old, fill->options->keys.items[at]) != NULL;
    return RB_OK;
}

RB_INLINE rb_status add_row(rb_ctx *ctx, filler *fill, const rb_envelope *envelope,
                            const rb_json_node *row, const rb_json_node *old) {
    rb_grid *grid = &fill->grid;
    const pattern_plan *plan = fill->plan;
    RB_TRY(begin_row(ctx, fill, envelope));
    if (plan && plan->row == row)
        return grid->format == RB_FORMAT_JSONL     ? put_routed(ctx, grid, RB_FORMAT_JSONL, plan)
               : grid->format == RB_FORMAT_MAXWELL ? put_routed(ctx, grid, RB_FORMAT_MAXWELL, plan)
                                                   : put_routed(ctx, grid, grid->format, plan);
    RB_TRY(put_members(ctx, fill, row));
    return plan && !plan->row ? plan_row(ctx, fill, row, old) : RB_OK;
}

RB_INLINE rb_status begin_record(rb_ctx *ctx, filler *fill, const rb_json_record *record) {
    fill->place = record->place;
    fill->plan = record->pattern < 0 ? NULL : fill->plans[record->pattern];
    if (record->pattern >= 0 && !fill->plan) {
        RB_NEW(ctx, fill->plan, 1);
        fill->plans[record->pattern] = fill->plan;
        if (fill->grid.format != RB_FORMAT_JSONL)
            rb_event_find_parts(fill->grid.format, record->nodes, &fill->plan->parts);
    }
    return RB_OK;
}

rb_status rb_grid_refuse_width(rb_ctx *ctx, int64_t place) {
    return RB_FAIL(ctx, RB_REFUSED,
                   "%s: the records have more than %d names, which is the limit for columns; put "
                   "names that vary into a nested object",
                   rb_place_text(ctx, place), RB_MAX_COLUMNS);
}

static rb_status add_plain_record(rb_ctx *ctx, void *state, const rb_json_record *record) {
    filler *fill = state;
    RB_TRY(begin_record(ctx, fill, record));
    const char *fault = record->fault;
    if (!fault && record->nodes->kind != RB_JSON_OBJECT)
        fault = "this record is no JSON object; write each row as {\"name\": value, ...}";
    return fault ? add_unreadable_row(ctx, fill, fault)
                 : add_row(ctx, fill, &(rb_envelope){0}, record->nodes, NULL);
}

/* Events */

static bool is_table_read(filler *fill, const rb_event_table *table) {
    if (fill->grid.tables.count && rb_event_table_equal(&fill->table, table))
        return fill->table_is_read;
    fill->table = *table;
    rb_table_list_add(&fill->grid.tables, table);
    fill->table_is_read = rb_event_table_is_among(table, fill->source_tables);
    return fill->table_is_read;
}

static rb_status declare_types(rb_ctx *ctx, filler *fill, const rb_json_node *types) {
    rb_bytes text = types ? rb_json_text(types) : (rb_bytes){0};
    bool same = text.data == fill->types_text.data || rb_bytes_equal(text, fill->types_text);
    fill->types_text = text;
    if (same)
        return RB_OK;
    for (int at = 0; at < fill->grid.column_count; at++)
        fill->grid.columns[at]->declared = NULL;
    rb_declared row;
    RB_TRY(rb_declared_read(ctx, fill->grid.format, types, &row));
    for (int at = 0; at < row.child_count; at++) {
        rb_grid_column *column;
        RB_TRY(column_named(ctx, fill, row.children[at].name, &column));
        column->declared = &row.children[at];
        rb_declared_join(&column->declared_type, &column->declared->type);
    }
    return RB_OK;
}

/* The value that a key column had before the update; NULL if the event does not say. Debezium
 * writes null for a column that the database did not log. */
static const rb_json_node *old_key_part(rb_format format, const rb_json_node *old,
                                        const char *name) {
    const rb_json_node *before = rb_json_column_member(old, name);
    return format == RB_FORMAT_DEBEZIUM && rb_json_is_null(before) ? NULL : before;
}

static bool changes_key(const filler *fill, const rb_json_node *row, const rb_json_node *old) {
    if (fill->plan && fill->plan->old == old && !fill->plan->old_has_key)
        return false;
    for (int at = 0; at < fill->options->keys.count; at++) {
        const char *name = fill->options->keys.items[at];
        const rb_json_node *before = old_key_part(fill->grid.format, old, name);
        const rb_json_node *after = before ? rb_json_column_member(row, name) : NULL;
        if (after && (rb_json_is_null(before) != rb_json_is_null(after) ||
                      !rb_bytes_equal(rb_json_text(before), rb_json_text(after))))
            return true;
    }
    return false;
}

static rb_status delete_old_key(rb_ctx *ctx, filler *fill, rb_envelope envelope,
                                const rb_json_node *row, const rb_json_node *old) {
    envelope.op = RB_EVENT_DELETE;
    RB_TRY(begin_row(ctx, fill, &envelope));
    for (int at = 0; at < fill->options->keys.count; at++) {
        const char *name = fill->options->keys.items[at];
        const rb_json_node *part = old_key_part(fill->grid.format, old, name);
        part = part ? part : rb_json_column_member(row, name);
        if (!part)
            continue;
        rb_grid_column *column;
        RB_TRY(column_named(ctx, fill, rb_json_key(part), &column));
        if (column->wanted)
            RB_TRY(put_odd_value(ctx, &fill->grid, column, part));
    }
    return RB_OK;
}

static rb_status add_change(rb_ctx *ctx, filler *fill, const rb_envelope *envelope,
                            const rb_json_node *row, const rb_json_node *old) {
    rb_envelope insert;
    if (envelope->op == RB_EVENT_UPDATE && changes_key(fill, row, old)) {
        RB_TRY(delete_old_key(ctx, fill, *envelope, row, old));
        insert = *envelope;
        insert.op = RB_EVENT_INSERT;
        envelope = &insert;
    }
    return add_row(ctx, fill, envelope, row, old);
}

/* Canal leaves out the old rows before the first that has a change, so they pair from the end. */
static rb_status add_changes(rb_ctx *ctx, filler *fill, const rb_event *event) {
    int64_t unpaired = rb_json_count(event->row) - (event->old ? rb_json_count(event->old) : 0);
    const rb_json_node *old = NULL;
    RB_JSON_EACH (row, event->row) {
        if (unpaired-- <= 0)
            old = old ? old + old->span : event->old + 1;
        RB_TRY(add_change(ctx, fill, &event->envelope, row, old));
    }
    return RB_OK;
}

static rb_status add_event(rb_ctx *ctx, void *state, const rb_json_record *record) {
    filler *fill = state;
    RB_TRY(begin_record(ctx, fill, record));
    const char *fault = record->fault;
    rb_event event;
    if (fault)
        return add_unreadable_row(ctx, fill, fault);
    rb_event_parts found;
    if (!fill->plan)
        rb_event_find_parts(fill->grid.format, record->nodes, &found);
    fault = rb_event_read(fill->grid.format, record->nodes,
                          fill->plan ? &fill->plan->parts : &found, &event);
    if (event.envelope.op == RB_EVENT_SKIP ? !fault : !is_table_read(fill, &event.table))
        return RB_OK;
    if (fault)
        return add_unreadable_row(ctx, fill, fault);
    if (event.envelope.op == RB_EVENT_TRUNCATE)
        return begin_row(ctx, fill, &event.envelope);
    RB_TRY(declare_types(ctx, fill, event.types));
    return event.row->kind == RB_JSON_ARRAY
               ? add_changes(ctx, fill, &event)
               : add_change(ctx, fill, &event.envelope, event.row, event.old);
}

rb_status rb_grid_read(rb_ctx *ctx, const rb_json_file *file, int64_t part, rb_format format,
                       const rb_read_options *options, rb_grid_fn take, void *state) {
    filler fill = {.grid.format = format, .options = options, .take = take, .state = state};
    RB_TRY(rb_names_parse(ctx, options->source_table, &fill.source_tables));
    RB_ALLOC(ctx, fill.grid.rows, fill.row_capacity = FIRST_ROWS);
    RB_TRY(rb_json_records(ctx, file, part, SIZE_MAX,
                           format == RB_FORMAT_JSONL ? add_plain_record : add_event, &fill));
    return hand_over(ctx, &fill, true);
}
