#include "kernel/history/piece.h"

#include "kernel/base/place.h"
#include "kernel/relational/compare.h"
#include "kernel/text/format.h"

/* Small pieces stay in the cache. Those of a large batch are larger, so that gathering one finds
 * rows on neighbouring pages. They become the batches of a segment. */
enum { PIECES = 32, SMALL_PIECE_ROWS = 4096, LARGE_PIECE_ROWS = 12288 };
enum { LEAST_PIECE_ROWS = 16, PIECE_BYTES = 8 << 20 };

rb_status rb_for_each_piece(rb_ctx *ctx, rb_merge *merge, const rb_table *kept, rb_piece_fn visit,
                            void *state) {
    const rb_shape *shape = merge->shape;
    if (kept->rows == 0)
        return RB_OK;
    int *keys;
    RB_ALLOC(ctx, keys, shape->key_count + 1);
    int count = 0;
    if (rb_heads_stack(merge->stored.heads)->batch_count)
        keys[count++] = RB_EVENTS_GROUP;
    for (int i = 0; i < shape->key_count; i++)
        keys[count++] = shape->events_data + shape->keys[i];
    int64_t rows = RB_MIN(RB_MAX(kept->rows / PIECES, SMALL_PIECE_ROWS), LARGE_PIECE_ROWS);
    rows = RB_MAX(RB_MIN(rows, PIECE_BYTES / (kept->bytes / kept->rows + 1)), LEAST_PIECE_ROWS);
    return rb_sort_pieces(ctx, kept, keys, count, (int32_t)rows, visit, state);
}

static rb_status resolve_piece(rb_ctx *ctx, void *state, const rb_sorted_piece *sorted) {
    rb_piece piece;
    RB_TRY(rb_piece_begin(ctx, state, sorted, &piece));
    if (rb_piece_is_plain(&piece))
        return rb_piece_resolve_plainly(ctx, &piece);
    RB_TRY(rb_piece_list_keys(ctx, &piece));
    RB_TRY(rb_piece_order_events(ctx, &piece));
    RB_TRY(rb_piece_make_states(ctx, &piece));
    RB_TRY(rb_piece_read_versions(ctx, &piece));
    RB_TRY(rb_piece_fold(ctx, &piece));
    return rb_piece_emit(ctx, &piece);
}

rb_status rb_merge_resolve(rb_ctx *ctx, rb_merge *merge, const rb_table *kept) {
    return rb_for_each_piece(ctx, merge, kept, resolve_piece, merge);
}

bool rb_merge_reads_history(const rb_merge *merge, bool same_date, bool has_placeholders) {
    const rb_shape *shape = merge->shape;
    return shape->event_time || shape->overwrites || shape->treats[RB_FIXED] ||
           merge->incomplete_rows || merge->changes.push ||
           (shape->history && (same_date || has_placeholders));
}

/* Places are wanted for a message or two, so they are left where they are. */
static rb_status build_controls(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                                rb_batch *out) {
    const rb_piece *piece = state;
    const rb_table *table = piece->sorted->table;
    int count = piece->shape->events_data;
    rb_chunks *from;
    RB_TRY(rb_blank_batch(ctx, &piece->controls.table->schema, rows, out));
    RB_ALLOC(ctx, from, count);
    for (int i = 0; i < count; i++)
        from[i] = i == RB_EVENTS_PLACE || i == RB_EVENTS_GROUP ? rb_chunks_of(&out->columns[i])
                                                               : table->columns[i];
    return rb_gather_columns(ctx, from, count, piece->sorted->rows + first, rows, out->columns);
}

static rb_status build_memory(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                              rb_batch *out) {
    const rb_piece *piece = state;
    const rb_shape *shape = piece->shape;
    RB_TRY(rb_blank_batch(ctx, &piece->controls.table->schema, rows, out));
    for (int i = 0; i < shape->order.count; i++)
        RB_TRY(rb_stack_gather(ctx, rb_heads_stack(piece->merge->stored.heads),
                               RB_HEADS_KEYS + shape->key_count + i, piece->locations + first, rows,
                               &out->columns[RB_EVENTS_ORDER + i]));
    return RB_OK;
}

static rb_status locate_keys(rb_ctx *ctx, rb_piece *piece) {
    const rb_sorted_piece *sorted = piece->sorted;
    int32_t count = 0;
    for (int64_t row = 0; row < sorted->count; row++)
        count += sorted->starts_key[row];
    RB_ALLOC(ctx, piece->locations, count);
    piece->key_count = count;
    for (int32_t row = 0, k = 0; row < sorted->count; row++)
        if (sorted->starts_key[row])
            piece->locations[k++] =
                rb_pool_int_or(&piece->controls, RB_EVENTS_HEAD, row, RB_NO_ROW);
    return RB_OK;
}

rb_status rb_piece_list_keys(rb_ctx *ctx, rb_piece *piece) {
    RB_ALLOC(ctx, piece->keys, piece->key_count);
    for (int32_t row = 0, k = -1; row < piece->sorted->count; row++) {
        if (piece->sorted->starts_key[row])
            piece->keys[++k] = (rb_key_work){.first_row = row, .last_row = RB_NO_ROW};
        piece->keys[k].row_count++;
    }
    return RB_OK;
}

static rb_status read_heads(rb_ctx *ctx, rb_piece *piece) {
    const rb_heads *heads = piece->merge->stored.heads;
    RB_ALLOC(ctx, piece->heads, piece->key_count);
    rb_heads_read(heads, piece->locations, piece->key_count, piece->heads);
    rb_column column;
    if (piece->shape->overwrites) {
        RB_TRY(rb_stack_gather(ctx, rb_heads_stack(heads), RB_HEADS_OVERWRITTEN, piece->locations,
                               piece->key_count, &column));
        piece->overwritten = column.values;
    }
    if (piece->shape->event_time) {
        RB_TRY(rb_stack_gather(ctx, rb_heads_stack(heads), RB_HEADS_EVENT, piece->locations,
                               piece->key_count, &column));
        rb_last_event *events;
        RB_ALLOC(ctx, events, piece->key_count);
        for (int32_t i = 0; i < piece->key_count; i++)
            events[i] = rb_is_valid(&column, i) ? ((const rb_last_event *)column.values)[i]
                                                : (rb_last_event){RB_NO_ID, INT64_MIN};
        piece->last_events = events;
    }
    return rb_pool_add(ctx, &piece->controls, piece->key_count, build_memory, piece,
                       &piece->first_memory);
}

rb_status rb_piece_begin(rb_ctx *ctx, rb_merge *merge, const rb_sorted_piece *sorted,
                         rb_piece *piece) {
    const rb_shape *shape = merge->shape;
    *piece = (rb_piece){.merge = merge, .shape = shape, .sorted = sorted};
    if (sorted->count > INT32_MAX / 4)
        return RB_FAIL(ctx, RB_REFUSED, "one key has over 500 million rows; split the batch");
    rb_schema payloads = shape->data.schema;
    rb_type digest = {.kind = RB_RECORD, .precision = sizeof(rb_digest)};
    for (int i = 0; i < RB_TREATMENTS; i++)
        RB_TRY(rb_schema_add(ctx, &payloads, (rb_field){.name = "_digest", .type = digest}));
    RB_TRY(rb_pool_begin(ctx, payloads, &piece->payloads));
    RB_TRY(rb_pool_begin(ctx, (rb_schema){shape->events.schema.fields, shape->events_data},
                         &piece->controls));
    rb_row first;
    RB_TRY(rb_pool_add(ctx, &piece->controls, sorted->count, build_controls, piece, &first));
    RB_TRY(locate_keys(ctx, piece));
    return read_heads(ctx, piece);
}

rb_status rb_payload_digest(rb_ctx *ctx, const rb_shape *shape, rb_batch *payloads) {
    for (rb_treatment treatment = 0; treatment < (int)RB_TREATMENTS; treatment++) {
        if (!shape->treats[treatment])
            continue;
        rb_digest *digests;
        RB_TRY(rb_digest_rows(ctx, shape, treatment, payloads->columns, payloads->rows, &digests));
        payloads->columns[shape->data.schema.count + (int)treatment] =
            rb_column_of(digests, sizeof *digests);
    }
    return RB_OK;
}

typedef struct {
    const rb_piece *piece;
    const rb_stack *stack;
    int first_column;
    const rb_row *rows;
} payload_source;

static rb_status build_payloads(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                                rb_batch *out) {
    const payload_source *source = state;
    const rb_piece *piece = source->piece;
    RB_TRY(rb_blank_batch(ctx, &piece->payloads.table->schema, rows, out));
    int columns = piece->shape->data.schema.count;
    for (int i = 0; i < columns && source->stack; i++)
        RB_TRY(rb_stack_gather(ctx, source->stack, source->first_column + i, source->rows + first,
                               rows, &out->columns[i]));
    if (!source->stack)
        RB_TRY(rb_gather_columns(ctx, piece->sorted->table->columns + source->first_column, columns,
                                 source->rows + first, rows, out->columns));
    return rb_payload_digest(ctx, piece->shape, out);
}

rb_status rb_piece_add_payloads(rb_ctx *ctx, rb_piece *piece, const rb_stack *stack,
                                int first_column, const rb_row *rows, int64_t count,
                                rb_row *first) {
    return rb_pool_add(ctx, &piece->payloads, count, build_payloads,
                       &(payload_source){piece, stack, first_column, rows}, first);
}

rb_status rb_follow_chain(rb_ctx *ctx, const rb_stack *stack, int previous_column, int64_t id,
                          int64_t limit, rb_row_list *list) {
    for (int64_t taken = 0; id != RB_NO_ID && taken < limit; taken++) {
        rb_row row;
        RB_TRY(rb_stack_locate(ctx, stack, id, &row));
        if (row == RB_NO_ROW || taken > stack->starts[stack->batch_count])
            return RB_FAIL(ctx, RB_FAILED, "%s is damaged: its index names a row that it lacks",
                           stack->name);
        RB_GROW(ctx, list->rows, list->count, list->capacity);
        list->rows[list->count++] = row;
        if (limit == 1)
            break;
        RB_TRY(rb_stack_int(ctx, stack, previous_column, row, RB_NO_ID, &id));
    }
    return RB_OK;
}

int rb_piece_compare_order(const rb_piece *piece, rb_row a, rb_row b) {
    const rb_table *controls = piece->controls.table;
    for (int i = 0; i < piece->shape->order.count; i++) {
        int order = rb_compare(piece->shape->order.fields[i].type.kind,
                               rb_table_chunk(controls, RB_EVENTS_ORDER + i, a), rb_row_index(a),
                               rb_table_chunk(controls, RB_EVENTS_ORDER + i, b), rb_row_index(b));
        if (order)
            return order;
    }
    return 0;
}

bool rb_piece_same_event(const rb_piece *piece, const rb_event *a, const rb_event *b) {
    if (a->op != RB_OP_UPSERT || b->op != RB_OP_UPSERT)
        return (a->op == RB_OP_UPSERT) == (b->op == RB_OP_UPSERT);
    for (rb_treatment treatment = 0; treatment < (int)RB_TREATMENTS; treatment++)
        if (!rb_digest_equal(rb_piece_digest(piece, treatment, a->raw),
                             rb_piece_digest(piece, treatment, b->raw)))
            return false;
    return rb_bytes_equal(rb_pool_bytes(&piece->controls, RB_EVENTS_ABSENT, a->control),
                          rb_pool_bytes(&piece->controls, RB_EVENTS_ABSENT, b->control));
}

const char *rb_piece_key_text(rb_ctx *ctx, const rb_piece *piece, rb_row payload) {
    const rb_shape *shape = piece->shape;
    return rb_key_text(ctx, &shape->data.schema,
                       &piece->payloads.table->batches[rb_row_batch(payload)], shape->keys,
                       shape->key_count, rb_row_index(payload));
}

const char *rb_piece_place_text(rb_ctx *ctx, const rb_piece *piece, rb_row control) {
    const rb_table *table = piece->sorted->table;
    rb_row row = piece->sorted->rows[control];
    return rb_row_place(ctx, &table->schema, table->name, &table->batches[rb_row_batch(row)],
                        rb_row_index(row));
}
